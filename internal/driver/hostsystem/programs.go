package hostsystem

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/driver"
	"paddock/internal/sys/state"
)

// optDir holds packages. A box sees only those that the user's PATH leads to,
// since a server's own applications and their data live there too.
const optDir = "/opt"

// programs says where to look for installed programs. Boxes with the same
// answer share a copy.
type programs struct {
	Folders []string // of PATH, free of links
	Private []string // folders under /opt that are the user's own, and no package
}

func programsOn(folders []driver.PathFolder, boxDir string) programs {
	var p programs
	for _, folder := range folders {
		// Nix's store never changes, and leads nowhere else.
		installed := InProgramFolders(folder.Real) && !state.Within(folder.Real, nixStore)
		if installed || PackageOf(folder.Real) != "" {
			p.Folders = appendNew(p.Folders, folder.Real)
		}
	}
	slices.Sort(p.Folders)
	for _, own := range []string{os.Getenv("HOME"), boxDir} {
		real, _ := state.RealPath(own)
		if dir := PackageOf(real); dir != "" {
			p.Private = appendNew(p.Private, dir)
		}
	}
	return p
}

// PackageOf returns the folder directly under /opt that holds a path, if any.
func PackageOf(path string) string {
	rest, inOpt := strings.CutPrefix(path, optDir+"/")
	if !inOpt {
		return ""
	}
	name, _, _ := strings.Cut(rest, "/")
	return optDir + "/" + name
}

// findInstallations returns the folders that programs were installed into, such
// as /usr/local or /opt/maven, and notes the packages among them.
func (c *copier) findInstallations(p programs) []string {
	installations := []string{"/usr", "/usr/local"}
	c.watch(optDir)
	for _, dir := range c.programFolders(p.Folders) {
		if pkg := PackageOf(dir); pkg != "" {
			if slices.Contains(p.Private, pkg) || !isPublic(c.watch(pkg)) {
				continue
			}
			c.Packages = appendNew(c.Packages, pkg)
			installations = appendNew(installations, pkg)
		} else if !state.Within(dir, "/usr") {
			continue
		}
		name := filepath.Base(dir)
		if (name == "bin" || name == "sbin") && filepath.Dir(dir) != optDir {
			installations = appendNew(installations, filepath.Dir(dir))
		} else if PackageOf(dir) != "" {
			installations = appendNew(installations, dir)
		}
	}
	slices.Sort(installations) // outer ones first
	return installations
}

// programFolders adds to the folders of PATH those that their links lead to.
func (c *copier) programFolders(onPath []string) []string {
	folders := slices.Clone(onPath)
	for _, dir := range onPath {
		c.watch(dir)
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if entry.Type() != fs.ModeSymlink {
				continue
			}
			program, err := filepath.EvalSymlinks(filepath.Join(dir, entry.Name()))
			if err == nil {
				folders = appendNew(folders, filepath.Dir(program))
			}
		}
	}
	return folders
}

// copyPackageLinks keeps other names for a package, as /opt/maven for /opt/apache-maven-3.9.
func (c *copier) copyPackageLinks() error {
	entries, _ := os.ReadDir(optDir)
	for _, entry := range entries {
		if entry.Type() != fs.ModeSymlink {
			continue
		}
		link := filepath.Join(optDir, entry.Name())
		real, err := filepath.EvalSymlinks(link)
		if err != nil || !state.WithinAny(real, c.Packages) {
			continue
		}
		if err := MakeFolders(c.layer() + optDir); err != nil {
			return err
		}
		if err := os.Symlink(real, c.layer()+link); err != nil {
			return err
		}
	}
	return nil
}

// coverCredentials looks where an installation keeps its settings: at its top,
// and in the folders for them there.
func (c *copier) coverCredentials(installation string) error {
	if state.WithinAny(installation, c.Replaced) || !c.watch(installation).IsDir() {
		return nil
	}
	entries, _ := os.ReadDir(installation)
	for _, entry := range entries {
		name := entry.Name()
		path := filepath.Join(installation, name)
		switch {
		case entry.Type().IsRegular():
			if c.isLooseCredential(path) {
				c.HiddenFiles = append(c.HiddenFiles, path)
			}
		case !entry.IsDir():
		case IsCredentialFolder(name) || !isPublic(c.watch(path)):
			c.Replaced = append(c.Replaced, path) // by an empty one
			if err := MakeFolders(c.replacement(path)); err != nil {
				return err
			}
		case slices.Contains([]string{"etc", "conf", "config"}, name):
			if err := c.replaceSettings(path); err != nil {
				return err
			}
		}
	}
	return nil
}

// coverBuiltInSettings looks at the settings that npm and pnpm keep among their
// own files. Those say where the installation is, so they go only for what they hold.
func (c *copier) coverBuiltInSettings(installation string) {
	for _, name := range []string{"lib/node_modules/npm/npmrc", "share/nodejs/npm/npmrc", "lib/node_modules/pnpm/dist/pnpmrc"} {
		path := filepath.Join(installation, name)
		if _, err := os.Stat(filepath.Dir(path)); err != nil {
			continue // to install it changes a folder of PATH, which is watched
		}
		c.watch(path)
		real, err := filepath.EvalSymlinks(path)
		if err != nil || state.WithinAny(real, c.Replaced) || c.watch(real).IsDir() {
			continue
		}
		content, readable := readSettings(real)
		shown, safe := WithoutCredentials(filepath.Base(real), content)
		if !readable || !safe || len(shown) != len(content) {
			c.HiddenFiles = appendNew(c.HiddenFiles, real)
		}
	}
}

// isLooseCredential judges a file that lies among programs, most of which are no settings.
func (c *copier) isLooseCredential(path string) bool {
	mode := c.watch(path)
	name := filepath.Base(path)
	switch {
	case !isPublic(mode):
		return true
	case !looksLikeSettings(name, mode):
		return false
	case IsCredentialName(name):
		return true
	}
	content, readable := readSettings(path)
	if !readable {
		return false
	}
	_, safe := WithoutCredentials(name, content)
	return !safe
}

// replaceSettings copies a folder of settings that lies among programs. The
// copy costs each boot a mount, so it is used only where that is of use.
func (c *copier) replaceSettings(dir string) error {
	before := c.withheld
	if err := c.copyFolder(dir, c.replacement(dir)); err != nil {
		return err
	}
	// Package managers may write a token to these two while a box runs.
	if c.withheld > before || dir == "/usr/etc" || dir == "/usr/local/etc" {
		c.Replaced = append(c.Replaced, dir)
		return nil
	}
	return os.RemoveAll(c.replacement(dir))
}
