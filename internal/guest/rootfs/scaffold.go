//go:build linux

package rootfs

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// A scaffold is a layer that init writes at boot.
type scaffold struct {
	dir string
	// made has the type of each path so far.
	made map[string]fs.FileMode
	// New files are the box's user's. giveToRoot says that root is someone else.
	giveToRoot bool
	archive    *os.File
}

// writeScaffold creates entries and their parents under dir. An entry whose
// place is taken by an earlier one is left out.
func (l *Layout) writeScaffold(archive *os.File, dir string, entries []Entry) error {
	s := scaffold{dir, map[string]fs.FileMode{}, l.RootIsOther, archive}
	for _, e := range append([]Entry{Folder("/", 0o755)}, entries...) {
		if err := s.add(e); err != nil {
			return fmt.Errorf("prepare %s in the box: %w", e.Path, err)
		}
	}
	return nil
}

func (s scaffold) add(e Entry) error {
	path := filepath.Clean("/" + string(e.Path))
	if _, taken := s.made[path]; taken {
		return nil
	}
	if parent := filepath.Dir(path); path != "/" {
		// Never through a link, which would lead to the host.
		if err := s.add(Folder(parent, 0o755)); err != nil || !s.made[parent].IsDir() {
			return err
		}
	}
	s.made[path] = e.Mode.Type()
	path = s.dir + path
	var err error
	switch {
	case e.Mode.IsDir():
		err = os.Mkdir(path, e.Mode)
	case e.Mode&fs.ModeSymlink != 0:
		err = os.Symlink(string(e.Content), path)
	default:
		err = s.writeFile(path, e)
	}
	if err == nil && s.giveToRoot && !e.UsersOwn {
		err = os.Lchown(path, 0, 0)
	}
	return err
}

// writeFile uses bare descriptors, as an os.File costs more system calls than a small file does.
func (s scaffold) writeFile(path string, e Entry) error {
	content := []byte(e.Content)
	file, err := unix.Open(path, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, uint32(e.Mode.Perm()))
	if err != nil {
		return err
	}
	defer unix.Close(file)
	for len(content) > 0 {
		written, err := unix.Write(file, content)
		if err != nil {
			return err
		}
		content = content[written:]
	}
	return e.Packed.sendTo(file, s.archive)
}
