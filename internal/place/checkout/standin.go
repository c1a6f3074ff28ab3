package checkout

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"paddock/internal/git"
	"paddock/internal/sys/filetree"
)

// A standIn is a scratch repository through which Git looks at the objects of
// others. It has none of their settings, so nothing that they name is run, and
// whatever Git writes goes away with it.
type standIn struct {
	git.Repo
	dir      string
	hashSize int
}

// newStandIn makes an empty one below a folder. The caller must close it.
func newStandIn(below string, hashSize int) (standIn, error) {
	if err := os.MkdirAll(below, 0o700); err != nil {
		return standIn{}, err
	}
	dir, err := os.MkdirTemp(below, "paddock-look-")
	if err != nil {
		return standIn{}, err
	}
	s := standIn{dir: dir, hashSize: hashSize}
	s.Repo = git.Own(dir).WithEnv("GIT_OPTIONAL_LOCKS=0",
		"GIT_AUTHOR_NAME=dabs", "GIT_AUTHOR_EMAIL=dabs@invalid", "GIT_COMMITTER_NAME=dabs", "GIT_COMMITTER_EMAIL=dabs@invalid")
	// Files have other owners in a box, which would make Git read them all again.
	config := "[core]\n\trepositoryformatversion = 1\n\tbare = true\n\tcheckstat = minimal\n"
	if hashSize == 32 {
		config += "[extensions]\n\tobjectformat = sha256\n"
	}
	err = errors.Join(
		os.Mkdir(filepath.Join(dir, "refs"), 0o700),
		s.add("config", config),
		s.add("HEAD", symbolic+heads+"none"),
		s.add("objects/info/alternates", ""),
	)
	if err != nil {
		s.close()
	}
	return s, err
}

func (s standIn) close() { _ = filetree.Remove(s.dir) }

// add appends lines to one of its files.
func (s standIn) add(name, text string) error {
	path := filepath.Join(s.dir, name)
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

// borrow shows it the objects of a Git directory that no box can write.
func (s standIn) borrow(gitDir string) error {
	if err := s.add("objects/info/alternates", filepath.Join(gitDir, "objects")); err != nil {
		return err
	}
	return s.cutOff(strings.Fields(readLine(filepath.Join(gitDir, "shallow"))))
}

// cutOff says at which commits a shallow history ends.
func (s standIn) cutOff(commits []string) error {
	if len(commits) == 0 {
		return nil
	}
	return s.add("shallow", strings.Join(commits, "\n"))
}

// link gives it the objects of a Git directory that a box can write. Only plain
// object and pack files are taken, so no alternate, link or pipe is followed.
func (s standIn) link(ctx context.Context, gitDir *filetree.Dir) error {
	return filetree.Walk(filepath.Join(s.dir, "objects"), func(to *filetree.Dir) error { return stageObjects(ctx, gitDir, to) })
}
