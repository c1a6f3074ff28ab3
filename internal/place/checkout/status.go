package checkout

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"paddock/internal/git"
	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// A status is what git status says, in short.
type status struct {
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

// pathIn returns the path in one of a status's Files.
func pathIn(line string) string { return line[len("XY "):] }

func (s status) dirty() bool { return s.Staged || s.Unstaged || s.Untracked }

func (s status) signal() string {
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
	return strings.TrimSpace(cmp.Or(s.Branch, detachedLabel) + " " + marks)
}

// Signal sums up the repository around dir: its branch, then + for staged, *
// for unstaged and % for untracked changes, and the distance to its upstream.
// Outside a repository it is empty.
func Signal(ctx context.Context, dir string) string {
	home, err := state.DabsDir()
	if err != nil {
		return ""
	}
	home = resolve(home)
	store := Store{home}
	r, err := store.find(ctx, resolve(dir))
	if err != nil {
		return ""
	}
	if state.Within(home, r.Tree) {
		// A home directory under Git is too large to look through at every listing.
		_, ref := r.tip(ctx)
		return short(ref)
	}
	current, err := r.status(ctx, store.cachePath(r.Tree, "status"))
	if err != nil {
		return ""
	}
	return current.signal()
}

// status runs git only if something changed since the answer in cache.
func (r repo) status(ctx context.Context, cache string) (status, error) {
	return askCached(ctx, listingCache{path: cache, repo: r}, func() (answer[status], error) {
		current, err := r.askStatus(ctx)
		return answer[status]{current, current, true}, err
	})
}

func (r repo) askStatus(ctx context.Context) (s status, err error) {
	err = r.withExactIndex(ctx, func(g git.Repo) error {
		s, err = runStatus(ctx, g)
		return err
	})
	return s, err
}

func runStatus(ctx context.Context, g git.Repo) (status, error) {
	output, err := g.Fields(ctx, nil, "status", "--porcelain=v2", "-z", "--branch", "--no-renames",
		"--untracked-files=normal", "--ignored=matching", "--ignore-submodules=dirty")
	var s status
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
func (s *status) addChange(kind, line string) {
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

// withExactIndex gives git a scratch copy of the exact index.
func (r repo) withExactIndex(ctx context.Context, do func(git.Repo) error) error {
	file, err := r.exactIndex(ctx)
	if err != nil {
		return err
	}
	return withIndex(r.git(), file, do)
}

// exactIndex is the index with stat data that we have checked to the nanosecond.
// Git compares whole seconds, so after a checkout it would read every file
// again, each time, as we never let it save the index.
func (r repo) exactIndex(ctx context.Context) (indexFile, error) {
	file, err := r.index(ctx)
	if err != nil {
		return file, err
	}
	err = filetree.Walk(r.Tree, func(root *filetree.Dir) error {
		spread(len(file.entries), 256, func(i int) {
			e := file.entries[i]
			stat, err := root.Stat(string(e.path))
			if err != nil || !e.matches(&stat) || filestamp.Of(&stat).ChangedSince(file.modified.Nano()) {
				e.forgetStat()
			}
			// A box's sparse checkout marks missing files. One that is there again may be work.
			if err == nil && r.GitDir != r.Common {
				file.entries[i].extended &^= skipWorktree
			}
		})
		return nil
	})
	file.modified = soon()
	return file, err
}

// withIndex gives git a scratch index with the entries of file.
func withIndex(g git.Repo, file indexFile, do func(git.Repo) error) error {
	scratch, err := os.MkdirTemp("", "paddock-index-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	// To compare a file, Git LFS stores it. A caller that keeps it has named a place already.
	g = g.WithDefault("lfs.storage=" + filepath.Join(scratch, "lfs"))
	path := filepath.Join(scratch, "index")
	if err := writeIndex(path, file.encode(), file.modified); err != nil {
		return err
	}
	return do(g.WithIndex(path))
}

// soon is a time for an index file in which no entry counts as too recent.
func soon() unix.Timespec { return unix.NsecToTimespec(time.Now().Add(2 * time.Second).UnixNano()) }
