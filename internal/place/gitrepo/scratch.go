package gitrepo

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"paddock/internal/git"
	"paddock/internal/git/gitindex"
	"paddock/internal/sys/filetree"
)

// A Scratch is a temporary repository through which Git looks at the objects of
// others. It has none of their settings, so nothing that they name is run, and
// whatever Git writes goes away with it.
type Scratch struct {
	git.Repo
	HashSize int
}

// NewScratch makes one below a folder. It reads the objects of the given Git
// directories, which no box can write. The caller must close it.
func NewScratch(below string, hashSize int, gitDirs ...string) (Scratch, error) {
	if err := os.MkdirAll(below, 0o700); err != nil {
		return Scratch{}, err
	}
	dir, err := os.MkdirTemp(below, "paddock-look-")
	if err != nil {
		return Scratch{}, err
	}
	s := Scratch{HashSize: hashSize}
	s.Repo = git.Own(dir).WithEnv("GIT_OPTIONAL_LOCKS=0")
	// Files have other owners in a box, which would make Git read them all again.
	config := "[core]\n\trepositoryformatversion = 1\n\tbare = true\n\tcheckstat = minimal\n"
	if hashSize == 32 {
		config += "[extensions]\n\tobjectformat = sha256\n"
	}
	err = os.Mkdir(filepath.Join(dir, "refs"), 0o700)
	for name, text := range map[string]string{"config": config, "HEAD": git.Symbolic + git.Heads + "none", "objects/info/alternates": ""} {
		if err == nil {
			err = s.Add(name, text)
		}
	}
	for _, gitDir := range gitDirs {
		if err == nil {
			err = s.Borrow(gitDir)
		}
	}
	if err != nil {
		s.Close()
	}
	return s, err
}

// Close deletes it.
func (s Scratch) Close() { _ = filetree.Remove(s.Dir) }

// Add appends lines to one of its files.
func (s Scratch) Add(name, text string) error {
	path := filepath.Join(s.Dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	if text != "" {
		_, err = file.WriteString(strings.TrimSuffix(text, "\n") + "\n")
	}
	return errors.Join(err, file.Close())
}

// Borrow shows it the objects of a Git directory that no box can write.
func (s Scratch) Borrow(gitDir string) error {
	if err := s.Add("objects/info/alternates", filepath.Join(gitDir, "objects")); err != nil {
		return err
	}
	return s.CutOff(strings.Fields(filetree.ReadText(filepath.Join(gitDir, "shallow"))))
}

// CutOff says at which commits a shallow history ends.
func (s Scratch) CutOff(commits []string) error {
	if len(commits) == 0 {
		return nil
	}
	return s.Add("shallow", strings.Join(commits, "\n"))
}

// LinkObjects gives it the objects of a Git directory that a box can write. Only plain
// object and pack files are taken, so no alternate, link or pipe is followed.
func (s Scratch) LinkObjects(ctx context.Context, gitDir *filetree.Dir) error {
	return filetree.Walk(filepath.Join(s.Dir, "objects"), func(to *filetree.Dir) error { return LinkObjects(ctx, gitDir, to) })
}

// SymlinkObjects is LinkObjects for a listing, and leaves the files of gitDir, which
// was opened below root, untouched. A box can swap them meanwhile, as it can those
// of a working tree, so nothing that is read this way may be kept.
func (s Scratch) SymlinkObjects(root string, gitDir *filetree.Dir) error {
	return filetree.Walk(filepath.Join(s.Dir, "objects"), func(stage *filetree.Dir) error {
		return eachObjectFile(gitDir, stage, func(from *filetree.Dir, name string, to *filetree.Dir) error {
			if stat, _ := from.Stat(name); !filetree.IsRegular(&stat) {
				return nil
			}
			return to.Symlink(filepath.Join(root, from.Path, name), name)
		})
	})
}

// Child makes a second scratch repository with the same objects. The caller must close it.
func (s Scratch) Child() (Scratch, error) { return NewScratch(s.Dir, s.HashSize, s.Dir) }

// CopyIndex takes the index of a Git directory, with the files that a split one needs.
func (s Scratch) CopyIndex(gitDir *filetree.Dir) error {
	entries, err := gitDir.Read()
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.Name != "index" && !strings.HasPrefix(entry.Name, "sharedindex.") {
			continue
		}
		data, stat, err := gitDir.ReadFile(entry.Name, LargestFile)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		if err := gitindex.Write(filepath.Join(s.Dir, entry.Name), data, stat.Mtim); err != nil {
			return err
		}
	}
	return nil
}

// LinkObjects links the plain object and pack files of a Git directory into stage.
func LinkObjects(ctx context.Context, gitDir, stage *filetree.Dir) error {
	return eachObjectFile(gitDir, stage, func(from *filetree.Dir, name string, to *filetree.Dir) error {
		if from.Link(name, to) != nil {
			_ = filetree.Copier{}.Entry(ctx, from, name, to, name)
		}
		// Checked here, where the box cannot swap it.
		if stat, _ := to.Stat(name); filetree.IsRegular(&stat) {
			return nil
		}
		return to.Remove(name)
	})
}

// An objectVisitor gets an object or pack file, and the folder of the stage where it belongs.
type objectVisitor func(from *filetree.Dir, name string, to *filetree.Dir) error

func eachObjectFile(gitDir, stage *filetree.Dir, visit objectVisitor) error {
	return gitDir.Each([]string{"objects"}, func(objects *filetree.Dir) error {
		entries, err := objects.Read()
		if err != nil {
			return err
		}
		var folders []string
		for _, entry := range entries {
			if entry.IsDir && (entry.Name == "pack" || (len(entry.Name) == 2 && git.IsHex(entry.Name))) {
				folders = append(folders, entry.Name)
			}
		}
		return objects.Each(folders, func(from *filetree.Dir) error { return eachObjectFileIn(from, stage, visit) })
	})
}

func eachObjectFileIn(from, stage *filetree.Dir, visit objectVisitor) error {
	to, err := stage.MakeSub(from.Name())
	if err != nil {
		return err
	}
	defer to.Close()
	entries, err := from.Read()
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if kind := filepath.Ext(entry.Name); entry.IsDir || (kind != ".pack" && kind != ".idx" && !git.IsHex(entry.Name)) {
			continue
		}
		if err := visit(from, entry.Name, to); err != nil {
			return err
		}
	}
	return nil
}

// Scratch returns a scratch repository with the repository's objects. The caller must close it.
func (r Repo) Scratch() (Scratch, error) {
	gitDirs := []string{r.Common}
	if r.Settings.Scratch != "" {
		gitDirs = append(gitDirs, r.Settings.Scratch)
	}
	return NewScratch(os.TempDir(), r.Settings.HashSize(), gitDirs...)
}
