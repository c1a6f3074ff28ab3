package privategit

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/git"
	"paddock/internal/git/gitindex"
	"paddock/internal/place"
	"paddock/internal/place/finder"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// The files beside a private Git directory. A box is given only the pointer.
const (
	pointerName   = "pointer"
	stateName     = "ledger"
	hostIndexName = "host-index" // each side's index at the last sync
	boxIndexName  = "box-index"
)

// insideRoot is where a box finds what stands behind its .git entries.
const insideRoot = "/run/dabs/git"

// A Dir is the Git directory that a box gets in place of a repository's
// own, with the state of what the two had in common at the last sync.
type Dir struct {
	folder string
	syncState
	// lastRefs are the host's, as packed text. Most syncs never parse them.
	lastRefs string
}

// A syncState is what is stored about a private Git directory between syncs.
type syncState struct {
	Version state.Version `json:"version"`
	gitrepo.Location
	// Owner names the node in reflogs and in branches that are set aside.
	Owner string `json:"owner"`
	// Branch is a worktree's, the only ref that its box moves. A live mount has none.
	Branch string `json:"branch,omitempty"`
	// Only is the subfolder that the box has, if it lacks the rest of the tree.
	Only     string `json:"only,omitempty"`
	ReadOnly bool   `json:"readOnly,omitempty"`
	// Hidden are the paths of the tree that other mounts cover.
	Hidden []string `json:"hidden,omitempty"`
	// First is the commit that the first box started on.
	First string `json:"first,omitempty"`
	// Behind says that the host has stopped following the box; see stayBehind.
	Behind bool `json:"behind,omitempty"`
	// Sparse says that the host's index has marks from the box's sparse checkout.
	Sparse bool `json:"sparse,omitempty"`

	Stamp     string `json:"stamp"`
	HostIndex string `json:"hostIndex"`
	BoxIndex  string `json:"boxIndex"`
	Head      string `json:"head"`
	Merging   string `json:"merging,omitempty"`
	// UsersBranch is the branch that the user, not the box, last checked out.
	UsersBranch string   `json:"handed"`
	Made        []string `json:"made,omitempty"`
	// BoxOnly are the box's values of refs that were not carried; empty if deleted.
	BoxOnly gitrepo.Refs `json:"own,omitempty"`
	// Pending are notes from syncs that nobody watched.
	Pending place.Notes `json:"untold,omitempty"`
}

func (p *Dir) boxGit() string { return filepath.Join(p.folder, gitrepo.BoxGitName) }

// inside is this repository's folder below insideRoot.
func inside(l gitrepo.Location) string { return insideRoot + "/" + state.ShortHash(l.Tree) }

func load(dir string) (*Dir, error) {
	data, err := os.ReadFile(filepath.Join(dir, stateName))
	if err != nil {
		return nil, err
	}
	record, lastRefs, _ := bytes.Cut(data, []byte("\n"))
	p := &Dir{folder: dir, lastRefs: string(lastRefs)}
	if err := json.Unmarshal(record, &p.syncState); err != nil {
		return nil, fmt.Errorf("%w %s: %w", state.ErrDamaged, filepath.Join(dir, stateName), err)
	}
	return p, nil
}

// save waits for the disk only in a worktree, whose state outlives its boxes. An
// older state merely makes the next sync find that the host and the box agree.
func (p *Dir) save() error {
	record, _ := json.Marshal(p.syncState)
	path, data := filepath.Join(p.folder, stateName), slices.Concat(record, []byte("\n"), []byte(p.lastRefs))
	if p.Branch != "" {
		return state.WriteFile(path, data)
	}
	return state.WriteFileUnsynced(path, data)
}

