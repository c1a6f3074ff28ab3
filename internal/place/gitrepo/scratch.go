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
	if err = s.initialize(gitDirs); err != nil {
		s.Close()
	}
	return s, err
}

func (s Scratch) initialize(gitDirs []string) error {
	// Files have other owners in a box, which would make Git read them all again.
	config := "[core]\n\trepositoryformatversion = 1\n\tbare = true\n\tcheckstat = minimal\n"
	if s.HashSize == 32 {
		config += "[extensions]\n\tobjectformat = sha256\n"
	}
	for _, folder := range []string{"refs", "objects"} {
		if err := os.Mkdir(filepath.Join(s.Dir, folder), 0o700); err != nil {
			return err
		}
	}
	for _, gitDir := range gitDirs {
		if err := s.Borrow(gitDir); err != nil {
			return err
		}
	}
	if err := s.Add("config", config); err != nil {
		return err
	}
	return s.Add("HEAD", git.Symbolic+git.Heads+"none")
}

func (s Scratch) Close() { _ = filetree.Remove(s.Dir) }

// Add appends lines, if there are any, to one of its files.
func (s Scratch) Add(name, text string) error {
	if text == "" {
		return nil
	}
	path := filepath.Join(s.Dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	earlier, _ := os.ReadFile(path)
	return os.WriteFile(path, append(earlier, strings.TrimSuffix(text, "\n")+"\n"...), 0o600)
}

// Borrow shows it the objects of a Git directory that no box can write.
func (s Scratch) Borrow(gitDir string) error {
	if err := s.Add("objects/info/alternates", filepath.Join(gitDir, "objects")); err != nil {
		return err
	}
	return s.Add("shallow", filetree.ReadText(filepath.Join(gitDir, "shallow")))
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

// LinkObjects puts the objects of a Git directory that a box can write in the object
// folder stage. Only plain object and pack files are taken, so no alternate, link or
// pipe is followed.
func LinkObjects(ctx context.Context, gitDir *filetree.Dir, stage string) error {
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

// SymlinkObjects is LinkObjects for a listing, and leaves the files of gitDir, which
// was opened below root, untouched. A box can swap them meanwhile, as it can those
// of a working tree, so nothing that is read this way may be kept.
func SymlinkObjects(root string, gitDir *filetree.Dir, stage string) error {
	return eachObjectFile(gitDir, stage, func(from *filetree.Dir, name string, to *filetree.Dir) error {
		if stat, _ := from.Stat(name); !filetree.IsRegular(&stat) {
			return nil
		}
		return to.Symlink(filepath.Join(root, from.Path, name), name)
	})
}

// eachObjectFile visits each object or pack file, with the folder of the stage where it belongs.
func eachObjectFile(gitDir *filetree.Dir, stage string, visit func(from *filetree.Dir, name string, to *filetree.Dir) error) error {
	return filetree.Walk(stage, func(staged *filetree.Dir) error {
		return gitDir.Each([]string{"objects"}, func(objects *filetree.Dir) error {
			return objects.Descend(func(from *filetree.Dir, entry filetree.Entry) (bool, error) {
				if from == objects {
					return entry.IsDir && (entry.Name == "pack" || (len(entry.Name) == 2 && git.IsHex(entry.Name))), nil
				}
				if kind := filepath.Ext(entry.Name); entry.IsDir || (kind != ".pack" && kind != ".idx" && !git.IsHex(entry.Name)) {
					return false, nil
				}
				return false, staged.MakeAt(from.Name()+"/"+entry.Name, func(to *filetree.Dir, name string) error { return visit(from, name, to) })
			})
		})
	})
}

// Scratch returns a scratch repository with the repository's objects. The caller must close it.
func (r Repo) Scratch() (Scratch, error) {
	gitDirs := []string{r.Common}
	if r.Settings.Scratch != "" {
		gitDirs = append(gitDirs, r.Settings.Scratch)
	}
	return NewScratch(os.TempDir(), r.Settings.HashSize(), gitDirs...)
}
