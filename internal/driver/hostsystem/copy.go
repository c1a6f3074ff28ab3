package hostsystem

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/filetree"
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

// A copier makes a settingsCopy, and remembers what that depends on.
type copier struct {
	settingsCopy
	inputs   *filestamp.Inputs
	withheld int // files and folders that were left out or changed
}

// watch adds a path to the inputs, before it is read, and returns its mode: 0 if it is missing.
func (c *copier) watch(path string) fs.FileMode {
	stat := c.inputs.AddFile(path)
	mode := fs.FileMode(stat.Mode).Perm()
	if filetree.IsDir(&stat) {
		mode |= fs.ModeDir
	}
	return mode
}

// makeCopy fills dir, which must be free of links.
func makeCopy(dir string, p programs) (*copier, error) {
	c := &copier{settingsCopy: settingsCopy{dir: dir}, inputs: filestamp.Begin()}
	if err := c.copyFolder("/etc", c.layer()+"/etc"); err != nil {
		return nil, err
	}
	if err := c.addGenericFiles(); err != nil {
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
	return c, WriteFile(c.emptyFile(), nil, 0o644)
}

// copyFolder copies what anyone on this machine may read, and holds no
// credential. Links stay links, so in a box they lead only to what it sees.
func (c *copier) copyFolder(from, to string) error {
	c.watch(from)
	if err := MakeFolders(to); err != nil {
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
		case entry.IsDir() && !IsCredentialFolder(name) && isPublic(c.watch(original)):
			err = c.copyFolder(original, copied)
		case entry.Type() == fs.ModeSymlink && (from == "/etc/alternatives" || !IsCredentialName(name)):
			err = copyLink(original, copied)
		case entry.Type().IsRegular() && !IsCredentialName(name):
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
	shown, safe := WithoutCredentials(filepath.Base(from), content)
	if !readable || !safe {
		c.withheld++
		return nil
	}
	if len(shown) != len(content) {
		c.withheld++
	}
	return WriteFile(to, shown, 0o644|mode&0o111)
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
	if info, err := file.Stat(); err != nil || !isPublic(info.Mode()) {
		return nil, false
	}
	content, err = filetree.ReadOpen(file, largestFile)
	return content, err == nil
}

// WriteFile gives a mode that the umask has no say in, as MakeFolders does, since every user of a box reads the copy.
func WriteFile(path string, content []byte, mode fs.FileMode) error {
	if err := os.WriteFile(path, content, mode); err != nil {
		return err
	}
	return os.Chmod(path, mode)
}

// MakeFolders makes a folder and those above it.
func MakeFolders(path string) error {
	err := os.Mkdir(path, 0o755)
	if errors.Is(err, fs.ErrNotExist) {
		if err := MakeFolders(filepath.Dir(path)); err != nil {
			return err
		}
		err = os.Mkdir(path, 0o755)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return os.Chmod(path, 0o755)
}

// rootMaySwitch is all of a box's PAM: its accounts have no passwords, so root
// may become anyone, and nobody else anything.
const rootMaySwitch = `auth sufficient pam_rootok.so
auth required pam_deny.so
account required pam_permit.so
session required pam_permit.so
`

// addGenericFiles writes what programs expect of any machine, in place of this
// machine's own. In the copy, they cost a boot nothing.
func (c *copier) addGenericFiles() error {
	var machineID [16]byte
	_, _ = rand.Read(machineID[:]) // it never fails
	files := map[string]string{
		"/etc/machine-id":  hex.EncodeToString(machineID[:]) + "\n",
		"/etc/pam.d/other": "auth required pam_deny.so\n",
	}
	for _, service := range []string{"su", "su-l", "runuser", "runuser-l"} {
		files["/etc/pam.d/"+service] = rootMaySwitch
	}
	for _, dir := range []string{"/etc/pam.d", "/run/lock", "/var"} {
		if err := MakeFolders(c.layer() + dir); err != nil {
			return err
		}
	}
	for path, content := range files {
		if err := WriteFile(c.layer()+path, []byte(content), 0o644); err != nil {
			return err
		}
	}
	if err := os.Symlink("/run/lock", c.layer()+"/var/lock"); err != nil {
		return err
	}
	return os.Chmod(c.layer()+"/run/lock", fs.ModeSticky|0o777)
}
