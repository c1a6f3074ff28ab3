package project

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/dim/forge"
	"paddock/internal/git"
	"paddock/internal/sys/refusal"
)

// A Managed repository is one on the Git host, with what a Transfer needs.
type Managed struct {
	Repository
	GitDir string            `json:"gitDir"` // only to be read
	Refs   map[string]string `json:"refs"`
}

// Import copies the origin's refs that the repository lacks, and returns its
// default branch. It moves none, so it is safe to repeat and over kept data.
func (t *Transfer) Import(ctx context.Context, to Managed, spec Spec) (string, error) {
	source, err := t.Open(ctx, spec.URL, spec.AllRefs, "")
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(filepath.Join(source.repo.Dir, "shallow")); err == nil {
		return "", refusal.New("%s is a shallow clone: run `git fetch --unshallow` there, and then this again", spec.URL)
	}
	var updates []forge.Update
	var branches []string
	for _, external := range slices.Sorted(maps.Keys(source.refs)) {
		name, ok := spec.Mapping.Managed(external)
		if spec.AllRefs {
			name, ok = external, !strings.HasPrefix(external, forge.Private)
		}
		if ok && to.Refs[name] == "" {
			updates = append(updates, forge.Update{Ref: name, New: source.refs[external]})
		}
		if ok && strings.HasPrefix(name, forge.Heads) {
			branches = append(branches, name)
		}
	}
	switch {
	case branches == nil:
		return "", refusal.New("%s has no branches for %s: push one there first, or add the repository without a URL", spec.URL, spec.Alias)
	case spec.Ref != "" && !slices.Contains(branches, spec.Ref) && to.Refs[spec.Ref] == "":
		return "", refusal.New("%s has no branch %s", spec.URL, spec.Mapping.Prefix+forge.Short(spec.Ref))
	}
	if err := t.send(ctx, source.repo, to.HostURL, updates); err != nil || spec.Ref != "" {
		return spec.Ref, err
	}
	head, _ := spec.Mapping.Managed(source.head)
	for _, candidate := range []string{head, forge.Heads + "main", forge.Heads + "master"} {
		if slices.Contains(branches, candidate) {
			return candidate, nil
		}
	}
	return branches[0], nil
}

func (m Managed) origin() (Connection, error) {
	switch {
	case m.Origin().URL == "":
		return Connection{}, refusal.New("%s has no origin", m.Alias)
	case m.Phase != Ready:
		return Connection{}, refusal.New("the import of %s has not finished: run the command that added it again", m.Alias)
	}
	return m.Origin(), nil
}

// Fetch brings the origin's branches to upstream/* and its new tags. If any
// would need force, it writes nothing.
func (t *Transfer) Fetch(ctx context.Context, to Managed, prune bool) ([]forge.Update, error) {
	origin, err := to.origin()
	if err != nil {
		return nil, err
	}
	source, err := t.Open(ctx, origin.URL, false, to.GitDir)
	if err != nil {
		return nil, err
	}
	updates := FetchUpdates(origin.Mapping, source.refs, to.Refs, prune)
	for _, u := range updates {
		if u.Old == "" || u.New == "" {
			continue
		}
		if strings.HasPrefix(u.Ref, forge.Tags) {
			return nil, refusal.New("%s differs at the origin; nothing was fetched. To take the origin's, delete ours: dim x git push %s :%[1]s", u.Ref, to.HostURL)
		}
		forward, err := source.repo.IsAncestor(ctx, u.Old, u.New)
		if err != nil {
			return nil, err
		}
		if !forward {
			return nil, refusal.New("%s was rewritten at the origin; nothing was fetched. To take the new history, delete ours: dim x git push %s :%[1]s", u.Ref, to.HostURL)
		}
	}
	// A pruned branch may stand where a new one needs a folder, so it goes first.
	deletions := slices.DeleteFunc(slices.Clone(updates), func(u forge.Update) bool { return u.New != "" })
	rest := slices.DeleteFunc(slices.Clone(updates), func(u forge.Update) bool { return u.New == "" })
	if err := t.send(ctx, source.repo, to.HostURL, deletions); err != nil {
		return nil, err
	}
	return updates, t.send(ctx, source.repo, to.HostURL, rest)
}