// create fills the folder from the repository, without running git. It returns the index.
func (p *Dir) create(ctx context.Context, r gitrepo.Repo) (gitindex.Index, error) {
	all, err := r.Refs(ctx)
	if err != nil {
		return gitindex.Index{}, err
	}
	p.Location, p.lastRefs, p.Head = r.Location, all.Packed(), r.Head(ctx)
	p.UsersBranch, p.First = strings.TrimPrefix(p.Head, git.Symbolic), all.Resolve(p.Head)
	var borrowed string
	for _, bind := range objectBinds(r) {
		if filepath.Base(bind.Target) == "objects" && !strings.HasSuffix(bind.Target, "/lfs/objects") {
			borrowed += bind.Target + "\n"
		}
	}
	read := func(dir, name string) string { return filetree.ReadText(filepath.Join(dir, name)) + "\n" }
	files := map[string]string{
		"HEAD":                    p.Head + "\n",
		"config":                  string(git.FormatSettings(p.config(r.Settings))),
		"packed-refs":             p.lastRefs,
		"objects/info/alternates": borrowed,
		"shallow":                 read(r.Common, "shallow"),
		"info/exclude":            withoutComments(read("", r.Settings.ExcludesFile()) + read(r.Common, "info/exclude")),
		"info/attributes":         read(r.Common, "info/attributes"),
		"info/sparse-checkout":    read(r.GitDir, "info/sparse-checkout"),
	}
	if len(r.Settings.CleanFilters()) > 0 {
		files[boxFilterName] = boxFilter
	}
	if p.Only != "" {
		files["info/sparse-checkout"] = "/" + strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(p.Only) + "/\n"
	}
	if p.Merging = filetree.ReadText(filepath.Join(r.GitDir, "MERGE_HEAD")); p.Merging != "" {
		files["MERGE_HEAD"], files["MERGE_MSG"] = p.Merging+"\n", read(r.GitDir, "MERGE_MSG")
	}
	for _, name := range []string{"", "refs", "hooks", "info", "objects", "objects/info"} {
		if err := os.Mkdir(filepath.Join(p.boxGit(), name), 0o755); err != nil {
			return gitindex.Index{}, err
		}
	}
	for name, text := range files {
		if strings.TrimSpace(text) != "" && err == nil {
			err = os.WriteFile(filepath.Join(p.boxGit(), name), []byte(text), 0o644)
		}
	}
	if err != nil {
		return gitindex.Index{}, err
	}
	file, err := p.keepHostIndex(ctx, r, hostIndexName)
	if err == nil && file.Data != nil {
		err = gitindex.Write(filepath.Join(p.boxGit(), "index"), p.viewOf(file), file.Modified)
	}
	if err != nil {
		return gitindex.Index{}, fmt.Errorf("copy the index of %s: %w", r.Tree, err)
	}
	p.BoxIndex = gitrepo.IndexStamp(filepath.Join(p.boxGit(), "index"))
	return file.Index, p.save()
}

func withoutComments(text string) (kept string) {
	for line := range strings.Lines(text) {
		if !strings.HasPrefix(line, "#") {
			kept += line
		}
	}
	return kept
}

func (p *Dir) config(host gitrepo.Settings) []git.Setting {
	format := "0"
	if host.Get("extensions.objectformat") != "" {
		format = "1"
	}
	values := []git.Setting{
		{Key: "core.repositoryformatversion", Value: format}, {Key: "core.bare", Value: "false"}, {Key: "core.logallrefupdates", Value: "true"},
		// Files have other owners inside, which would make Git read them all again.
		{Key: "core.checkstat", Value: "minimal"},
	}
	if hooks := host.Get("core.hookspath"); filepath.IsLocal(hooks) && hooks[0] != '~' {
		values = append(values, git.Setting{Key: "core.hookspath", Value: hooks})
	}
	for _, v := range host.Values {
		if gitrepo.Harmless(v) {
			values = append(values, v)
		}
	}
	values = append(values, boxFilterSettings(host)...)
	for _, role := range []string{"author", "committer"} {
		for _, part := range []string{"name", "email"} {
			if value := os.Getenv(strings.ToUpper("GIT_" + role + "_" + part)); value != "" {
				values = append(values, git.Setting{Key: role + "." + part, Value: value})
			}
		}
	}
	if email := os.Getenv("EMAIL"); email != "" {
		values = append(values, git.Setting{Key: "user.email", Value: cmp.Or(host.Get("user.email"), email)})
	}
	if p.Only != "" {
		values = append(values, git.Setting{Key: "core.sparsecheckout", Value: "true"}, git.Setting{Key: "core.sparsecheckoutcone", Value: "false"})
	}
	return values
}

