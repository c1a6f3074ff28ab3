// Package nexttree writes the files of a large repository's next worktree ahead of
// time, so that a cut only has to rename them.
//
// A prepared tree comes from Git and a warm state alone, and no box sees it before
// [Take] hands it out, once. It is a cache: whenever it might differ from a fresh
// checkout, it is passed over and later replaced.
//
// Each repository has one folder. Whoever changes that holds its lock, and a cut
// never waits for the lock. The record is written last and deleted first, so a
// folder that a killed process left has none.
package nexttree

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"paddock/internal/git"
	"paddock/internal/place/gitrepo"
	"paddock/internal/place/warmtree"
	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/portable"
	"paddock/internal/sys/state"
	"paddock/internal/sys/version"
)

// The parts of a repository's folder.
const (
	recordName = "ready" // a record, then the stamps of the tree's folders
	treeName   = "tree"
	indexName  = "index"
	// filteredName lists the files that have a filter of the user's. They are written
	// again at the cut, since a filter may ask for a password, or give another result by then.
	filteredName = "filtered"
	// busyName is locked by the background process. Deleting it makes that process end.
	busyName = "busy"
)

// A record says what a prepared tree is a checkout of.
type record struct {
	Version state.Version `json:"version"`
	Commit  string        `json:"commit"`
	Key     string        `json:"key"`
}

// A Cut is the files that a worktree is to start with.
type Cut struct {
	Store  gitrepo.Store
	Repo   gitrepo.Repo
	Commit string
	Warm   *warmtree.Files // nil for a cold start
}

func allFolders(store gitrepo.Store) string { return filepath.Join(store.Dir, "next") }

func (c Cut) folder() string {
	return filepath.Join(allFolders(c.Store), state.ShortHash(c.Repo.Common))
}

func (c Cut) path(name string) string { return filepath.Join(c.folder(), name) }

// key stands for all that decides the bytes of the tree, besides the commit. The
// modes are judged by the folder that the tree is to replace; see givesSameModes.
func (c Cut) key(ctx context.Context) (string, error) {
	gitVersion, err := git.Plain("/").Run(ctx, "version")
	if err != nil {
		return "", err
	}
	program, err := exec.LookPath("git")
	if err != nil {
		return "", err
	}
	var stat unix.Stat_t
	_ = unix.Stat(program, &stat)
	stamp := filestamp.Of(&stat).Bytes()
	prefix := filepath.Dir(filepath.Dir(state.RealPathOrSame(program)))
	rules := warmtree.RulesOf(c.Repo)
	parts := []string{
		// Nobody waits for the files to reach the disk, so they count only until the machine restarts.
		portable.BootID(),
		version.Number, c.Repo.Common, gitVersion, string(stamp[:]), rules.Ignoring, rules.Converting,
		filetree.ReadText("/etc/gitattributes"),
		filetree.ReadText(filepath.Join(prefix, "etc", "gitattributes")),
		filetree.ReadText(gitrepo.ExpandHome(c.Repo.Settings.Get("core.attributesfile"))),
	}
	if c.Warm != nil {
		parts = append(parts, c.Warm.ID)
	}
	for _, v := range c.Repo.Settings.Values {
		// Any section that is not known to leave files alone counts.
		section, _, _ := strings.Cut(v.Key, ".")
		if git.Applies(v) && !git.OneOf(section, "user author committer gpg branch remote merge diff") {
			parts = append(parts, v.Key, v.Value)
		}
	}
	return state.ShortHash(git.JoinFields(parts)), nil
}

// load returns the record of a tree that fits the cut's settings and warm state, and to
// which no file was added or lost, as to a program that clears out every node_modules.
func (c Cut) load(ctx context.Context) (ready record, fits bool) {
	return filestamp.Load(c.path(recordName), c.path(treeName), func(ready record) bool {
		key, err := c.key(ctx)
		return err == nil && ready.Key == key
	})
}

// givesSameModes reports whether two new folders were made alike, and so would their
// files be: under the same umask, group and default access list, on one filesystem.
func givesSameModes(first, second string) bool {
	var a, b unix.Stat_t
	if unix.Lstat(first, &a) != nil || unix.Lstat(second, &b) != nil {
		return false
	}
	return a.Dev == b.Dev && a.Mode == b.Mode && a.Uid == b.Uid && a.Gid == b.Gid &&
		slices.Equal(defaultAccessList(first), defaultAccessList(second))
}

func defaultAccessList(folder string) []byte {
	list := make([]byte, 4096)
	size, _ := unix.Getxattr(folder, "system.posix_acl_default", list)
	return list[:max(size, 0)]
}

// discard empties a folder whose lock the caller holds, but for the background process's file.
func discard(folder string) error {
	if err := os.Remove(filepath.Join(folder, recordName)); err != nil && !filetree.Absent(err) {
		return err
	}
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		if err == nil && entry.Name() != busyName {
			err = filetree.Remove(filepath.Join(folder, entry.Name()))
		}
	}
	return err
}
