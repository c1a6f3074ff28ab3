package checkout

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"paddock/internal/git"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/portable"
	"paddock/internal/sys/userns"
)

// Bare is a repository that no box can write, such as one of dim's Git host.
type Bare struct{ Dir string }

// Git runs git there without the user's settings, so that no filter applies.
func (b Bare) Git() git.Repo { return git.Own(b.Dir) }

// Export makes dir hold a commit or tree. The file index remembers what it
// holds, so that the next Export writes only what has changed.
func (b Bare) Export(ctx context.Context, treeish, dir, index string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	_, err := checkOut(ctx, b.Git().WithTree(dir).WithIndex(index), treeish)
	return err
}

// A Mirror is a folder that follows a commit of a Bare, and that no box writes.
// The caller keeps others from using it meanwhile.
type Mirror struct {
	Bare
	Tree string
}

func (m Mirror) indexPath() string { return m.Tree + ".index" }

// Follow writes only the files that differ from the commit's.
func (m Mirror) Follow(ctx context.Context, commit string) error {
	afresh := func() error {
		if err := errors.Join(os.RemoveAll(m.indexPath()), os.RemoveAll(m.indexPath()+".lock"), filetree.Remove(m.Tree)); err != nil {
			return err
		}
		return m.Export(ctx, commit, m.Tree, m.indexPath())
	}
	// Taken away first, so that a Follow which is cut short leaves no files unaccounted for.
	mark := m.Tree + ".commit"
	// Nobody waits for the files to reach the disk, so they count only until the machine restarts.
	thisBoot := " " + strings.TrimSpace(portable.BootID())
	before, sameBoot := strings.CutSuffix(readLine(mark), thisBoot)
	_ = os.Remove(mark)
	var err error
	// Files that stay were written under the old attributes.
	if !sameBoot || (before != commit && m.changesAttributes(ctx, before, commit)) || m.Export(ctx, commit, m.Tree, m.indexPath()) != nil {
		err = afresh()
	}
	if err != nil {
		return err
	}
	return os.WriteFile(mark, []byte(commit+thisBoot), 0o600)
}

func (m Mirror) changesAttributes(ctx context.Context, from, to string) bool {
	changed, err := m.Git().Run(ctx, "diff-tree", "-r", "--name-only", from, to, "--", ":(glob)**/.gitattributes")
	return err != nil || changed != ""
}

// A Clone describes a checkout that shares nothing with its source.
type Clone struct {
	URL    string // of its origin
	Branch string // in full
	// Refs are the source's, as they were before the clone began.
	Refs map[string]string
	// Owner is who the invoking user will be where the checkout is used.
	Owner userns.Owner
}

// CloneTo makes the checkout in the new folder dir, which nothing else may
// write until it returns. The mirror has followed the branch. Files and objects
// are copied, which is quicker than unpacking and packing them.
func (m Mirror) CloneTo(ctx context.Context, dir string, c Clone) error {
	gitDir, commit := filepath.Join(dir, ".git"), c.Refs[c.Branch]
	for _, sub := range []string{"refs/heads", "refs/tags", "refs/remotes/origin", "hooks", "info"} {
		if err := os.MkdirAll(filepath.Join(gitDir, sub), 0o755); err != nil {
			return err
		}
	}
	copied := make(chan error, 1)
	go func() {
		copied <- errors.Join(m.copyObjects(ctx, filepath.Join(gitDir, "objects")), c.describe(gitDir))
	}()
	err := m.copyFiles(ctx, dir, len(commit)/2, c.Owner)
	return errors.Join(err, <-copied)
}

