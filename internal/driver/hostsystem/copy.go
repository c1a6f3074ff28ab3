//go:build linux

package hostsystem

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"paddock/internal/driver"
)

// largestFile is far above any program's settings; databases are left out by it.
const largestFile = 8 << 20

// A settingsCopy is a folder with what boxes may see of this machine's settings.
type settingsCopy struct {
	dir string
	// Packages are the folders under /opt to show.
	Packages []string
	// Replaced are folders among the programs that this copy has a version of.
	Replaced []string
	// HiddenFiles lie among the programs too, and are shown empty.
	HiddenFiles []string
}

func (s settingsCopy) layer() string                 { return s.dir + "/layer" }
func (s settingsCopy) emptyFile() string             { return s.dir + "/empty" }
func (s settingsCopy) replacement(dir string) string { return s.dir + "/replaced" + dir }

func (s settingsCopy) covers() []driver.Mount {
	var covers []driver.Mount
	for _, dir := range s.Replaced {
		covers = append(covers, driver.Mount{Source: s.replacement(dir), Target: dir, ReadOnly: true})
	}
	for _, file := range s.HiddenFiles {
		covers = append(covers, driver.Mount{Source: s.emptyFile(), Target: file, ReadOnly: true})
	}
	return covers
}

// A copier makes a settingsCopy, and remembers what that depends on.
type copier struct {
	settingsCopy
	originals
	withheld int // files and folders that were left out or changed
}

// makeCopy fills dir, which must be free of links.
func makeCopy(dir string, p programs) (*copier, error) {
	c := &copier{settingsCopy: settingsCopy{dir: dir}, originals: newOriginals()}
	if err := c.copyFolder("/etc", c.layer()+"/etc"); err != nil {
		return nil, err
	}
	if err := c.addStandIns(); err != nil {
		return nil, err
	}
	installations := c.findInstallations(p)
	for _, installation := range installations {
		if err := c.coverCredentials(installation); err != nil {
			return nil, err
		}
	}
	for _, installation := range installations {
		c.coverBuiltInSettings(installation)
	}
	if err := c.copyPackageLinks(); err != nil {
		return nil, err
	}
	return c, writeFile(c.emptyFile(), nil, 0o644)
}

// copyFolder copies what anyone on this machine may read, and holds no
// credential. Links stay links, so in a box they lead only to what it sees.
func (c *copier) copyFolder(from, to string) error {
	c.watch(from)
	if err := makeFolders(to); err != nil {
		return err
	}
	entries, _ := os.ReadDir(from) // what cannot be read is not shown
	for _, entry := range entries {
		name := entry.Name()
		original, copied := from+"/"+name, to+"/"+name
		var err error
		switch {
		case from == "/etc" && isMachinesOwn(name):
		case from == "/etc/containers" && !isAboutImages(name):
		case entry.IsDir() && !isCredentialFolder(name) && isPublic(c.watch(original)):
			err = c.copyFolder(original, copied)
		case entry.Type() == fs.ModeSymlink && (from == "/etc/alternatives" || !isCredentialName(name)):
			err = copyLink(original, copied)
		case entry.Type().IsRegular() && !isCredentialName(name):
			err = c.copyFile(original, copied)
		default:
			c.withheld++
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func copyLink(from, to string) error {
	target, err := os.Readlink(from)
	if err != nil {
		return nil // gone meanwhile, so the next boot copies again
	}
	return os.Symlink(target, to)
}

func (c *copier) copyFile(from, to string) error {
	mode := c.watch(from)
	content, readable := readSettings(from)
	shown, safe := withoutCredentials(filepath.Base(from), content)
	if !readable || !safe {
		c.withheld++
		return nil
	}
	if len(shown) != len(content) {
		c.withheld++
	}
	return writeFile(to, shown, 0o644|mode&0o111)
}

// isPublic reports whether anyone may read a file, or list and enter a folder.
// Root and the members of a group could read more, and a box is not to.
func isPublic(mode fs.FileMode) bool {
	if mode.IsDir() {
		return mode&0o005 == 0o005
	}
	return mode&0o004 != 0
}

// readSettings reads a regular file that is public and not too large.
func readSettings(path string) (content []byte, readable bool) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, false
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || !isPublic(info.Mode()) || info.Size() > largestFile {
		return nil, false
	}
	content = make([]byte, info.Size())
	_, err = io.ReadFull(file, content)
	return content, err == nil
}

// writeFile and makeFolders give modes that the umask has no say in, since every user of a box reads the copy.
func writeFile(path string, content []byte, mode fs.FileMode) error {
	if err := os.WriteFile(path, content, mode); err != nil {
		return err
	}
	return os.Chmod(path, mode)
}

func makeFolders(path string) error {
	err := os.Mkdir(path, 0o755)
	if errors.Is(err, fs.ErrNotExist) {
		if err := makeFolders(filepath.Dir(path)); err != nil {
			return err
		}
		err = os.Mkdir(path, 0o755)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return os.Chmod(path, 0o755)
}
