package tools

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/driver/hostsystem"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

const (
	nixStore = "/nix/store"
	modules  = "/node_modules/"
)

// The entries at the top of an installation, by what they hold.
const (
	programEntries  = "bin sbin lib lib32 lib64 libexec include share boot jmods jre condabin compiler_compat x86_64-conda-linux-gnu aarch64-conda-linux-gnu"
	goEntries       = "pkg src api misc"
	dotnetEntries   = "host sdk shared packs templates sdk-manifests"
	homebrewEntries = "Cellar opt"
	settingsEntries = "etc conf config ssl pyvenv.cfg release VERSION go.env"
	// What a manager keeps there for itself has downloads, other projects' environments, and URLs with logins.
	stateEntries = "envs pkgs var data log logs cache tmp"
)

func isListed(name, list string) bool { return slices.Contains(strings.Fields(list), name) }

// has watches an entry of a folder, and reports whether it exists.
func (r *resolver) has(dir, name string) bool {
	path := dir + "/" + name
	if isFolder(path) {
		return true // its stamp would change with what it holds
	}
	r.watch(path)
	return filetree.Exists(path)
}

// mount shows a file or folder as it is, unless the box has it.
func (r *resolver) mount(path string) {
	if !r.isInBox(path) {
		r.shown[path] = mounted
	}
}

// addInstallationOf shows a program, and the files that were installed with it.
func (r *resolver) addInstallationOf(program string) error {
	dir := filepath.Dir(program)
	prefix := dir
	if isListed(filepath.Base(dir), "bin sbin libexec condabin") {
		prefix = filepath.Dir(dir)
	}
	cellarsPrefix, inCellar := homebrewOf(program)
	switch {
	case r.isInBox(program):
	case state.Within(program, nixStore):
		r.mount(nixStore)
	case inCellar:
		r.addHomebrew(cellarsPrefix)
	case strings.Contains(program, modules):
		r.addNodePackage(program)
	case r.isInstallation(prefix):
		r.addPrefix(prefix)
	case r.optPackageOf(program) != "":
		r.addPackage(r.optPackageOf(program))
	case isSystems(program) && (r.has("/usr/lib", filepath.Base(program)) || r.has("/usr/share", filepath.Base(program))):
		return fmt.Errorf("%s is a part of this machine's system, and cannot be taken out of it: install it in the image, or use the image shell", program)
	}
	r.mount(program)
	return nil
}

// isShared knows the folders that hold a user's or the machine's things of all kinds.
func (r *resolver) isShared(dir string) bool {
	home := r.Search.home
	for _, inner := range []string{home + "/.local/share", home + "/.config", r.dataHome()} {
		if state.Within(inner, dir) {
			return true
		}
	}
	if holdsSystem(dir) || slices.ContainsFunc(r.Search.foreign, func(inner string) bool { return state.Within(inner, dir) }) {
		return true
	}
	// At the top, as /tmp and /srv are, only an environment says clearly what it is.
	return filepath.Dir(dir) == "/" && !r.has(dir, "conda-meta") && !r.has(dir, "pyvenv.cfg")
}

// isInstallation tells a program's own folder from one in which it merely lies.
func (r *resolver) isInstallation(dir string) bool {
	if r.isShared(dir) {
		return false
	}
	signs := []string{"lib", "lib64", "libexec", "pyvenv.cfg", "conda-meta", "pkg/tool", "host/fxr"}
	return slices.ContainsFunc(signs, func(sign string) bool { return r.has(dir, sign) })
}

// optPackageOf returns the folder directly under /opt that holds a program, if that is a package.
func (r *resolver) optPackageOf(program string) string {
	dir := hostsystem.PackageOf(program)
	if dir == "" || dir == program || r.isShared(dir) || r.isInUsersHome(program) {
		return ""
	}
	return dir
}

// addPrefix shows the parts of a folder that are known to be an installation's. The
// user may keep anything else there.
func (r *resolver) addPrefix(dir string) {
	known := programEntries
	if r.has(dir, "pkg/tool") {
		known += " " + goEntries
	}
	if r.has(dir, "host/fxr") {
		known += " " + dotnetEntries
	}
	if r.optPackageOf(dir+"/bin") == dir {
		r.addPackage(dir)
		return
	}
	r.addParts(dir, func(name string) bool { return isListed(name, known) })
}

// addPackage shows a folder that an installer made, whatever its layout, but for its state and credentials.
func (r *resolver) addPackage(dir string) {
	r.addParts(dir, func(name string) bool { return name[0] != '.' && !isListed(name, stateEntries) })
}

