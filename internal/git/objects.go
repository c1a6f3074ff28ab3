package git

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
)

// A Mode is the kind of an entry of a tree.
type Mode uint32

const (
	Absent     Mode = 0
	File       Mode = 0o100644
	Executable Mode = 0o100755
	Link       Mode = 0o120000
	Submodule  Mode = 0o160000
)

// IsBlob reports whether an entry of this mode has content in the repository.
func (m Mode) IsBlob() bool { return m != Absent && m != Submodule }

// IsFile reports whether an entry of this mode is a plain file, executable or not.
func (m Mode) IsFile() bool { return m == File || m == Executable }

// LargestInMemory is the size of the largest file that is read whole, by us or
// by Git, in order to compare or filter it.
const LargestInMemory = 16 << 20

// An Entry is what a tree has at a path. The zero Entry is nothing.
type Entry struct {
	Mode Mode
	ID   string
}

// A Difference is a path at which two trees differ.
type Difference struct {
	Path     string
	Old, New Entry
}

func Paths(differences []Difference) []string {
	paths := make([]string, len(differences))
	for i, d := range differences {
		paths[i] = d.Path
	}
	return paths
}

// EmptyTree returns the tree with no files, in the hash of the given object.
func EmptyTree(like string) string {
	if len(like) == 64 {
		return "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321"
	}
	return "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
}

// Differences compares two trees or commits, at all paths or those that the
// pathspecs match. It reads no file's content, and so finds no renames.
func (r Repo) Differences(ctx context.Context, from, to string, pathspecs ...string) ([]Difference, error) {
	args := []string{"diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", from, to, "--"}
	fields, err := r.Fields(ctx, nil, append(args, pathspecs...)...)
	return parseDifferences(fields), err
}

// DifferencesWithFolders is Differences with each folder that differs, too.
func (r Repo) DifferencesWithFolders(ctx context.Context, from, to string) ([]Difference, error) {
	fields, err := r.Fields(ctx, nil, "diff-tree", "-r", "-t", "-z", "--no-renames", "--ignore-submodules=none", from, to, "--")
	return parseDifferences(fields), err
}

// Introduced lists what each of the commits changes. For a merge, that is what
// none of its parents has, and Old is the first parent's.
func (r Repo) Introduced(ctx context.Context, commits []string) ([]Difference, error) {
	fields, err := r.Fields(ctx, strings.NewReader(Lines(commits)),
		"diff-tree", "--stdin", "-r", "-z", "--raw", "-c", "--root", "--no-commit-id", "--no-renames", "--ignore-submodules=none")
	return parseDifferences(fields), err
}

// parseDifferences reads pairs of fields: a record, then its path.
func parseDifferences(fields []string) []Difference {
	var all []Difference
	for ; len(fields) >= 2; fields = fields[2:] {
		all = append(all, ParseDifference(fields[0], fields[1]))
	}
	return all
}

// ParseDifference reads one record of Git's raw diff format: a colon, the modes,
// the objects and a status.
func ParseDifference(record, path string) Difference {
	words := strings.Fields(strings.TrimLeft(record, ":"))
	count := len(words) / 2
	modes, ids := words[:count], words[count:]
	return Difference{path, parseEntry(modes[0], ids[0]), parseEntry(modes[count-1], ids[count-1])}
}

// TrialCommit stores a commit that only serves a merge, and never lands. Its
// fixed author and date make it the same object each time.
func (r Repo) TrialCommit(ctx context.Context, tree string, parents ...string) (string, error) {
	for _, role := range []string{"GIT_AUTHOR_", "GIT_COMMITTER_"} {
		r = r.WithEnv(role+"NAME=paddock", role+"EMAIL=paddock@invalid", role+"DATE=@4000000000 +0000")
	}
	return r.WriteCommit(ctx, Commit{Tree: tree, Parents: parents, Message: "trial"})
}

// Present returns the IDs of those of the named objects that the repository has.
func (r Repo) Present(ctx context.Context, names []string) ([]string, error) {
	if len(names) == 0 {
		return nil, nil
	}
	answers, err := r.Feed(ctx, Lines(names), "cat-file", "--batch-check=%(objectname)")
	// The answer for any other is "NAME missing".
	return slices.DeleteFunc(strings.Split(answers, "\n"), func(line string) bool { return !IsObjectID(line) }), err
}

