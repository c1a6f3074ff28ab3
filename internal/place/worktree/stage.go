package worktree

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/git"
	"paddock/internal/git/gitindex"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filetree"
)

// stagedFiles are a worktree's files at one moment.
type stagedFiles struct {
	// tree holds the files as they are. staged is tree without the submodules
	// that the box added, which are kept out of the user's index on purpose.
	tree, staged string
	// Uncommitted are the paths that were read from the files.
	Uncommitted []string
	Conflicted  []string
	// nested are repositories of their own, whose files are left out.
	nested     []string
	unreadable []string
}

// A stager stages everything in a scratch index. It does without git add,
// which would run git status in each nested repository.
type stager struct {
	stagedFiles
	repo gitrepo.Repo
	git  git.Repo
	// tip is the commit that the files stand on.
	tip string
	// boxIndex is what the worktree's boxes have staged.
	boxIndex gitindex.Index
}

func (s *stager) run(ctx context.Context) (err error) {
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
	s.staged, err = s.git.WriteTree(ctx)
	s.tree = s.staged
	if err != nil || len(added) == 0 {
		return err
	}
	if err := s.git.SetEntries(ctx, added); err != nil {
		return err
	}
	s.tree, err = s.git.WriteTree(ctx)
	return err
}

// list runs a command that lists files. Git only warns of those that it cannot read.
func (s *stager) list(ctx context.Context, args ...string) ([]string, error) {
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
	return git.SplitFields(stdout.Bytes()), nil
}

func (s *stager) update(ctx context.Context, paths []string, options ...string) error {
	s.Uncommitted = append(s.Uncommitted, paths...)
	return s.git.UpdateIndex(ctx, paths, options...)
}

// addChanged stages the tracked files that were edited or deleted.
func (s *stager) addChanged(ctx context.Context) error {
	unmerged, err := s.list(ctx, "ls-files", "-z", "--unmerged")
	if err != nil {
		return err
	}
	for _, line := range unmerged {
		_, path, _ := strings.Cut(line, "\t")
		s.Conflicted = slices.Compact(append(s.Conflicted, path))
	}
	changed, err := s.list(ctx, "diff-files", "-z", "--name-only", "--ignore-submodules=dirty")
	if err != nil {
		return err
	}
	if changed, err = s.repo.WithoutStoredForms(ctx, changed); err != nil {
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
func (s *stager) addedSubmodules(ctx context.Context) (map[string]git.Entry, error) {
	differences, err := s.git.Staged(ctx, s.tip)
	if err != nil {
		return nil, err
	}
	added := map[string]git.Entry{}
	for _, d := range differences {
		if d.Old.Mode == git.Submodule && d.New.Mode == git.Absent && !slices.Contains(s.Conflicted, d.Path) {
			added[d.Path] = d.Old
		}
	}
	known, err := s.repo.Index(ctx)
	submodules := known.Submodules()
	for _, e := range s.boxIndex.Entries {
		if path := string(e.Path); e.Mode() == git.Submodule && filepath.IsLocal(path) && !slices.Contains(submodules, path) {
			added[path] = e.TreeEntry()
		}
	}
	for path := range added {
		if !IsRepository(filepath.Join(s.repo.Tree, path)) {
			delete(added, path)
		}
	}
	return added, err
}

// IsRepository reports whether a folder has a .git, or had one that was disarmed.
func IsRepository(dir string) bool {
	return filetree.IsRealDir(dir) && (filetree.Exists(filepath.Join(dir, ".git")) || filetree.Exists(filepath.Join(dir, ".git"+gitrepo.AsideSuffix)))
}

func (s *stager) addUntracked(ctx context.Context, submodules map[string]git.Entry) error {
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
			repositories[folder] = IsRepository(filepath.Join(s.repo.Tree, folder)) && !s.tracks(ctx, folder)
		}
		if repositories[folder] {
			return folder
		}
		return ""
	}
	var files []string
	for _, path := range untracked {
		switch nested := repositoryAround(path); {
		case nested == "" && !strings.HasSuffix(path, "/") && !strings.Contains("/"+path, "/.git"+gitrepo.AsideSuffix):
			files = append(files, path)
		case nested != "" && submodules[nested].ID == "":
			s.nested = slices.Compact(append(s.nested, nested+"/"))
		}
	}
	return s.update(ctx, files, "--add", "--replace", "--remove")
}

// tracks reports whether the index has files in a folder, which Git then takes
// for an ordinary one even if it holds a .git.
func (s *stager) tracks(ctx context.Context, folder string) bool {
	listed, _ := s.git.Run(ctx, "ls-files", "--", ":(literal)"+folder+"/")
	return listed != ""
}
