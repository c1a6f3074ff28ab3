package checkout

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/git"
	"paddock/internal/sys/filetree"
)

// A snapshot is a worktree's files at one moment.
type snapshot struct {
	// tree holds the files as they are. staged is tree without the submodules
	// that the box added, which are kept out of the user's index on purpose.
	tree, staged string
	// uncommitted are the paths that were read from the files.
	uncommitted []string
	conflicted  []string
	// nested are repositories of their own, whose files are left out.
	nested     []string
	unreadable []string
}

// A snapshotter stages everything in a scratch index. It does without git add,
// which would run git status in each nested repository.
type snapshotter struct {
	snapshot
	repo repo
	git  git.Repo
	// tip is the commit that the files stand on.
	tip string
	// boxIndex is what the worktree's boxes have staged.
	boxIndex index
}

func (w *Worktree) takeSnapshot(ctx context.Context, own repo, tip string) (snapshot, error) {
	s := &snapshotter{repo: own, tip: tip, boxIndex: w.boxIndex(own.settings.hashSize())}
	err := own.withExactIndex(ctx, func(g git.Repo) error {
		s.git = own.insistOnFilters(g)
		return s.run(ctx)
	})
	return s.snapshot, err
}

// boxIndex is empty if no box has run, or if its index cannot be read.
func (w *Worktree) boxIndex(hashSize int) (staged index) {
	_ = filetree.Walk(filepath.Join(w.privateDir(), boxGitName), func(box *filetree.Dir) error {
		data, _, err := box.ReadFile("index", largestFile)
		if err != nil {
			return err
		}
		if parsed, err := parseIndex(data, hashSize); err == nil {
			staged = parsed
		}
		return nil
	})
	return staged
}

func (s *snapshotter) run(ctx context.Context) (err error) {
	if err := s.addChanged(ctx); err != nil {
		return err
	}
	added, err := s.addedSubmodules(ctx)
	if err != nil {
		return err
	}
	if err := s.addUntracked(ctx, added); err != nil {
		return err
	}
	if s.staged, err = s.git.Run(ctx, "write-tree"); err != nil || len(added) == 0 {
		s.tree = s.staged
		return err
	}
	var entries strings.Builder
	for path, commit := range added {
		fmt.Fprintf(&entries, "%o %s\t%s\x00", git.Submodule, commit, path)
	}
	if _, err := s.git.Output(ctx, strings.NewReader(entries.String()), "update-index", "-z", "--index-info"); err != nil {
		return err
	}
	s.tree, err = s.git.Run(ctx, "write-tree")
	return err
}

// list runs a command that lists files. Git only warns of those that it cannot read.
func (s *snapshotter) list(ctx context.Context, args ...string) ([]string, error) {
	var stdout, stderr bytes.Buffer
	cmd := s.git.WithEnv("LC_ALL=C").Command(ctx, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("git %s: %s: %w", args[0], strings.TrimSpace(stderr.String()), err)
	}
	for line := range strings.Lines(stderr.String()) {
		if about, denied := strings.CutSuffix(line, ": Permission denied\n"); denied {
			about = strings.TrimPrefix(about, "warning: could not open directory ")
			about = strings.TrimPrefix(about, "warning: unable to access ")
			s.unreadable = append(s.unreadable, strings.Trim(about, "'"))
		}
	}
	return fields(stdout.Bytes()), nil
}

func (s *snapshotter) update(ctx context.Context, paths []string, options ...string) error {
	if len(paths) == 0 {
		return nil
	}
	s.uncommitted = append(s.uncommitted, paths...)
	args := slices.Concat([]string{"update-index"}, options, []string{"-z", "--stdin"})
	_, err := s.git.Output(ctx, strings.NewReader(joinFields(paths)), args...)
	return err
}

