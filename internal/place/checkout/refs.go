package checkout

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

	"paddock/internal/sys/filetree"
)

const (
	heads      = "refs/heads/"
	tags       = "refs/tags/"
	remotes    = "refs/remotes/"
	symbolic   = "ref: "
	largestRef = 8 << 10
)

// refs maps branches, tags and remote-tracking branches to object IDs.
type refs map[string]string

func isObjectID(text string) bool {
	return (len(text) == 40 || len(text) == 64) && isHex(text)
}

func isHex(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return (r < '0' || r > '9') && (r < 'a' || r > 'f') })
}

// isRefName follows git check-ref-format, for the refs that we carry.
func isRefName(name string) bool {
	if !strings.HasPrefix(name, heads) && !strings.HasPrefix(name, tags) && !strings.HasPrefix(name, remotes) {
		return false
	}
	for part := range strings.SplitSeq(name, "/") {
		if part == "" || part[0] == '.' || strings.HasSuffix(part, ".lock") {
			return false
		}
	}
	return utf8.ValidString(name) && !strings.HasSuffix(name, ".") && !strings.Contains(name, "..") && !strings.Contains(name, "@{") &&
		!strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r == 0x7f || strings.ContainsRune(`~^:?*[\`, r) })
}

func parseRefs(text string) refs {
	all := refs{}
	for line := range strings.SplitSeq(text, "\n") {
		if id, name, _ := strings.Cut(line, " "); isObjectID(id) && isRefName(name) {
			all[name] = id
		}
	}
	return all
}

// objects lists what the refs name, sorted, each once.
func (all refs) objects() []string { return slices.Compact(slices.Sorted(maps.Values(all))) }

// packed is the text of a packed-refs file.
func (all refs) packed() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(all)) {
		text.WriteString(all[name] + " " + name + "\n")
	}
	return text.String()
}

// resolve turns the text of a HEAD into an object ID, or nothing if unborn.
func (all refs) resolve(head string) string {
	if name, ok := strings.CutPrefix(head, symbolic); ok {
		return all[name]
	}
	return head
}

// readRefs reads the refs of a Git directory without running git.
func readRefs(gitDir *filetree.Dir) (refs, error) {
	// Loose ones first: packing writes the packed file before it deletes them.
	loose := refs{}
	if err := eachLoose(gitDir, "refs", func(dir *filetree.Dir, name string) error {
		if !isRefName(dir.Path + name) {
			return nil
		}
		value, err := readValue(dir, name)
		if value != "" {
			loose[dir.Path+name] = value
		}
		return err
	}); err != nil {
		return nil, err
	}
	packed, _, err := gitDir.ReadFile("packed-refs", largestFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	all := parseRefs(string(packed))
	maps.Copy(all, loose)
	for name, value := range loose {
		if all[name] = all.resolve(value); !isObjectID(all[name]) {
			delete(all, name)
		}
	}
	return all, nil
}

// eachLoose visits every file below a folder of refs.
func eachLoose(parent *filetree.Dir, path string, visit func(*filetree.Dir, string) error) error {
	dir, err := parent.Sub(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer dir.Close()
	entries, err := dir.Read()
	for _, entry := range entries {
		if err == nil && entry.IsDir {
			err = eachLoose(dir, entry.Name, visit)
		} else if err == nil {
			err = visit(dir, entry.Name)
		}
	}
	return err
}

// readValue reads a loose ref or a HEAD. One that is missing or makes no sense is empty.
func readValue(dir *filetree.Dir, path string) (string, error) {
	data, _, err := dir.ReadFile(path, largestRef)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	value := string(bytes.TrimSpace(data))
	if name, ok := strings.CutPrefix(value, symbolic); isObjectID(value) || (ok && isRefName(name)) {
		return value, nil
	}
	return "", err
}

// refs asks git only about layouts that we do not read ourselves.
func (r repo) refs(ctx context.Context) (all refs, err error) {
	if !r.settings.hasReftable() && filetree.Walk(r.Common, func(d *filetree.Dir) error {
		all, err = readRefs(d)
		return err
	}) == nil {
		return all, nil
	}
	text, err := r.bare().Run(ctx, "for-each-ref", "--format=%(objectname) %(refname)", heads, tags, remotes)
	return parseRefs(text), err
}

// ref returns one ref's object ID, or nothing.
func (r repo) ref(ctx context.Context, name string) string {
	loose := readLine(filepath.Join(r.Common, name))
	if isObjectID(loose) {
		return loose
	} else if loose != "" || r.settings.hasReftable() {
		id, _ := r.bare().Run(ctx, "rev-parse", "--quiet", "--verify", name)
		return id
	}
	packed, _ := os.ReadFile(filepath.Join(r.Common, "packed-refs"))
	before, _, found := bytes.Cut(packed, []byte(" "+name+"\n"))
	if !found {
		return ""
	}
	return string(before[bytes.LastIndexByte(before, '\n')+1:])
}

// head returns "ref: " and a branch, or an object ID.
func (r repo) head(ctx context.Context) string {
	if !r.settings.hasReftable() {
		return readLine(filepath.Join(r.GitDir, "HEAD"))
	}
	if name, err := r.bare().Run(ctx, "symbolic-ref", "--quiet", "HEAD"); err == nil {
		return symbolic + name
	}
	id, _ := r.bare().Run(ctx, "rev-parse", "--quiet", "--verify", "HEAD")
	return id
}

// tip returns the commit that is checked out, and its ref unless detached.
func (r repo) tip(ctx context.Context) (commit, ref string) {
	head := r.head(ctx)
	if ref, ok := strings.CutPrefix(head, symbolic); ok {
		return r.ref(ctx, ref), ref
	}
	return head, ""
}

// holderOf returns the working tree that has a branch checked out, or is
// rebasing it.
func (r repo) holderOf(ctx context.Context, ref string) (repo, bool) {
	for _, l := range r.checkouts() {
		other := repo{l, r.settings}
		if slices.Contains(other.heldBranches(ctx), ref) {
			return other, true
		}
	}
	return repo{}, false
}

// heldBranches lists the refs that this working tree has checked out or is
// rebasing. Some may be empty.
func (r repo) heldBranches(ctx context.Context) []string {
	return []string{
		strings.TrimPrefix(r.head(ctx), symbolic),
		readLine(filepath.Join(r.GitDir, "rebase-merge", "head-name")),
		readLine(filepath.Join(r.GitDir, "rebase-apply", "head-name")),
	}
}

func short(ref string) string { return strings.TrimPrefix(ref, heads) }