// copyObjects starts again if the source was repacked meanwhile.
func (b Bare) copyObjects(ctx context.Context, to string) error {
	from := filepath.Join(b.Dir, "objects")
	copier := filetree.Copier{Skip: func(path string) bool {
		folder, name, nested := strings.Cut(path, "/")
		if folder == "pack" {
			return nested && (!strings.HasPrefix(name, "pack-") || !slices.Contains([]string{".pack", ".idx", ".rev"}, filepath.Ext(name)))
		}
		return len(folder) != 2 || strings.HasPrefix(name, "tmp_")
	}}
	packs := func() []string {
		names, _ := fs.Glob(os.DirFS(from), "pack/pack-*.idx")
		return names
	}
	const attempts = 10
	for range attempts {
		before := packs()
		err := copier.Tree(ctx, from, to)
		if slices.Equal(before, packs()) && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := filetree.Remove(to); err != nil {
			return err
		}
	}
	return fmt.Errorf("%s kept changing while it was copied: try again", b.Dir)
}

// describe writes the settings and refs that git clone would.
func (c Clone) describe(gitDir string) error {
	branch, commit := strings.TrimPrefix(c.Branch, "refs/heads/"), c.Refs[c.Branch]
	quoted := func(text string) string { return `"` + strings.ReplaceAll(text, `"`, `\"`) + `"` }
	packed := commit + " refs/remotes/origin/" + branch + "\n"
	var tags strings.Builder
	for _, ref := range slices.Sorted(maps.Keys(c.Refs)) {
		if strings.HasPrefix(ref, "refs/tags/") {
			fmt.Fprintln(&tags, c.Refs[ref], ref)
		}
	}
	var failures error
	for name, content := range map[string]string{
		"HEAD":                     "ref: " + c.Branch + "\n",
		"refs/remotes/origin/HEAD": "ref: refs/remotes/origin/" + branch + "\n",
		"packed-refs":              commit + " " + c.Branch + "\n" + packed + tags.String(),
		"config": "[core]\n\trepositoryformatversion = 0\n\tfilemode = true\n\tbare = false\n\tlogallrefupdates = true\n" +
			"[remote \"origin\"]\n\turl = " + c.URL + "\n\tfetch = +refs/heads/*:refs/remotes/origin/*\n" +
			"[branch " + quoted(branch) + "]\n\tremote = origin\n\tmerge = " + quoted(c.Branch) + "\n",
	} {
		failures = errors.Join(failures, os.WriteFile(filepath.Join(gitDir, name), []byte(content), 0o644))
	}
	return failures
}

// copyFiles also writes an index that describes the copies as their owner will
// see them, so that the first git status need not read them.
func (m Mirror) copyFiles(ctx context.Context, dir string, hashSize int, owner userns.Owner) error {
	const deviceAt, ownerAt, groupAt = 16, 28, 32
	file, err := readIndex(m.indexPath(), hashSize)
	if err != nil {
		return err
	}
	copier := filetree.Copier{Copied: func(path string, original, duplicate *unix.Stat_t) {
		i, found := slices.BinarySearchFunc(file.entries, []byte(path), func(e indexEntry, path []byte) int { return bytes.Compare(e.path, path) })
		if !found {
			return
		} else if !file.entries[i].matches(original) {
			file.entries[i].forgetStat()
			return
		}
		file.entries[i].setChanged(duplicate.Ctim)
		for _, field := range [][2]uint32{{deviceAt, uint32(duplicate.Dev)}, {inodeAt, uint32(duplicate.Ino)}, {ownerAt, uint32(owner.UID)}, {groupAt, uint32(owner.GID)}} {
			binary.BigEndian.PutUint32(file.entries[i].fixed[field[0]:], field[1])
		}
	}}
	if err := copier.Tree(ctx, m.Tree, dir); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, ".git", "index"), file.encode(), 0o644)
}

// Tracked lists the paths below a folder that a checkout's index has. It runs
// no Git and follows no link, so a box may be writing the checkout.
func Tracked(tree *filetree.Dir, folder string, hashSize int) (paths []string, err error) {
	data, _, err := tree.ReadFile(".git/index", largestFile)
	if err != nil {
		return nil, err
	}
	parsed, err := parseIndex(data, hashSize)
	for _, entry := range parsed.entries {
		if len(entry.path) > len(folder) && entry.path[len(folder)] == '/' && string(entry.path[:len(folder)]) == folder {
			paths = append(paths, string(entry.path))
		}
	}
	return paths, err
}