// addParts frames an installation, and shows its settings and the wanted entries.
func (r *resolver) addParts(dir string, wanted func(name string) bool) {
	if r.isInBox(dir) || r.isShared(dir) {
		return
	}
	r.shown[dir] = framed
	for _, path := range r.list(dir) {
		switch name := filepath.Base(path); {
		case name == "conda-meta":
			r.shown[path] = framed // its presence marks an environment, and its records have channels' tokens
		case isListed(name, settingsEntries):
			r.addEntry(path, copied)
		case wanted(name):
			r.addEntry(path, mounted)
		}
	}
	r.coverBuiltInSettings(dir + "/lib/node_modules")
	r.coverActivation(dir)
	// A Python that was built here may load libraries from outside the system, as Homebrew's.
	loaded, _ := filepath.Glob(dir + "/lib/python3*/lib-dynload/_ssl.*")
	for _, library := range loaded {
		_ = r.addLibraries(library, nil) // most of Python works without them
	}
}

// addEntry shows one entry of a framed folder.
func (r *resolver) addEntry(path string, how manner) {
	info, err := os.Lstat(path)
	name := filepath.Base(path)
	switch {
	case err != nil || isClosed(path, info):
	case info.Mode().Type() == fs.ModeSymlink:
		// In the box it leads only to what is shown there.
		r.links[path], _ = os.Readlink(path)
	case info.IsDir() && hostsystem.IsCredentialFolder(name):
	case info.IsDir():
		r.shown[path] = how
	case !info.Mode().IsRegular():
	case how == mounted && (info.Mode()&0o111 != 0 || info.Size() > largestCopy) && !hostsystem.IsCredentialName(name):
		r.shown[path] = mounted
	default:
		r.shown[path] = copied
	}
}

// isClosed reports whether a file was closed to other users on purpose: the folder around it is open to them.
func isClosed(path string, info fs.FileInfo) bool {
	around, err := os.Stat(filepath.Dir(path))
	return err != nil || around.Mode()&0o004 != 0 && info.Mode()&0o004 == 0
}

// addNodePackage shows the package of a program. A global one holds its own dependencies;
// in any other node_modules they lie beside it.
func (r *resolver) addNodePackage(program string) {
	above, rest, _ := strings.Cut(program, modules)
	dir := above + "/node_modules"
	parts := strings.Split(rest, "/")
	nameParts := 1
	if strings.HasPrefix(rest, "@") {
		nameParts = 2
	}
	switch {
	case strings.Contains(above, "/.pnpm/"):
		store, _, _ := strings.Cut(above, "/.pnpm/")
		r.mount(store + "/.pnpm")
	case filepath.Base(above) == "lib" && len(parts) > nameParts:
		r.mount(filepath.Join(dir, filepath.Join(parts[:nameParts]...)))
	default:
		r.mount(dir)
	}
	r.coverBuiltInSettings(dir)
}

// coverBuiltInSettings looks at the settings that npm and pnpm keep among their own files,
// and frames the folder of one that holds a credential.
func (r *resolver) coverBuiltInSettings(nodeModules string) {
	for _, name := range []string{"npm/npmrc", "pnpm/dist/pnpmrc"} {
		path := filepath.Join(nodeModules, name)
		dir := filepath.Dir(path)
		if !filetree.IsRealDir(dir) || !r.isInBox(dir) || !r.has(nodeModules, name) {
			continue
		}
		content, _ := filetree.ReadRegular(path, largestCopy)
		if shown, safe := hostsystem.WithoutCredentials(name, content); safe && len(shown) == len(content) {
			continue
		}
		r.shown[dir] = framed
		for _, entry := range r.list(dir) {
			r.addEntry(entry, mounted)
		}
	}
}

// addUserPackages shows what `pip install --user` put beside a script in ~/.local/bin.
// The box's Python is pointed at it, and keeps a place of its own to install into.
func (r *resolver) addUserPackages(script string) {
	local := r.Search.home + "/.local"
	if filepath.Dir(script) != local+"/bin" {
		return
	}
	for _, version := range r.list(local + "/lib") {
		packages := version + "/site-packages"
		if strings.HasPrefix(filepath.Base(version), "python") && filetree.IsRealDir(version) && filetree.IsRealDir(packages) {
			r.mount(packages)
			r.files["~"+strings.TrimPrefix(packages, r.Search.home)+"/host.pth"] = packages + "\n"
		}
	}
}

// addPipxShared shows the packages, such as pip, that pipx keeps once for all its environments.
func (r *resolver) addPipxShared(venv string) {
	if !r.has(venv, "pipx_metadata.json") {
		return
	}
	for _, version := range r.list(venv + "/lib") {
		text, _ := r.readSettings(version + "/site-packages/pipx_shared.pth")
		written := strings.TrimSpace(text)
		if !filepath.IsAbs(written) {
			continue
		}
		if shared, err := r.follow(written); err == nil && filepath.Base(shared) == "site-packages" {
			r.mount(shared)
		}
	}
}

// homebrewOf returns the prefix of the Homebrew that installed a file.
func homebrewOf(path string) (prefix string, inCellar bool) {
	prefix, _, inCellar = strings.Cut(path, "/Cellar/")
	return prefix, inCellar
}

// addHomebrew shows all formulae, since they find each other through the prefix.
func (r *resolver) addHomebrew(prefix string) {
	r.addParts(prefix, func(name string) bool { return isListed(name, programEntries+" "+homebrewEntries) })
}
