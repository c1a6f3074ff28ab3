package gitrepo

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"paddock/internal/git"
	"paddock/internal/git/gitindex"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// WholeStatus is AskStatus with the changes that git status would pass over.
func (r Repo) WholeStatus(ctx context.Context) (Status, error) {
	file, err := r.exactIndex(ctx)
	if err != nil {
		return Status{}, err
	}
	return revealingStatus(ctx, r.Git(), r.Tree, file)
}

// WholeStatus is the same for a Git directory whose index lies at a given path.
func WholeStatus(ctx context.Context, g git.Repo, tree, indexPath string, hashSize int) (Status, error) {
	file, err := gitindex.Read(indexPath, hashSize)
	if err != nil {
		// Git reads a split or sparse index, and says what is wrong with a damaged one.
		return runStatus(ctx, g)
	}
	// A box may have written this index, with inode numbers that are not ours. So only
	// the entries that Git itself would doubt are checked.
	if err := CheckEntries(&file, tree, file.Modified.Sec, nil); err != nil {
		return Status{}, err
	}
	return revealingStatus(ctx, g, tree, file)
}

// revealingStatus also reports the files that the index tells Git not to look
// at, and those in the folder of a submodule that is not checked out.
func revealingStatus(ctx context.Context, g git.Repo, tree string, file gitindex.File) (Status, error) {
	var inEmptySubmodules []string
	err := filetree.Walk(tree, func(root *filetree.Dir) error {
		for i, e := range file.Entries {
			if e.AssumesUnchanged() || (e.SkipsWorktree() && filetree.Has(root, string(e.Path))) {
				file.Entries[i].Reveal()
			}
			if e.Mode() == git.Submodule && holdsFilesOnly(root, string(e.Path)) {
				inEmptySubmodules = append(inEmptySubmodules, "?? "+string(e.Path)+"/")
			}
		}
		return nil
	})
	if err != nil {
		return Status{}, err
	}
	var current Status
	err = withIndex(g, file.Encode(), file.Modified, func(g git.Repo, _ string) (err error) {
		current, err = runStatus(ctx, g)
		return err
	})
	current.Files = append(current.Files, inEmptySubmodules...)
	current.Untracked = current.Untracked || len(inEmptySubmodules) > 0
	return current, err
}

// holdsFilesOnly reports whether a folder has entries, and no .git among them.
func holdsFilesOnly(root *filetree.Dir, path string) bool {
	entries, _ := root.List(path)
	return len(entries) > 0 && !filetree.HasEntry(entries, ".git")
}

// A Status is what git status says, in short.
type Status struct {
	Branch    string `json:"branch"` // empty if detached
	Upstream  string `json:"upstream"`
	Ahead     int    `json:"ahead"`
	Behind    int    `json:"behind"`
	Staged    bool   `json:"staged"`
	Unstaged  bool   `json:"unstaged"`
	Untracked bool   `json:"untracked"`
	// Ignored lists files, and folders with a final slash.
	Ignored []string `json:"ignored"`
	// Files has the other lines of git status --short. No cache keeps them.
	Files []string `json:"-"`
}

// PathIn returns the path in one of a status's Files.
func PathIn(line string) string { return line[len("XY "):] }

func (s Status) Dirty() bool { return s.Staged || s.Unstaged || s.Untracked }

// Signal is the status in the form that the function Signal describes.
func (s Status) Signal() string {
	var marks string
	mark := func(present bool, text string) {
		if present {
			marks += text
		}
	}
	mark(s.Staged, "+")
	mark(s.Unstaged, "*")
	mark(s.Untracked, "%")
	mark(s.Ahead > 0, fmt.Sprint("⇡", s.Ahead))
	mark(s.Behind > 0, fmt.Sprint("⇣", s.Behind))
	return strings.TrimSpace(cmp.Or(s.Branch, "detached") + " " + marks)
}

// Signal sums up the repository around dir: its branch, then + for staged, *
// for unstaged and % for untracked changes, and the distance to its upstream.
// Outside a repository it is empty.
func Signal(ctx context.Context, dir string) string {
	home, err := state.DabsDir()
	if err != nil {
		return ""
	}
	home = state.RealPathOrSame(home)
	store := Store{Dir: home}
	r, err := store.Find(ctx, state.RealPathOrSame(dir))
	if err != nil {
		return ""
	}
	if state.Within(home, r.Tree) {
		// A home directory under Git is too large to look through at every listing.
		_, ref := r.Tip(ctx)
		return git.ShortName(ref)
	}
	current, err := store.Status(ctx, r)
	if err != nil {
		return ""
	}
	return current.Signal()
}

// Status is AskStatus for a listing. It runs Git only if something has changed since the last time.
func (s Store) Status(ctx context.Context, r Repo) (Status, error) {
	cache := ListingCache[Status]{Path: s.CachePath(r.Tree, "status"), Repo: r}
	return cache.Get(ctx, func() (Status, Status, error) {
		current, err := r.AskStatus(ctx)
		return current, current, err
	})
}

func (r Repo) AskStatus(ctx context.Context) (s Status, err error) {
	err = r.WithExactIndex(ctx, func(g git.Repo) error {
		s, err = runStatus(ctx, g)
		return err
	})
	return s, err
}

func runStatus(ctx context.Context, g git.Repo) (Status, error) {
	output, err := g.Fields(ctx, nil, "status", "--porcelain=v2", "-z", "--branch", "--no-renames",
		"--untracked-files=normal", "--ignored=matching", "--ignore-submodules=dirty")
	var s Status
	for _, line := range output {
		kind, rest, _ := strings.Cut(line, " ")
		name, value, _ := strings.Cut(rest, " ")
		switch {
		case kind == "?":
			s.Untracked = true
			s.Files = append(s.Files, "?? "+rest)
		case kind == "!":
			s.Ignored = append(s.Ignored, rest)
		case kind != "#":
			s.addChange(kind, rest)
		case name == "branch.head" && value != "(detached)":
			s.Branch = value
		case name == "branch.upstream":
			s.Upstream = value
		case name == "branch.ab":
			_, _ = fmt.Sscanf(value, "+%d -%d", &s.Ahead, &s.Behind)
		}
	}
	return s, err
}

// addChange takes a tracked file's line: two letters, modes and objects, then the path.
func (s *Status) addChange(kind, line string) {
	count := 8
	if kind == "u" {
		count = 10 // a conflict has three stages
	}
	words := strings.SplitN(line, " ", count)
	letters, path := words[0], words[len(words)-1]
	s.Staged = s.Staged || !strings.HasPrefix(letters, ".")
	s.Unstaged = s.Unstaged || !strings.HasSuffix(letters, ".")
	s.Files = append(s.Files, fmt.Sprintf("%2s %s", strings.ReplaceAll(letters, ".", " "), path))
}