// objectBinds shows a box the repository's objects, read-only. Git LFS finds
// its own beside them.
func objectBinds(r gitrepo.Repo) []Bind {
	binds := []Bind{{filepath.Join(r.Common, "objects"), inside(r.Location) + "/0/objects", true}}
	for i, dir := range r.Alternates() {
		binds = append(binds, Bind{dir, fmt.Sprintf("%s/%d/objects", inside(r.Location), i+1), true})
	}
	for i, bind := range binds {
		if lfs := filepath.Join(bind.Source, "..", "lfs", "objects"); filetree.IsRealDir(lfs) {
			binds = append(binds, Bind{lfs, filepath.Join(bind.Target, "..", "lfs", "objects"), true})
		}
		if resolved, err := filepath.EvalSymlinks(bind.Source); err == nil && gitrepo.IsObjectStore(resolved) {
			binds[i].Source = resolved
		}
	}
	return binds
}

func isRealFile(path string) bool {
	info, err := os.Stat(path)
	resolved, _ := filepath.EvalSymlinks(path)
	return err == nil && info.Mode().IsRegular() && resolved == path
}

// binds puts the private directory at a tree's .git, for a tree at target.
func (p *Dir) binds(r gitrepo.Repo, target string) ([]Bind, error) {
	binds := objectBinds(r)
	for _, bind := range binds {
		// The paths in there are the host's, and Git would complain of each.
		if filetree.Exists(filepath.Join(bind.Source, "info", "alternates")) {
			empty := filepath.Join(p.folder, "empty")
			if err := os.MkdirAll(empty, 0o755); err != nil {
				return nil, err
			}
			binds = append(binds, Bind{empty, bind.Target + "/info", true})
		}
	}
	if p.Only != "" || filetree.IsRealDir(filepath.Join(r.Tree, ".git")) {
		return append(binds, Bind{p.boxGit(), target + "/.git", p.ReadOnly}), nil
	}
	// Only a file can cover a file.
	pointer, inside := filepath.Join(p.folder, pointerName), inside(r.Location)+"/"+gitrepo.BoxGitName
	var err error
	if !filetree.Exists(pointer) {
		err = os.WriteFile(pointer, []byte("gitdir: "+inside+"\n"), 0o644)
	}
	return append(binds, Bind{pointer, target + "/.git", true}, Bind{p.boxGit(), inside, p.ReadOnly}), err
}

// CheckedOut returns the commit that the box is on. It is empty on the box's
// own branch, which every sync carries.
func (p *Dir) CheckedOut() (at finder.Tip, err error) {
	err = filetree.Walk(p.boxGit(), func(box *filetree.Dir) error {
		head, err := gitrepo.ReadValue(box, "HEAD")
		name, onBranch := strings.CutPrefix(head, git.Symbolic)
		if !onBranch {
			at = finder.Tip{Label: finder.DetachedLabel, Commit: head}
		} else if name != p.Branch {
			var all gitrepo.Refs
			all, err = gitrepo.ReadRefs(box)
			at = finder.Tip{Label: git.ShortName(name), Commit: all[name]}
		}
		return err
	})
	return at, err
}

// BoxIndex returns the index of the private Git directory in a folder. It is
// empty if no box has run, or if the index cannot be read.
func BoxIndex(dir string, hashSize int) gitindex.Index {
	data, _ := filetree.ReadBelow(filepath.Join(dir, gitrepo.BoxGitName), "index", gitrepo.LargestFile)
	staged, err := gitindex.Parse(data, hashSize)
	if err != nil {
		return gitindex.Index{}
	}
	return staged
}

// withDir locks and loads a private directory.
func withDir(dir string, do func(*Dir) error) error {
	lock, err := state.LockDir(dir)
	if err != nil {
		return err
	}
	defer lock.Unlock()
	p, err := load(dir)
	if err != nil {
		return err
	}
	return do(p)
}

// WithWorktreeDir is withDir for the folder of a worktree, which has no private
// Git directory until its first box boots.
func WithWorktreeDir(dir string, do func(*Dir) error) error {
	if !filetree.Exists(filepath.Join(dir, stateName)) {
		return nil
	}
	return withDir(dir, do)
}
