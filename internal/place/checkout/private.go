package checkout

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"paddock/internal/git"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// The parts of a private's folder. A box is given only the first two.
const (
	boxGitName    = "dot-git"
	pointerName   = "pointer"
	ledgerName    = "ledger"
	hostIndexName = "host-index" // each side's index at the last sync
	boxIndexName  = "box-index"
)

// insideRoot is where a box finds what stands behind its .git entries.
const insideRoot = "/run/dabs/git"

// A private is the Git directory that a box gets in place of a repository's
// own, with the ledger of what the two had in common at the last sync.
type private struct {
	dir string
	ledger
	// lastRefs are the host's, as packed text. Most syncs never parse them.
	lastRefs string
}

type ledger struct {
	Version int `json:"version"`
	location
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
	// Handed is the branch that the user, not the box, last checked out.
	Handed string   `json:"handed"`
	Made   []string `json:"made,omitempty"`
	// Own are the box's values of refs that were not carried; empty if deleted.
	Own refs `json:"own,omitempty"`
	// Untold are notes from syncs that nobody watched.
	Untold Notes `json:"untold,omitempty"`
}

func (p *private) boxGit() string { return filepath.Join(p.dir, boxGitName) }

// inside is this repository's folder below insideRoot.
func (l location) inside() string { return insideRoot + "/" + keyOf(l.Tree) }

func loadPrivate(dir string) (*private, error) {
	data, err := os.ReadFile(filepath.Join(dir, ledgerName))
	if err != nil {
		return nil, err
	}
	record, lastRefs, _ := bytes.Cut(data, []byte("\n"))
	p := &private{dir: dir, lastRefs: string(lastRefs)}
	if err := json.Unmarshal(record, &p.ledger); err != nil {
		return nil, fmt.Errorf("%w %s: %w", state.ErrDamaged, filepath.Join(dir, ledgerName), err)
	}
	return p, nil
}

func (p *private) encode() []byte {
	record, _ := json.Marshal(p.ledger)
	return append(append(record, '\n'), p.lastRefs...)
}

// save waits for the disk only in a worktree, whose ledger outlives its boxes.
// An older ledger merely makes the next sync find that both sides agree.
func (p *private) save() error {
	path := filepath.Join(p.dir, ledgerName)
	if p.Branch != "" {
		return state.WriteFile(path, p.encode())
	}
	return state.WriteFileUnsynced(path, p.encode())
}

// create fills the folder from the repository, without running git. It returns the index.
func (p *private) create(ctx context.Context, r repo) (index, error) {
	all, err := r.refs(ctx)
	if err != nil {
		return index{}, err
	}
	p.Version, p.location, p.lastRefs, p.Head = recordVersion, r.location, all.packed(), r.head(ctx)
	p.Handed, p.First = strings.TrimPrefix(p.Head, symbolic), all.resolve(p.Head)
	var borrowed string
	for _, bind := range r.objectBinds() {
		if filepath.Base(bind.Target) == "objects" && !strings.HasSuffix(bind.Target, "/lfs/objects") {
			borrowed += bind.Target + "\n"
		}
	}
	read := func(dir, name string) string { return readLine(filepath.Join(dir, name)) + "\n" }
	files := map[string]string{
		"HEAD":                    p.Head + "\n",
		"config":                  string(git.FormatSettings(p.config(r.settings))),
		"packed-refs":             p.lastRefs,
		"objects/info/alternates": borrowed,
		"shallow":                 read(r.Common, "shallow"),
		"info/exclude":            withoutComments(read("", r.settings.excludesFile()) + read(r.Common, "info/exclude")),
		"info/attributes":         read(r.Common, "info/attributes"),
		"info/sparse-checkout":    read(r.GitDir, "info/sparse-checkout"),
	}
	if len(r.settings.cleanFilters()) > 0 {
		files[boxFilterName] = boxFilter
	}
	if p.Only != "" {
		files["info/sparse-checkout"] = "/" + strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(p.Only) + "/\n"
	}
	if p.Merging = readLine(filepath.Join(r.GitDir, "MERGE_HEAD")); p.Merging != "" {
		files["MERGE_HEAD"], files["MERGE_MSG"] = p.Merging+"\n", read(r.GitDir, "MERGE_MSG")
	}
	for _, name := range []string{"", "refs", "hooks", "info", "objects", "objects/info"} {
		err = errors.Join(err, os.Mkdir(filepath.Join(p.boxGit(), name), 0o755))
	}
	for name, text := range files {
		if strings.TrimSpace(text) != "" && err == nil {
			err = os.WriteFile(filepath.Join(p.boxGit(), name), []byte(text), 0o644)
		}
	}
	if err != nil {
		return index{}, err
	}
	file, err := p.keepHostIndex(ctx, r, hostIndexName)
	if err == nil && file.data != nil {
		err = writeIndex(filepath.Join(p.boxGit(), "index"), p.viewOf(file), file.modified)
	}
	if err != nil {
		return index{}, fmt.Errorf("copy the index of %s: %w", r.Tree, err)
	}
	p.BoxIndex = indexStamp(filepath.Join(p.boxGit(), "index"))
	return file.index, p.save()
}

func withoutComments(text string) (kept string) {
	for line := range strings.Lines(text) {
		if !strings.HasPrefix(line, "#") {
			kept += line
		}
	}
	return kept
}

