package gitea

import (
	"context"
	"encoding/base64"
	"fmt"
	"io/fs"
	"maps"
	"os"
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

// shared reports whether a ref is kept both here and on Gitea. Each has some of its own.
func shared(ref string) bool {
	own := []string{forge.Private, refusedRefs, "refs/pull/", "refs/for/"}
	return strings.HasPrefix(ref, "refs/") && !slices.ContainsFunc(own, func(prefix string) bool { return strings.HasPrefix(ref, prefix) })
}

func onlyShared(updates []forge.Update) []forge.Update {
	return slices.DeleteFunc(slices.Clone(updates), func(u forge.Update) bool { return !shared(u.Ref) || u.Old+u.New == "" })
}

func (r *replica) url() string { return r.api.URL + r.repo.Path() }

// client makes Git in local authenticate to Gitea. The token is in no argument and no file, and
// nothing that a repository contains can send it elsewhere.
func (r *replica) client(local git.Repo) git.Repo {
	login := base64.StdEncoding.EncodeToString([]byte(r.api.Account + ":" + r.api.Token))
	lfs := r.url() + "/info/lfs"
	return local.WithEnv("GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=http."+r.api.URL+"/.extraHeader", "GIT_CONFIG_VALUE_0=Authorization: Basic "+login).
		WithConfig("http.followRedirects=false", "http.lowSpeedLimit=1", "http.lowSpeedTime=300", "core.hooksPath=/dev/null",
			"lfs.url="+lfs, "lfs.pushurl="+lfs, "lfs.locksverify=false", "gc.auto=0", "maintenance.auto=false")
}

func (r *replica) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case strings.Contains(err.Error(), "could not read Username") || strings.Contains(err.Error(), "Authentication failed"):
		return fmt.Errorf("%s: Gitea does not accept dim's token; %s", r.name(), newTokenAdvice)
	}
	return fmt.Errorf("%s on Gitea: %w", r.name(), err)
}

// remoteRefs lists the shared refs on Gitea.
func (r *replica) remoteRefs(ctx context.Context) (map[string]string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	listing, err := r.client(r.host.Local(r.repo)).WithConfig("protocol.version=0").Run(ctx, "ls-remote", "--refs", r.url())
	refs := map[string]string{}
	for line := range strings.Lines(listing) {
		if object, name, _ := strings.Cut(strings.TrimSpace(line), "\t"); shared(name) {
			refs[name] = object
		}
	}
	return refs, r.explain(err)
}

// differences lists what would make the local refs equal Gitea's. Deletions come
// first, as a new ref may need the name of an old one for a folder.
func (r *replica) differences(ctx context.Context) ([]forge.Update, error) {
	remoteRefs, err := r.remoteRefs(ctx)
	if err != nil {
		return nil, err
	}
	ours, err := r.host.Local(r.repo).Refs(ctx)
	var updates []forge.Update
	for _, ref := range slices.Sorted(maps.Keys(ours)) {
		if shared(ref) && remoteRefs[ref] == "" {
			updates = append(updates, forge.Update{Ref: ref, Old: ours[ref]})
		}
	}
	for _, ref := range slices.Sorted(maps.Keys(remoteRefs)) {
		if remoteRefs[ref] != ours[ref] {
			updates = append(updates, forge.Update{Ref: ref, Old: ours[ref], New: remoteRefs[ref]})
		}
	}
	return updates, err
}

// push moves refs on Gitea, each only if it is at Old there.
func (r *replica) push(ctx context.Context, objects git.Repo, updates []forge.Update) error {
	if err := r.uploadLFS(ctx); err != nil {
		return r.explain(err)
	}
	return r.withoutProtection(ctx, updates, func() error {
		for batch := range slices.Chunk(updates, refsPerCommand) {
			args := []string{"push", "--atomic", "--quiet", r.url()}
			for _, u := range batch {
				args = append(args, "--force-with-lease="+u.Ref+":"+u.Old, u.New+":"+u.Ref)
			}
			if _, err := r.client(objects).Run(ctx, args...); err != nil {
				return r.explain(err)
			}
		}
		return nil
	})
}

// fetch brings in the objects of updates, checked as those of a push are.
func (r *replica) fetch(ctx context.Context, updates ...forge.Update) error {
	var wanted strings.Builder
	for _, u := range updates {
		if u.New != "" {
			fmt.Fprintln(&wanted, u.New)
		}
	}
	if wanted.Len() == 0 {
		return nil
	}
	local := embedded.LenientFsck(r.client(r.host.Local(r.repo)), "fetch").WithConfig("fetch.fsckObjects=true", "fetch.unpackLimit=1")
	_, err := local.Feed(ctx, wanted.String(), "fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--stdin", r.url())
	return r.explain(err)
}

// uploadLFS gives Gitea the LFS objects that have been pushed here.
func (r *replica) uploadLFS(ctx context.Context) error {
	local := r.host.Local(r.repo)
	files, err := fs.Glob(os.DirFS(local.Dir), "lfs/objects/*/*/*")
	var fresh []string
	for _, file := range files {
		if object := path.Base(file); !r.uploaded[object] {
			fresh = append(fresh, object)
		}
	}
	for batch := range slices.Chunk(fresh, refsPerCommand) {
		if err := r.lfs(ctx, append([]string{"push", "--object-id", r.url()}, batch...)...); err != nil {
			return err
		}
		for _, object := range batch {
			r.uploaded[object] = true
		}
	}
	return err
}

// downloadLFS gets the LFS objects of a commit that has LFS attributes.
func (r *replica) downloadLFS(ctx context.Context, commit string) error {
	if commit == "" {
		return nil
	}
	uses, err := forge.UsesLFS(ctx, r.host.Local(r.repo), commit)
	if !uses {
		return err
	}
	return r.explain(r.lfs(ctx, "fetch", "--all", r.url(), commit))
}

func (r *replica) lfs(ctx context.Context, args ...string) error {
	return forge.RunLFS(ctx, r.client(r.host.Local(r.repo)), "run `dim controller restart`", args...)
}

// revert undoes on Gitea the changes in found, whose objects have been
// fetched. It loses no commit.
func (r *replica) revert(ctx context.Context, found ...forge.Update) error {
	var updates []forge.Update
	kept := map[string]bool{"": true}
	for _, u := range found {
		updates = append(updates, forge.Update{Ref: u.Ref, Old: u.New, New: u.Old, Forced: u.New != ""})
		if !kept[u.New] {
			updates, kept[u.New] = append(updates, forge.Update{Ref: refusedRefs + u.New, New: u.New}), true
		}
	}
	return r.push(ctx, r.host.Local(r.repo), updates)
}

// copyRefs gives the replica every local ref. Refs that only the replica has stay,
// to be judged like any push.
func (r *replica) copyRefs(ctx context.Context) error {
	lacking := func() ([]forge.Update, error) {
		found, err := r.differences(ctx)
		return slices.DeleteFunc(found, func(u forge.Update) bool { return u.Old == "" }), err
	}
	found, err := lacking()
	if err != nil {
		return err
	}
	if len(found) > 0 {
		if err := r.fetch(ctx, found...); err != nil {
			return err
		}
		if err := r.revert(ctx, found...); err != nil {
			return err
		}
		if found, err = lacking(); err != nil {
			return err
		}
	}
	if len(found) > 0 {
		return fmt.Errorf("%s did not arrive in %s on Gitea", found[0].Ref, r.name())
	}
	r.Epoch, r.Sent = r.host.options.Epoch, nil
	return r.save()
}
