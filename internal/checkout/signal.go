// Package checkout makes the source trees that boxes work in, and carries
// their Git work to the user's repository without trusting what a box wrote.
package checkout

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"paddock/internal/git"
)

// RepoRoot returns the nearest folder at or above dir that holds a .git entry.
func RepoRoot(dir string) (root string, ok bool) {
	for ; ; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir, true
		}
		if dir == filepath.Dir(dir) {
			return "", false
		}
	}
}

// Signal sums up the repository around dir: its branch, then + for staged, *
// for unstaged and % for untracked changes, and the distance to its upstream.
// Outside a repository it is empty.
func Signal(ctx context.Context, dir string) string {
	root, ok := RepoRoot(dir)
	if !ok {
		return ""
	}
	repo := git.Repo{Dir: root, Config: []string{"core.fsmonitor=false"}, Env: []string{"GIT_OPTIONAL_LOCKS=0"}}
	out, err := repo.Run(ctx, "status", "--porcelain=v2", "--branch", "--no-renames", "--ignore-submodules=dirty")
	if err != nil {
		return ""
	}
	var branch, staged, unstaged, untracked, distance string
	for line := range strings.Lines(out) {
		switch fields := strings.Fields(line); {
		case fields[0] == "?":
			untracked = "%"
		case fields[1] == "branch.head":
			branch = fields[2]
		case fields[1] == "branch.ab":
			if fields[2] != "+0" {
				distance += "⇡" + fields[2][1:]
			}
			if fields[3] != "-0" {
				distance += "⇣" + fields[3][1:]
			}
		case fields[0] != "#":
			if fields[1][0] != '.' {
				staged = "+"
			}
			if fields[1][1] != '.' {
				unstaged = "*"
			}
		}
	}
	return strings.TrimSpace(branch + " " + staged + unstaged + untracked + distance)
}
