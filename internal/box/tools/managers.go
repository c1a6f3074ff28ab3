package tools

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// Managers that only change PATH, as nvm, fnm, conda and SDKMAN do, need nothing here.

// choosesVersion knows the variables that tell a manager which version to use.
func choosesVersion(name string) bool {
	manager, _, _ := strings.Cut(name, "_")
	if isListed(manager, "PYENV RBENV NODENV GOENV JENV ASDF MISE") && strings.HasSuffix(name, "_VERSION") {
		return true
	}
	return name == "RUSTUP_TOOLCHAIN" || name == "GOTOOLCHAIN"
}

// folder returns the folder that a variable names, or else the usual one.
func folder(variable, usual string) string {
	if value := os.Getenv(variable); filepath.IsAbs(value) {
		return filepath.Clean(value)
	}
	return usual
}

func (r *resolver) dataHome() string { return folder("XDG_DATA_HOME", r.Search.home+"/.local/share") }

// addManagerOf adds the version manager that a program on PATH is a shim of, if any.
func (r *resolver) addManagerOf(program string) error {
	dir := filepath.Dir(program)
	root := filepath.Dir(dir)
	switch {
	case isSameFile(program, dir+"/rustup"), filepath.Base(state.RealPathOrSame(program)) == "rustup":
		return r.addRustup(dir)
	case filepath.Base(dir) != "shims" || r.isShared(root) || !r.isNew("manager", root):
	case r.has(root, "versions"):
		r.addPyenv(root)
	case r.has(root, "installs"):
		r.addAsdfOrMise(root, program)
	}
	return nil
}

func isSameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

// addManagersOwn frames a manager's folder, and shows its code and shims.
func (r *resolver) addManagersOwn(root, entries string) {
	r.addParts(root, func(name string) bool { return isListed(name, entries) })
	for _, variable := range Variables() {
		name, value, _ := strings.Cut(variable, "=")
		if choosesVersion(name) && !strings.Contains(value, "/") {
			r.env[name] = value
		}
	}
}

// addVersions shows each installation in a folder. A link there is another name for one.
func (r *resolver) addVersions(dir string) {
	for _, path := range r.list(dir) {
		real, err := r.follow(path)
		switch {
		case err != nil || filepath.Base(path)[0] == '.' && isFolder(real):
		case real == path && isFolder(real):
			r.addPackage(real)
			r.replaceCaches(real)
		case real == path:
			r.addEntry(path, copied) // the manager's note on them
		case r.isInstallation(real) && !state.Within(filepath.Dir(real), dir) || r.has(real, "pyvenv.cfg"):
			r.addPrefix(real)
		}
	}
}

// replaceCaches serves the plugins of asdf that keep GOPATH or CARGO_HOME inside an installation.
// The user's downloads there may be private, and a build must be able to add its own.
func (r *resolver) replaceCaches(dir string) {
	var caches []string
	switch {
	case r.shown[dir] != framed:
	case r.has(dir, "go/pkg/tool"):
		goPath := dir + "/packages"
		delete(r.links, goPath)
		r.shown[goPath] = framed
		if r.has(goPath, "bin") && filetree.IsRealDir(goPath) {
			r.addEntry(goPath+"/bin", mounted)
		}
		caches = []string{goPath + "/pkg"}
	case r.has(dir, "bin/rustup"):
		r.addRustupScratch(dir)
		caches = []string{dir + "/registry", dir + "/git"}
	}
	for _, cache := range caches {
		delete(r.shown, cache)
		r.links[cache] = "/var/tmp" // the box's own; neither program would make a link's missing target
	}
}

// addPyenv also serves rbenv, nodenv and the others that share its layout.
func (r *resolver) addPyenv(root string) {
	manager := strings.TrimPrefix(filepath.Base(root), ".")
	r.addManagersOwn(root, "bin libexec shims plugins completions version pyenv.d "+manager+".d")
	r.addVersions(root + "/versions")
	r.addPin(".python-version")
	r.addPin(".ruby-version")
	r.addPin(".node-version")
}

func (r *resolver) addAsdfOrMise(root, shim string) {
	r.addManagersOwn(root, "bin lib shims plugins migrations asdf.sh version.txt defaults")
	for _, tool := range r.list(root + "/installs") {
		if filetree.IsRealDir(tool) {
			r.addVersions(tool)
		} else {
			r.addEntry(tool, copied)
		}
	}
	r.addPin(".tool-versions")
	r.addHomeFile(".tool-versions")
	if filepath.Base(state.RealPathOrSame(shim)) != "mise" {
		r.env["ASDF_DATA_DIR"] = root
		if text, found := r.readSettings(folder("ASDF_CONFIG_FILE", r.Search.home+"/.asdfrc")); found {
			r.addText("~/.asdfrc", text)
		}
		return
	}
	r.env["MISE_DATA_DIR"] = root
	// What the project's settings run, they run in the box.
	r.env["MISE_TRUSTED_CONFIG_PATHS"] = r.Workdir
	settings := folder("MISE_CONFIG_DIR", folder("XDG_CONFIG_HOME", r.Search.home+"/.config")+"/mise")
	if text, found := r.readSettings(folder("MISE_GLOBAL_CONFIG_FILE", settings+"/config.toml")); found {
		r.files["~/.config/mise/config.toml"] = miseVersions(text)
	}
}

