package gitea

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"

	"paddock/internal/dim/forge"
	"paddock/internal/dim/forge/embedded"
	"paddock/internal/git"
)

// refusedRefs keep on Gitea, by ID, the commits that dim took off a ref.
const refusedRefs = "refs/refused/"

// refsPerCommand keeps a command line within the kernel's limit.
const refsPerCommand = 2000

// shared reports whether both sides hold a ref. Each keeps some for itself.
func shared(ref string) bool {
	own := []string{forge.Private, refusedRefs, "refs/pull/", "refs/for/"}
	return strings.HasPrefix(ref, "refs/") && !slices.ContainsFunc(own, func(prefix string) bool { return strings.HasPrefix(ref, prefix) })
}

func onlyShared(updates []forge.Update) []forge.Update {
	return slices.DeleteFunc(slices.Clone(updates), func(u forge.Update) bool { return !shared(u.Ref) || u.Old+u.New == "" })
}

func (t *twin) url() string { return t.api.URL + t.repo.Path() }

// client logs local in to Gitea. The token is in no argument and no file, and
// nothing that a repository contains can send it elsewhere.
func (t *twin) client(local git.Repo) git.Repo {
	login := base64.StdEncoding.EncodeToString([]byte(t.api.Account + ":" + t.api.Token))
	lfs := t.url() + "/info/lfs"
	return local.WithEnv("GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=http."+t.api.URL+"/.extraHeader", "GIT_CONFIG_VALUE_0=Authorization: Basic "+login).
		WithConfig("http.followRedirects=false", "http.lowSpeedLimit=1", "http.lowSpeedTime=300", "core.hooksPath=/dev/null",
			"lfs.url="+lfs, "lfs.pushurl="+lfs, "lfs.locksverify=false", "gc.auto=0", "maintenance.auto=false")
}

func (t *twin) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case strings.Contains(err.Error(), "could not read Username") || strings.Contains(err.Error(), "Authentication failed"):
		return fmt.Errorf("%s: Gitea does not accept dim's token; %s", t.name(), newTokenAdvice)
	}
	return fmt.Errorf("%s on Gitea: %w", t.name(), err)
}

// theirs lists the shared refs on Gitea.
func (t *twin) theirs(ctx context.Context) (map[string]string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	listing, err := t.client(t.host.Local(t.repo)).WithConfig("protocol.version=0").Run(ctx, "ls-remote", "--refs", t.url())
	refs := map[string]string{}
	for line := range strings.Lines(listing) {
		if object, name, _ := strings.Cut(strings.TrimSpace(line), "\t"); shared(name) {
			refs[name] = object
		}
	}
	return refs, t.explain(err)
}

// differences lists what would make the front's refs Gitea's. Deletions come
// first, as a new ref may need the name of an old one for a folder.
func (t *twin) differences(ctx context.Context) ([]forge.Update, error) {
	theirs, err := t.theirs(ctx)
	if err != nil {
		return nil, err
	}
	ours, err := t.host.Local(t.repo).Refs(ctx)
	var updates []forge.Update
	for _, ref := range slices.Sorted(maps.Keys(ours)) {
		if shared(ref) && theirs[ref] == "" {
			updates = append(updates, forge.Update{Ref: ref, Old: ours[ref]})
		}
	}
	for _, ref := range slices.Sorted(maps.Keys(theirs)) {
		if theirs[ref] != ours[ref] {
			updates = append(updates, forge.Update{Ref: ref, Old: ours[ref], New: theirs[ref]})
		}
	}
	return updates, err
}

// push moves refs on Gitea, each only if it is at Old there.
func (t *twin) push(ctx context.Context, objects git.Repo, updates []forge.Update) error {
	if err := t.uploadLFS(ctx); err != nil {
		return t.explain(err)
	}
	return t.unguarded(ctx, updates, func() error {
		for batch := range slices.Chunk(updates, refsPerCommand) {
			args := []string{"push", "--atomic", "--quiet", t.url()}
			for _, u := range batch {
				args = append(args, "--force-with-lease="+u.Ref+":"+u.Old, u.New+":"+u.Ref)
			}
			if _, err := t.client(objects).Run(ctx, args...); err != nil {
				return t.explain(err)
			}
		}
		return nil
	})
}

