package review

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"paddock/internal/checkout"
	"paddock/internal/git"
)

const (
	maxCommitsListed = 250
	// EmptyTree stands for a branch that does not exist yet.
	EmptyTree = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
)

// A Detail is a review with all that a person needs to judge it.
type Detail struct {
	Review
	Checks  []Check  `json:"checks"`
	Commits []Commit `json:"commits"` // the newest 250
	Files   []File   `json:"files"`
	// from and to are the trees that Files compares.
	from, to string
}

// A Commit is one that the review would bring.
type Commit struct {
	ID      string `json:"id"`
	Author  string `json:"author"`
	Subject string `json:"subject"`
}

// A File is one that the review changes.
type File struct {
	Path    string `json:"path"`
	OldPath string `json:"oldPath,omitempty"`
	Status  string `json:"status"`
	// Mode says what the file is or becomes, unless it is and was a plain file.
	Mode    string `json:"mode,omitempty"`
	Added   int    `json:"added"`
	Deleted int    `json:"deleted"`
	Binary  bool   `json:"binary,omitempty"`
	// Authority says why the file will run with more rights than a workspace's code.
	Authority string `json:"authority,omitempty"`
}

// Mergeable reports whether every check has passed.
func (d Detail) Mergeable() bool {
	return d.State.Active() && !slices.ContainsFunc(d.Checks, func(c Check) bool { return c.Status != Passed })
}

// Show describes a review.
func (s *Service) Show(ctx context.Context, id ID) (Detail, error) {
	var now tips
	var fromCI []Check
	r, err := s.with(ctx, id, func(_ *book, r *Review, t tips) error {
		now, fromCI = t, s.ciChecks(ctx, *r, t)
		return nil
	})
	if err != nil {
		return Detail{}, err
	}
	local := s.host.Local(r.Repo())
	t, err := tryMerge(ctx, local, tips{r.Head, now.target})
	if err != nil {
		return Detail{}, err
	}
	d := Detail{Review: r, Checks: append(checks(r, now, t), fromCI...), from: EmptyTree, to: r.Head}
	switch {
	case len(t.bases) > 0 && !t.forward && !t.contained && len(t.conflicts) == 0:
		// What the merge would really do. With renames on the target, or several
		// merge bases, that is not what the branch did.
		d.from, d.to = now.target, t.tree
	case len(t.bases) > 0:
		d.from = t.bases[0]
	}
	if d.Commits, err = commits(ctx, local, r.Head, now.target); err != nil {
		return d, err
	}
	d.Files, err = d.files(ctx, local)
	return d, err
}

// Displayed notes that the host has been shown d, so that an approval which
// names no commit means this one.
func (s *Service) Displayed(ctx context.Context, d Detail) error {
	if d.Displayed == d.Head || !d.State.Active() {
		return nil
	}
	_, err := s.with(ctx, d.ID, func(b *book, r *Review, _ tips) error {
		r.Displayed = d.Head
		return b.save(r)
	})
	return err
}

func commits(ctx context.Context, local git.Repo, head, target string) ([]Commit, error) {
	args := []string{"log", "-z", "--reverse", "--max-count=" + strconv.Itoa(maxCommitsListed), "--format=%H%n%<(80,trunc)%an%n%<(200,trunc)%s", head}
	if target != "" {
		args = append(args, "^"+target)
	}
	listing, err := local.Run(ctx, args...)
	list := []Commit{}
	for entry := range strings.SplitSeq(listing, "\x00") {
		if fields := strings.SplitN(entry, "\n", 3); len(fields) == 3 {
			list = append(list, Commit{fields[0], strings.TrimSpace(fields[1]), strings.TrimSpace(fields[2])})
		}
	}
	return list, err
}

func (d Detail) diffArgs(options ...string) []string {
	return slices.Concat([]string{"diff-tree", "-r", "--find-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none"}, options, []string{d.from, d.to, "--"})
}

// files reads git's raw listing, and then its line counts in the same order.
func (d Detail) files(ctx context.Context, local git.Repo) ([]File, error) {
	listing, err := local.Run(ctx, d.diffArgs("-z", "--raw", "--numstat")...)
	if err != nil {
		return nil, err
	}
	next := func() (field string) {
		field, listing, _ = strings.Cut(listing, "\x00")
		return field
	}
	statuses := map[byte]string{'A': "added", 'D': "deleted", 'R': "renamed"}
	files := []File{}
	for strings.HasPrefix(listing, ":") {
		raw := strings.Fields(next()[1:]) // both modes, both objects, status
		file := File{Path: next(), Status: cmp.Or(statuses[raw[4][0]], "modified"), Mode: describeMode(raw[0], raw[1])}
		if raw[4][0] == 'R' {
			file.OldPath, file.Path = file.Path, next()
		}
		file.Authority = cmp.Or(checkout.RiskOf(file.Path, ""), checkout.RiskOf(file.OldPath, ""))
		files = append(files, file)
	}
	for i := range files {
		counts := strings.SplitN(next(), "\t", 3)
		if len(counts) != 3 {
			return nil, fmt.Errorf("git gave no line counts for %q", files[i].Path)
		}
		if files[i].OldPath != "" {
			next()
			next()
		}
		files[i].Added, _ = strconv.Atoi(counts[0])
		files[i].Deleted, _ = strconv.Atoi(counts[1])
		files[i].Binary = counts[0] == "-"
	}
	return files, nil
}

func describeMode(before, after string) string {
	kinds := map[string]string{"100755": "executable", "120000": "symbolic link", "160000": "submodule"}
	switch {
	case kinds[after] != "":
		return kinds[after]
	case kinds[before] != "" && after != "000000":
		return "no longer " + kinds[before]
	}
	return ""
}

// Patch returns the diff of the given files, by default all. One that is
// longer than limit bytes is cut there, and whole is false.
func (s *Service) Patch(ctx context.Context, d Detail, limit int64, paths ...string) (patch []byte, whole bool, err error) {
	// One NUL makes git call a script binary, which must not hide it from review.
	var hidden []string
	for _, file := range d.Files {
		if file.Binary && file.Authority != "" && (paths == nil || slices.Contains(paths, file.Path)) {
			hidden = append(hidden, file.Path)
		}
	}
	patch, whole, err = s.patch(ctx, d, limit, append(d.diffArgs("--patch"), paths...))
	if err != nil || !whole || hidden == nil {
		return patch, whole, err
	}
	rest, whole, err := s.patch(ctx, d, limit-int64(len(patch)), append(d.diffArgs("--patch", "--text"), hidden...))
	return append(patch, rest...), whole, err
}

func (s *Service) patch(ctx context.Context, d Detail, limit int64, args []string) (patch []byte, whole bool, err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	local := s.host.Local(d.Repo()).WithEnv("GIT_LITERAL_PATHSPECS=1")
	cmd := local.Command(ctx, args...)
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, false, err
	}
	var text bytes.Buffer
	if _, err := io.CopyN(&text, stdout, limit+1); err == nil {
		stop()
		_ = cmd.Wait()
		return text.Bytes(), false, nil
	}
	if err := cmd.Wait(); err != nil {
		return nil, false, fmt.Errorf("git diff-tree: %w", err)
	}
	return text.Bytes(), true, nil
}