// FetchUpdates works out what a fetch would change.
func FetchUpdates(mapping Mapping, external, managed map[string]string, prune bool) []forge.Update {
	wanted := map[string]string{}
	for name := range managed {
		if prune && strings.HasPrefix(name, forge.Upstream) {
			wanted[name] = ""
		}
	}
	for ref, object := range external {
		if name, ok := mapping.Managed(ref); ok {
			if strings.HasPrefix(name, forge.Heads) {
				name = forge.Upstream + forge.Short(name)
			}
			wanted[name] = object
		}
	}
	var updates []forge.Update
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if managed[name] != wanted[name] {
			updates = append(updates, forge.Update{Ref: name, Old: managed[name], New: wanted[name]})
		}
	}
	return updates
}

// Push sends SRC:DST refspecs to the origin, never forced.
func (t *Transfer) Push(ctx context.Context, from Managed, refspecs []string) ([]forge.Update, error) {
	origin, err := from.origin()
	if err != nil {
		return nil, err
	}
	var updates []forge.Update
	for _, refspec := range refspecs {
		src, dst, _ := strings.Cut(refspec, ":")
		if _, _, ok := splitRef(src); !ok || dst == "" {
			return nil, refusal.New("%q: write both sides in full, as in refs/heads/main:refs/heads/main; forcing and deleting are not offered", refspec)
		}
		external, err := origin.Mapping.External(dst)
		if err != nil {
			return nil, err
		}
		if from.Refs[src] == "" {
			return nil, refusal.New("%s has no %s", from.Alias, src)
		}
		updates = append(updates, forge.Update{Ref: external, New: from.Refs[src]})
	}
	source, err := t.Open(ctx, from.GitDir, false, "")
	if err != nil {
		return nil, err
	}
	err = t.send(ctx, source.repo, origin.URL, updates)
	switch {
	case git.Said(err, "(branch is currently checked out)"):
		err = refusal.New("%s has that branch checked out, so Git will not move it: push to another name, such as refs/heads/from-dim, and merge that there", origin.URL)
	case git.ExitedWith(err, 1):
		err = refusal.New("%s did not take the push; if it has moved on, `dim repo fetch` and merge upstream/* first: %w", origin.URL, err)
	}
	return updates, err
}

// send pushes updates, unforced, after the LFS objects that they need.
func (t *Transfer) send(ctx context.Context, repo git.Repo, to string, updates []forge.Update) error {
	if len(updates) == 0 {
		return nil
	}
	// Refspecs go in a file: a command line has no room for every tag of an old project.
	var refspecs []git.Setting
	for _, u := range updates {
		refspecs = append(refspecs, git.Setting{Key: "remote.dim-destination.push", Value: u.New + ":" + u.Ref})
	}
	file := filepath.Join(repo.Dir, "refspecs")
	if err := os.WriteFile(file, git.FormatSettings(refspecs), 0o600); err != nil {
		return err
	}
	repo = repo.WithConfig("include.path="+file, "remote.dim-destination.url="+to, "push.followTags=false")
	args := []string{"--no-verify", "--recurse-submodules=no", "dim-destination"}
	if strings.HasPrefix(to, t.login.Origin+"/") {
		// What the user or the repository sets for other hosts does not apply to ours.
		repo, args = repo.WithConfig("push.pushOption=", "push.gpgSign=false", "lfs.pushurl="+to+"/info/lfs"), append(args, "--atomic")
	}
	if err := copyLFS(ctx, repo, updates); err != nil {
		return fmt.Errorf("copy LFS objects (GIT_LFS_SKIP_PUSH=1 goes on without them): %w", err)
	}
	// Git compares each refspec with every local ref, which is slow with thousands of
	// both. Ours name only objects, so the refs are hidden meanwhile.
	packed := filepath.Join(repo.Dir, "packed-refs")
	if os.Rename(packed, packed+".aside") == nil {
		defer func() { _ = os.Rename(packed+".aside", packed) }()
	}
	return t.run(ctx, repo, "push", args...)
}

func copyLFS(ctx context.Context, repo git.Repo, updates []forge.Update) error {
	if os.Getenv("GIT_LFS_SKIP_PUSH") == "1" {
		return nil
	}
	var tips []string
	for _, u := range updates {
		if u.New != "" {
			tips = append(tips, u.New)
		}
	}
	slices.Sort(tips)
	for batch := range slices.Chunk(slices.Compact(tips), 1000) {
		uses, err := forge.UsesLFS(ctx, repo, batch...)
		if err != nil {
			return err
		}
		if !uses {
			continue
		}
		for _, args := range [][]string{{"fetch", "--all", "origin"}, {"push", "--all", "dim-destination"}} {
			if err := forge.RunLFS(ctx, repo, "run this again", append(args, batch...)...); err != nil {
				return err
			}
		}
	}
	return nil
}
