package gitrepo

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"paddock/internal/git"
	"paddock/internal/sys/filetree"
)

// Refs maps branches, tags and remote-tracking branches to object IDs.
type Refs map[string]string

// IsRefName reports whether name is a valid branch, tag or remote-tracking
// branch, and can be stored in JSON.
func IsRefName(name string) bool {
	carried := strings.HasPrefix(name, git.Heads) || strings.HasPrefix(name, git.Tags) || strings.HasPrefix(name, git.Remotes)
	return carried && utf8.ValidString(name) && git.ValidRef(name)
}

// ParseRefs reads the text of a packed-refs file.
func ParseRefs(text string) Refs {
	all := Refs{}
	for line := range strings.SplitSeq(text, "\n") {
		if id, name, _ := strings.Cut(line, " "); git.IsObjectID(id) && IsRefName(name) {
			all[name] = id
		}
	}
	return all
}

// Objects lists what the refs name, sorted, each once.
func (all Refs) Objects() []string { return slices.Compact(slices.Sorted(maps.Values(all))) }

// Packed is the text of a packed-refs file.
func (all Refs) Packed() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(all)) {
		text.WriteString(all[name] + " " + name + "\n")
	}
	return text.String()
}

// Resolve turns the text of a HEAD into an object ID, or nothing if unborn.
func (all Refs) Resolve(head string) string {
	if name, ok := strings.CutPrefix(head, git.Symbolic); ok {
		return all[name]
	}
	return head
}

// ReadRefs reads the refs of a Git directory without running git.
func ReadRefs(gitDir *filetree.Dir) (Refs, error) {
	// Loose ones first: packing writes the packed file before it deletes them.
	loose := Refs{}
	if err := filetree.EachFile(gitDir, "refs", func(dir *filetree.Dir, name string) error {
		if !IsRefName(dir.Path + name) {
			return nil
		}
		value, err := ReadValue(dir, name)
		if value != "" {
			loose[dir.Path+name] = value
		}
		return err
	}); err != nil {
		return nil, err
	}
	packed, _, err := gitDir.ReadFile("packed-refs", LargestFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	all := ParseRefs(string(packed))
	maps.Copy(all, loose)
	for name, value := range loose {
		all[name] = all.Resolve(value)
		if !git.IsObjectID(all[name]) {
			delete(all, name)
		}
	}
	return all, nil
}

// ReadValue reads a loose ref or a HEAD. One that is missing or makes no sense is empty.
func ReadValue(dir *filetree.Dir, path string) (string, error) {
	data, _, err := dir.ReadFile(path, LargestRef)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	value := string(bytes.TrimSpace(data))
	if name, ok := strings.CutPrefix(value, git.Symbolic); git.IsObjectID(value) || (ok && IsRefName(name)) {
		return value, nil
	}
	return "", err
}

// Refs reads the repository's refs. It starts Git only for a layout that ReadRefs cannot read.
func (r Repo) Refs(ctx context.Context) (all Refs, err error) {
	if !r.Settings.HasReftable() {
		err = filetree.Walk(r.Common, func(gitDir *filetree.Dir) error {
			all, err = ReadRefs(gitDir)
			return err
		})
		if err == nil {
			return all, nil
		}
	}
	all, err = r.Bare().Refs(ctx, git.Heads, git.Tags, git.Remotes)
	maps.DeleteFunc(all, func(name, _ string) bool { return !IsRefName(name) })
	return all, err
}

// Ref returns one ref's object ID, or nothing.
func (r Repo) Ref(ctx context.Context, name string) string {
	loose := filetree.ReadText(filepath.Join(r.Common, name))
	if git.IsObjectID(loose) {
		return loose
	} else if loose != "" || r.Settings.HasReftable() {
		id, _ := r.Bare().Run(ctx, "rev-parse", "--quiet", "--verify", name)
		return id
	}
	packed, _ := os.ReadFile(filepath.Join(r.Common, "packed-refs"))
	before, _, found := bytes.Cut(packed, []byte(" "+name+"\n"))
	if !found {
		return ""
	}
	return string(before[bytes.LastIndexByte(before, '\n')+1:])
}

// Head returns "ref: " and a branch, or an object ID.
func (r Repo) Head(ctx context.Context) string {
	if !r.Settings.HasReftable() {
		return filetree.ReadText(filepath.Join(r.GitDir, "HEAD"))
	}
	head, _ := r.Bare().Head(ctx)
	return head
}

// Tip returns the commit that is checked out, and its ref unless detached.
func (r Repo) Tip(ctx context.Context) (commit, ref string) {
	head := r.Head(ctx)
	if ref, ok := strings.CutPrefix(head, git.Symbolic); ok {
		return r.Ref(ctx, ref), ref
	}
	return head, ""
}

// CheckoutOf returns the working tree that has a branch checked out, or is
// rebasing it.
func (r Repo) CheckoutOf(ctx context.Context, ref string) (Repo, bool) {
	for _, l := range r.Checkouts() {
		other := r.At(l)
		if slices.Contains(other.BranchesInUse(ctx), ref) {
			return other, true
		}
	}
	return Repo{}, false
}

// BranchesInUse lists the refs that this working tree has checked out or is
// rebasing. Some may be empty.
func (r Repo) BranchesInUse(ctx context.Context) []string {
	return []string{
		strings.TrimPrefix(r.Head(ctx), git.Symbolic),
		filetree.ReadText(filepath.Join(r.GitDir, "rebase-merge", "head-name")),
		filetree.ReadText(filepath.Join(r.GitDir, "rebase-apply", "head-name")),
	}
}

// LargestRef bounds a file that holds one ref or one path.
const LargestRef = 8 << 10

// ReflogOf asks Git for a reflog, which need not be a text file. A ref may have none.
func ReflogOf(ctx context.Context, r Repo, ref string) []string {
	ids, _ := r.Bare().Reflog(ctx, ref)
	return ids
}

// Set gives a ref a value. An empty one deletes it.
func (all Refs) Set(name, value string) {
	if value == "" {
		delete(all, name)
	} else {
		all[name] = value
	}
}