// addChanged stages the tracked files that were edited or deleted.
func (s *snapshotter) addChanged(ctx context.Context) error {
	unmerged, err := s.list(ctx, "ls-files", "-z", "--unmerged")
	if err != nil {
		return err
	}
	for _, line := range unmerged {
		_, path, _ := strings.Cut(line, "\t")
		s.conflicted = slices.Compact(append(s.conflicted, path))
	}
	changed, err := s.list(ctx, "diff-files", "-z", "--name-only", "--ignore-submodules=dirty")
	if err != nil {
		return err
	}
	if changed, err = s.repo.withoutStoredForms(ctx, changed); err != nil {
		return err
	}
	// Removals go first, as a folder may have become a file or a link.
	var gone, present []string
	for _, path := range changed {
		folder := filepath.Dir(filepath.Join(s.repo.Tree, path))
		if resolved, _ := filepath.EvalSymlinks(folder); resolved != folder {
			gone = append(gone, path)
		} else {
			present = append(present, path)
		}
	}
	if err := s.update(ctx, gone, "--force-remove"); err != nil {
		return err
	}
	return s.update(ctx, present, "--remove")
}

// addedSubmodules returns the commits, by path, of the submodules that the box
// has committed or staged, and whose folders are still there.
func (s *snapshotter) addedSubmodules(ctx context.Context) (map[string]string, error) {
	added := map[string]string{}
	missing, err := s.git.Fields(ctx, nil, "diff-index", "--cached", "-z", "--diff-filter=D", "--ignore-submodules=none", s.tip)
	for entry := range slices.Chunk(missing, 2) {
		if words := strings.Fields(entry[0]); words[0] == fmt.Sprintf(":%o", git.Submodule) {
			added[entry[1]] = words[2]
		}
	}
	if err != nil {
		return nil, err
	}
	known, err := s.repo.index(ctx)
	submodules := known.gitlinks()
	for _, e := range s.boxIndex.entries {
		if path := string(e.path); e.mode() == gitlinkMode && filepath.IsLocal(path) && !slices.Contains(submodules, path) {
			added[path] = e.id()
		}
	}
	for path := range added {
		if !isRepository(filepath.Join(s.repo.Tree, path)) {
			delete(added, path)
		}
	}
	return added, err
}

// isRepository reports whether a folder has a .git, or had one that was disarmed.
func isRepository(dir string) bool {
	return isRealDir(dir) && (exists(filepath.Join(dir, ".git")) || exists(filepath.Join(dir, ".git"+asideSuffix)))
}

func (s *snapshotter) addUntracked(ctx context.Context, submodules map[string]string) error {
	untracked, err := s.list(ctx, "ls-files", "-z", "--others", "--exclude-standard")
	if err != nil {
		return err
	}
	// Git lists a nested repository as a folder, unless its .git is disarmed or leads nowhere.
	repositories := map[string]bool{}
	var repositoryAround func(path string) string
	repositoryAround = func(path string) string {
		folder := filepath.Dir(path)
		if folder == "." {
			return ""
		}
		if outer := repositoryAround(folder); outer != "" {
			return outer
		}
		if _, known := repositories[folder]; !known {
			repositories[folder] = isRepository(filepath.Join(s.repo.Tree, folder)) && !s.tracks(ctx, folder)
		}
		if repositories[folder] {
			return folder
		}
		return ""
	}
	var files []string
	for _, path := range untracked {
		switch nested := repositoryAround(path); {
		case nested == "" && !strings.HasSuffix(path, "/") && !strings.Contains("/"+path, "/.git"+asideSuffix):
			files = append(files, path)
		case nested != "" && submodules[nested] == "":
			s.nested = slices.Compact(append(s.nested, nested+"/"))
		}
	}
	return s.update(ctx, files, "--add", "--replace", "--remove")
}

// tracks reports whether the index has files in a folder, which Git then takes
// for an ordinary one even if it holds a .git.
func (s *snapshotter) tracks(ctx context.Context, folder string) bool {
	listed, _ := s.git.Run(ctx, "ls-files", "--", ":(literal)"+folder+"/")
	return listed != ""
}

// writingTo returns the repository with a scratch folder for all new objects,
// so that looking at work leaves nothing in the user's own.
func (r repo) writingTo(scratch string) (repo, error) {
	info := filepath.Join(scratch, "objects", "info")
	if err := os.MkdirAll(info, 0o700); err != nil {
		return r, err
	}
	r.settings.scratch = scratch
	return r, os.WriteFile(filepath.Join(info, "alternates"), []byte(filepath.Join(r.Common, "objects")+"\n"), 0o600)
}