// addRustup shows the toolchains, and settings that choose among them as on the host.
// Cargo's home stays the box's own, so it has a cache there and no credentials.
func (r *resolver) addRustup(proxies string) error {
	if !r.isNew("rustup", proxies) {
		return nil
	}
	// Cargo finds its subcommands there.
	if proxies == state.RealPathOrSame(folder("CARGO_HOME", r.Search.home+"/.cargo")+"/bin") {
		r.mount(proxies)
	}
	for _, name := range []string{"rustup", "rustc", "rustdoc"} {
		if isProgram(filepath.Join(proxies, name)) {
			if err := r.addFile(filepath.Join(proxies, name)); err != nil {
				return err
			}
		}
	}
	root, err := r.locate(folder("RUSTUP_HOME", r.Search.home+"/.rustup"))
	if filetree.Absent(err) {
		return nil
	} else if err != nil {
		return err
	}
	r.addManagersOwn(root, "toolchains")
	r.addRustupScratch(root)
	r.env["RUSTUP_HOME"] = root
	if text, found := r.readSettings(root + "/settings.toml"); found {
		r.files[root+"/settings.toml"] = r.withProjectsOverride(text)
	}
	return nil
}

// addRustupScratch adds the folders without which rustup stops, even where it has no use for them.
func (r *resolver) addRustupScratch(root string) {
	for _, name := range []string{"downloads", "tmp", "update-hashes"} {
		r.shown[root+"/"+name] = framed
	}
}

// withProjectsOverride moves a `rustup override` of the project to its path in the box. Those of other folders go.
func (r *resolver) withProjectsOverride(settings string) string {
	var kept strings.Builder
	for line := range strings.Lines(settings) {
		if rest, isProjects := strings.CutPrefix(line, strconv.Quote(r.Search.Project)); isProjects {
			kept.WriteString(strconv.Quote(r.Workdir) + rest)
		} else if !strings.HasPrefix(line, `"/`) {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

// addCompanions adds what a program looks for by itself.
func (r *resolver) addCompanions(name string) error {
	switch name {
	case "mvn", "gradle":
		return r.addIfThere("java")
	case "cargo":
		return r.addIfThere("rustc")
	case "java":
		return r.addJavaHome()
	case "go":
		r.addGoExtras()
	case "uv", "uvx":
		r.addUvPythons()
	}
	return nil
}

// addJavaHome shows the Java that Maven and Gradle prefer to the one on PATH.
func (r *resolver) addJavaHome() error {
	written := folder("JAVA_HOME", "")
	if written == "" || !isProgram(written+"/bin/java") || r.Image != nil {
		return nil
	}
	home, err := r.locate(written)
	if err != nil {
		return err
	}
	r.env["JAVA_HOME"] = home
	return r.addFile(home + "/bin/java")
}

// addGoExtras shows what `go install` has built, and the other toolchains that Go has fetched.
// Go looks on PATH for the one that a go.mod asks for, before it would fetch that again.
func (r *resolver) addGoExtras() {
	home := r.Search.home
	firstPath, _, _ := strings.Cut(os.Getenv("GOPATH"), ":")
	goPath := cmp.Or(firstPath, home+"/go")
	installed := state.RealPathOrSame(folder("GOBIN", goPath+"/bin"))
	for _, onPath := range r.Search.Folders {
		// GOBIN may name a folder that has the user's own scripts too.
		if onPath == installed && !r.isShared(filepath.Dir(installed)) {
			r.mount(installed)
			r.onPath[installed] = true
		}
	}
	if choice := os.Getenv("GOTOOLCHAIN"); choice != "" {
		r.env["GOTOOLCHAIN"] = choice
	}
	// The names are toolchain@v0.0.1-go1.N.linux-amd64 in the module cache, and go1.N in ~/sdk.
	for _, dir := range []string{folder("GOMODCACHE", goPath+"/pkg/mod") + "/golang.org", home + "/sdk"} {
		for _, path := range r.list(dir) {
			name := strings.TrimPrefix(filepath.Base(path), "toolchain@v0.0.1-")
			name = strings.TrimSuffix(name, ".linux-"+runtime.GOARCH)
			root, err := r.locate(path)
			if err != nil || !strings.HasPrefix(name, "go1") || !isProgram(root+"/bin/go") || r.admit(root+"/bin/go") != nil {
				continue
			}
			r.mount(root)
			r.first[name] = root + "/bin/go"
		}
	}
}

// addUvPythons shows the Pythons that uv has installed, of which a .python-version picks one.
func (r *resolver) addUvPythons() {
	dir, err := r.locate(folder("UV_PYTHON_INSTALL_DIR", r.dataHome()+"/uv/python"))
	if err != nil || r.isShared(dir) {
		return
	}
	r.shown[dir] = framed
	r.addVersions(dir)
	r.addPin(".python-version")
	r.env["UV_PYTHON_INSTALL_DIR"] = dir
}