func (p *private) config(host settings) []setting {
	format := "0"
	if host.get("extensions.objectformat") != "" {
		format = "1"
	}
	values := []setting{
		{Key: "core.repositoryformatversion", Value: format}, {Key: "core.bare", Value: "false"}, {Key: "core.logallrefupdates", Value: "true"},
		// Files have other owners inside, which would make Git read them all again.
		{Key: "core.checkstat", Value: "minimal"},
	}
	if hooks := host.get("core.hookspath"); filepath.IsLocal(hooks) && hooks[0] != '~' {
		values = append(values, setting{Key: "core.hookspath", Value: hooks})
	}
	for _, v := range host.Values {
		if harmless(v) {
			values = append(values, v)
		}
	}
	values = append(values, host.filterStandIns()...)
	for _, role := range []string{"author", "committer"} {
		for _, part := range []string{"name", "email"} {
			if value := os.Getenv(strings.ToUpper("GIT_" + role + "_" + part)); value != "" {
				values = append(values, setting{Key: role + "." + part, Value: value})
			}
		}
	}
	if email := os.Getenv("EMAIL"); email != "" {
		values = append(values, setting{Key: "user.email", Value: cmp.Or(host.get("user.email"), email)})
	}
	if p.Only != "" {
		values = append(values, setting{Key: "core.sparsecheckout", Value: "true"}, setting{Key: "core.sparsecheckoutcone", Value: "false"})
	}
	return values
}

// objectBinds shows a box the repository's objects, read-only. Git LFS finds
// its own beside them.
func (r repo) objectBinds() []Bind {
	binds := []Bind{{filepath.Join(r.Common, "objects"), r.inside() + "/0/objects", true}}
	for i, dir := range r.alternates() {
		binds = append(binds, Bind{dir, fmt.Sprintf("%s/%d/objects", r.inside(), i+1), true})
	}
	for i, bind := range binds {
		if lfs := filepath.Join(bind.Source, "..", "lfs", "objects"); isRealDir(lfs) {
			binds = append(binds, Bind{lfs, filepath.Join(bind.Target, "..", "lfs", "objects"), true})
		}
		if resolved, err := filepath.EvalSymlinks(bind.Source); err == nil && isObjectStore(resolved) {
			binds[i].Source = resolved
		}
	}
	return binds
}

func isRealDir(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

func isRealFile(path string) bool {
	info, err := os.Stat(path)
	resolved, _ := filepath.EvalSymlinks(path)
	return err == nil && info.Mode().IsRegular() && resolved == path
}

// binds puts the private directory at a tree's .git, for a tree at target.
func (p *private) binds(r repo, target string) ([]Bind, error) {
	binds := r.objectBinds()
	for _, bind := range binds {
		// The paths in there are the host's, and Git would complain of each.
		if exists(filepath.Join(bind.Source, "info", "alternates")) {
			empty := filepath.Join(p.dir, "empty")
			if err := os.MkdirAll(empty, 0o755); err != nil {
				return nil, err
			}
			binds = append(binds, Bind{empty, bind.Target + "/info", true})
		}
	}
	if p.Only != "" || isRealDir(filepath.Join(r.Tree, ".git")) {
		return append(binds, Bind{p.boxGit(), target + "/.git", p.ReadOnly}), nil
	}
	// Only a file can cover a file.
	pointer, inside := filepath.Join(p.dir, pointerName), r.inside()+"/"+boxGitName
	var err error
	if !exists(pointer) {
		err = os.WriteFile(pointer, []byte("gitdir: "+inside+"\n"), 0o644)
	}
	return append(binds, Bind{pointer, target + "/.git", true}, Bind{p.boxGit(), inside, p.ReadOnly}), err
}

var errBoxBusy = errors.New("the box is using its Git directory")

// replaceInBox replaces a file as Git would. content creates the lock file with
// the new bytes, and then fails if the box has moved on.
func replaceInBox(box *filetree.Dir, path string, content func(dir *filetree.Dir, lock string) error) error {
	return box.MakeAt(path, func(dir *filetree.Dir, name string) error {
		lock := name + ".lock"
		err := content(dir, lock)
		if errors.Is(err, os.ErrExist) {
			return errBoxBusy
		} else if err == nil {
			err = dir.Rename(lock, dir, name)
		}
		if err != nil {
			_ = dir.Unlink(lock)
		}
		return err
	})
}

// setInBox moves a ref or HEAD of the box that is still at old.
func setInBox(box *filetree.Dir, path, old, value string) error {
	if value == "" {
		return deleteInBox(box, path)
	}
	return replaceInBox(box, path, func(dir *filetree.Dir, lock string) error {
		if err := dir.WriteFile(lock, []byte(value+"\n")); err != nil {
			return err
		}
		if now, _ := readValue(box, path); now != "" && now != old {
			return errBoxBusy
		}
		return nil
	})
}

func deleteInBox(box *filetree.Dir, path string) error {
	err := replaceInBox(box, "packed-refs", func(dir *filetree.Dir, lock string) error {
		file, err := dir.Create(lock)
		if err != nil {
			return err
		}
		text, _, err := dir.ReadFile("packed-refs", largestFile)
		if filetree.Absent(err) {
			err = nil
		}
		var kept []byte
		dropping := false
		for line := range bytes.Lines(text) {
			// A line that starts with ^ belongs to the tag before it.
			if dropping = bytes.HasSuffix(line, []byte(" "+path+"\n")) || (dropping && line[0] == '^'); !dropping {
				kept = append(kept, line...)
			}
		}
		_, writeErr := file.Write(kept)
		return errors.Join(err, writeErr, file.Close())
	})
	if err == nil {
		err = box.At(path, (*filetree.Dir).Unlink)
	}
	if filetree.Absent(err) {
		return nil
	}
	return err
}