// Blob returns a file's content as it is stored.
func (r Repo) Blob(ctx context.Context, name string) ([]byte, error) {
	return r.Output(ctx, nil, "cat-file", "blob", name)
}

// CheckedOutBlob returns a file's content as a checkout would have it at path.
func (r Repo) CheckedOutBlob(ctx context.Context, path, id string) ([]byte, error) {
	return r.Output(ctx, nil, "cat-file", "--filters", "--path="+path, id)
}

// parseEntry takes a mode in octal and an object, as Git prints them.
func parseEntry(mode, id string) Entry {
	number, _ := strconv.ParseUint(mode, 8, 32)
	if number == 0 {
		return Entry{}
	}
	return Entry{Mode(number), id}
}

// Sizes gives the size in bytes of each of the objects that the repository has.
func (r Repo) Sizes(ctx context.Context, ids []string) (map[string]int64, error) {
	sizes := map[string]int64{}
	if len(ids) == 0 {
		return sizes, nil
	}
	output, err := r.Feed(ctx, Lines(ids), "cat-file", "--buffer", "--batch-check=%(objectname) %(objectsize)")
	for line := range strings.Lines(output) {
		id, text, _ := strings.Cut(strings.TrimSpace(line), " ")
		if size, err := strconv.ParseInt(text, 10, 64); err == nil {
			sizes[id] = size
		}
	}
	return sizes, err
}

// EachBlob calls read with the first bytes of each blob in turn, at most limit of them.
func (r Repo) EachBlob(ctx context.Context, ids []string, limit int64, read func(i int, start []byte)) error {
	if len(ids) == 0 {
		return nil
	}
	output, input := io.Pipe()
	defer output.Close()
	go func() {
		input.CloseWithError(r.Stream(ctx, strings.NewReader(Lines(ids)), input, "cat-file", "--buffer", "--batch=%(objectsize)"))
	}()
	reader := bufio.NewReader(output)
	for i, id := range ids {
		header, err := reader.ReadString('\n')
		if err != nil {
			return err
		}
		size, err := strconv.ParseInt(strings.TrimSpace(header), 10, 64)
		if err != nil {
			return fmt.Errorf("the repository lacks the object %s", id)
		}
		start := make([]byte, min(size, limit))
		if _, err := io.ReadFull(reader, start); err != nil {
			return err
		}
		const newline = 1
		if _, err := io.CopyN(io.Discard, reader, size-int64(len(start))+newline); err != nil {
			return err
		}
		read(i, start)
	}
	_, err := io.Copy(io.Discard, reader)
	return err
}

func (r Repo) TreeOf(ctx context.Context, commit string) (string, error) {
	return r.Run(ctx, "rev-parse", "--verify", commit+"^{tree}")
}

// IsAncestor reports whether ancestor is commit, or leads up to it.
func (r Repo) IsAncestor(ctx context.Context, ancestor, commit string) (bool, error) {
	_, err := r.Run(ctx, "merge-base", "--is-ancestor", ancestor, commit)
	if ExitedWith(err, 1) {
		return false, nil
	}
	return err == nil, err
}

// MergeBases lists the best common ancestors of two commits.
func (r Repo) MergeBases(ctx context.Context, a, b string) ([]string, error) {
	bases, err := r.Run(ctx, "merge-base", "--all", a, b)
	if ExitedWith(err, 1) {
		return nil, nil
	}
	return strings.Fields(bases), err
}

// MergeTree merges two commits without touching any file or ref. It returns
// the tree, or else the files that conflict.
func (r Repo) MergeTree(ctx context.Context, ours, theirs string) (tree string, conflicts []string, err error) {
	tree, conflicts, err = r.MergeTreeWithMarkers(ctx, ours, theirs)
	if len(conflicts) > 0 {
		return "", conflicts, err
	}
	return tree, nil, err
}