// fetch brings in the objects of updates, checked as those of a push are.
func (t *twin) fetch(ctx context.Context, updates ...forge.Update) error {
	var wanted strings.Builder
	for _, u := range updates {
		if u.New != "" {
			fmt.Fprintln(&wanted, u.New)
		}
	}
	if wanted.Len() == 0 {
		return nil
	}
	local := embedded.Forgiving(t.client(t.host.Local(t.repo)), "fetch").WithConfig("fetch.fsckObjects=true", "fetch.unpackLimit=1")
	_, err := local.Output(ctx, strings.NewReader(wanted.String()), "fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--stdin", t.url())
	return t.explain(err)
}

// uploadLFS gives Gitea the LFS objects that have reached the front.
func (t *twin) uploadLFS(ctx context.Context) error {
	local := t.host.Local(t.repo)
	files, err := fs.Glob(os.DirFS(local.Dir), "lfs/objects/*/*/*")
	var fresh []string
	for _, file := range files {
		if object := path.Base(file); !t.uploaded[object] {
			fresh = append(fresh, object)
		}
	}
	for batch := range slices.Chunk(fresh, refsPerCommand) {
		if err := t.lfs(ctx, append([]string{"push", "--object-id", t.url()}, batch...)); err != nil {
			return err
		}
		for _, object := range batch {
			t.uploaded[object] = true
		}
	}
	return err
}

// downloadLFS gets the LFS objects of a commit that has LFS attributes.
func (t *twin) downloadLFS(ctx context.Context, commit string) error {
	if commit == "" {
		return nil
	}
	_, err := t.host.Local(t.repo).Run(ctx, "grep", "--quiet", "-F", "filter=lfs", commit, "--", ":(glob)**/.gitattributes")
	if err == nil {
		return t.explain(t.lfs(ctx, []string{"fetch", "--all", t.url(), commit}))
	}
	if git.ExitedWith(err, 1) {
		return nil
	}
	return err
}

func (t *twin) lfs(ctx context.Context, args []string) error {
	if _, err := exec.LookPath("git-lfs"); err != nil {
		return errors.New("the repository uses Git LFS: install git-lfs and run `dim controller restart`")
	}
	_, err := t.client(t.host.Local(t.repo)).Run(ctx, append([]string{"lfs"}, args...)...)
	return err
}

// putBack undoes on Gitea the changes in found, whose objects have been
// fetched. It loses no commit.
func (t *twin) putBack(ctx context.Context, found ...forge.Update) error {
	var updates []forge.Update
	kept := map[string]bool{"": true}
	for _, u := range found {
		updates = append(updates, forge.Update{Ref: u.Ref, Old: u.New, New: u.Old, Forced: u.New != ""})
		if !kept[u.New] {
			updates, kept[u.New] = append(updates, forge.Update{Ref: refusedRefs + u.New, New: u.New}), true
		}
	}
	return t.push(ctx, t.host.Local(t.repo), updates)
}

// fill gives the twin every ref of the front. Refs that only the twin has stay,
// to be judged like any push.
func (t *twin) fill(ctx context.Context) error {
	lacking := func() ([]forge.Update, error) {
		found, err := t.differences(ctx)
		return slices.DeleteFunc(found, func(u forge.Update) bool { return u.Old == "" }), err
	}
	found, err := lacking()
	if err != nil {
		return err
	}
	if len(found) > 0 {
		if err := t.fetch(ctx, found...); err != nil {
			return err
		}
		if err := t.putBack(ctx, found...); err != nil {
			return err
		}
		if found, err = lacking(); err != nil {
			return err
		}
	}
	if len(found) > 0 {
		return fmt.Errorf("%s did not arrive in %s on Gitea", found[0].Ref, t.name())
	}
	t.Term, t.Sent = t.host.options.Term, nil
	return t.save()
}