// MergeTreeWithMarkers is MergeTree, but gives a tree after a conflict too, with Git's markers in its files.
func (r Repo) MergeTreeWithMarkers(ctx context.Context, ours, theirs string) (tree string, conflicts []string, err error) {
	fields, err := r.Fields(ctx, nil, "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs)
	switch {
	case err == nil && len(fields) > 0:
		return fields[0], nil, nil
	case ExitedWith(err, 1) && len(fields) > 1:
		return fields[0], fields[1:], nil
	case ExitedWith(err, 1) && len(fields) == 1:
		return fields[0], []string{"a renamed folder"}, nil
	case ExitedWith(err, 129):
		return "", nil, errors.New("merging needs Git 2.38 or later: upgrade it")
	}
	return "", nil, err
}

type Commit struct {
	Tree    string
	Parents []string
	Message string
	Sign    bool
}

// WriteCommit stores a commit, which no ref names yet.
func (r Repo) WriteCommit(ctx context.Context, c Commit) (string, error) {
	args := []string{"commit-tree", c.Tree}
	for _, parent := range c.Parents {
		args = append(args, "-p", parent)
	}
	if c.Sign {
		args = append(args, "-S")
	}
	return r.Feed(ctx, strings.TrimRight(c.Message, "\n")+"\n", args...)
}

// Revisions select all that Wanted leads to and Except does not.
type Revisions struct{ Wanted, Except []string }

// String spells them as Git reads them under --stdin.
func (v Revisions) String() string {
	var text strings.Builder
	text.WriteString(Lines(v.Wanted))
	for _, id := range v.Except {
		text.WriteString("^" + id + "\n")
	}
	return text.String()
}

// RevList returns the lines that git rev-list prints with the given options.
func (r Repo) RevList(ctx context.Context, v Revisions, options ...string) ([]string, error) {
	// Git reads its input where it meets --stdin, and a --not must come after that.
	// Options such as --ignore-missing must come before.
	at := slices.Index(options, "--not")
	if at < 0 {
		at = len(options)
	}
	listing, err := r.Feed(ctx, v.String(), slices.Concat([]string{"rev-list"}, options[:at], []string{"--stdin"}, options[at:])...)
	return strings.FieldsFunc(listing, func(c rune) bool { return c == '\n' }), err
}

// Pack writes the selected objects to a new file, which it returns at its start. The caller closes it.
func (r Repo) Pack(ctx context.Context, path string, v Revisions, options ...string) (*os.File, error) {
	pack, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	args := append([]string{"pack-objects", "--quiet", "--revs", "--stdout"}, options...)
	err = r.Stream(ctx, strings.NewReader(v.String()), pack, args...)
	if err == nil {
		_, err = pack.Seek(0, io.SeekStart)
	}
	if err != nil {
		return nil, errors.Join(err, pack.Close())
	}
	return pack, nil
}

// PackInto writes the selected objects as a pack with its index, whose paths start with prefix.
// It is for a copy that can be made again, and so neither compresses them nor waits for the disk.
func (r Repo) PackInto(ctx context.Context, prefix string, v Revisions) error {
	_, err := r.WithConfig("pack.compression=0", "pack.window=0", "core.fsync=none").Feed(ctx, v.String(), "pack-objects", "--quiet", "--revs", prefix)
	return err
}

// Conflicts merges each pair of commits, and says whether it has conflicts. It needs Git 2.39.
func (r Repo) Conflicts(ctx context.Context, pairs [][2]string) (conflicts []bool, err error) {
	var request strings.Builder
	for _, pair := range pairs {
		request.WriteString(pair[0] + " " + pair[1] + "\n")
	}
	answers, err := r.Feed(ctx, request.String(), "merge-tree", "--stdin", "--name-only", "--no-messages")
	if err != nil {
		return nil, err
	}
	// An answer is 1 for a clean merge or else 0, then a tree and any files, and an empty field.
	for answer := range strings.SplitSeq(strings.TrimSuffix(answers, "\x00\x00"), "\x00\x00") {
		conflicts = append(conflicts, strings.HasPrefix(answer, "0"))
	}
	if len(conflicts) != len(pairs) {
		return nil, fmt.Errorf("git merge-tree gave %d answers for %d merges", len(conflicts), len(pairs))
	}
	return conflicts, nil
}
