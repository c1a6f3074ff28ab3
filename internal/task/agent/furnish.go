package agent

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"paddock/internal/box/node"
	"paddock/internal/box/plan"
	"paddock/internal/driver"
	"paddock/internal/sys/state"
)

// A furnisher gives one box its agent's files.
type furnisher struct {
	*agent
	plan.Site
	// kept holds the agent's folders. An earlier box may have left anything in
	// them, so the host goes there only through this root.
	kept *os.Root
	// copies is the folder for this box's read-only files, laid out as in a home.
	copies string
	// usersHome is the home on this machine.
	usersHome string
}

// furnish is the plan's Additions.Furnish.
func (a *agent) furnish(site plan.Site) error {
	f := &furnisher{agent: a, Site: site, copies: filepath.Join(state.RealPathOrSame(site.Box.Path(node.Tmp)), "agent")}
	if err := f.run(); err != nil {
		return fmt.Errorf("cannot set up %s for its box: %w", a.name, err)
	}
	return nil
}

func (f *furnisher) run() (err error) {
	if f.usersHome, err = os.UserHomeDir(); err != nil {
		return err
	}
	kept := state.RealPathOrSame(f.keptOn(f.Place))
	for _, folder := range []string{kept, f.copies} {
		if err := os.MkdirAll(folder, state.DirMode); err != nil {
			return err
		}
	}
	if f.kept, err = os.OpenRoot(kept); err != nil {
		return err
	}
	defer f.kept.Close()

	if err := f.addFolders(); err != nil {
		return err
	}
	// A box that crashed here may have renewed the login.
	if f.Login != nil {
		if err := f.loan().End(); err != nil {
			return err
		}
	}
	if err := f.seedSettings(); err != nil {
		return err
	}
	if err := f.addCopies(); err != nil {
		return err
	}
	if !f.usesLogin {
		return nil
	}
	return f.addLogin()
}

func (f *furnisher) addFolders() error {
	for _, folder := range f.Folders {
		if err := f.makeFolder(belowHome(folder.Path)); err != nil {
			return err
		}
		source := filepath.Join(f.kept.Name(), belowHome(folder.Path))
		f.Spec.Mounts = append(f.Spec.Mounts, driver.Mount{Source: source, Target: f.inBox(folder.Path), Internal: true})
		f.Spec.UsersFolders = true
		if folder.Variable != "" {
			f.Spec.Env = append(f.Spec.Env, folder.Variable+"="+f.inBox(folder.Path))
		}
	}
	return nil
}

// inBox returns where a path of the recipe lies in the box.
func (f *furnisher) inBox(written string) string { return path.Join(f.Home, belowHome(written)) }

// onHost returns where the user has a path of the recipe.
func (f *furnisher) onHost(written string) string {
	for _, folder := range f.Folders {
		if moved := os.Getenv(folder.Variable); filepath.IsAbs(moved) && state.Within(path.Clean(written), folder.Path) {
			return filepath.Join(moved, strings.TrimPrefix(written, folder.Path))
		}
	}
	if rest, found := strings.CutPrefix(written, "~/.config/"); found && filepath.IsAbs(os.Getenv("XDG_CONFIG_HOME")) {
		return filepath.Join(os.Getenv("XDG_CONFIG_HOME"), rest)
	}
	return filepath.Join(f.usersHome, belowHome(written))
}

// mountCopy shows a file or folder of ours at a path of the recipe, read-only.
func (f *furnisher) mountCopy(source, written string) error {
	f.Spec.Mounts = append(f.Spec.Mounts, driver.Mount{Source: source, Target: f.inBox(written), ReadOnly: true})
	if _, isKept := f.FolderOf(written); !isKept {
		return nil
	}
	// The mount point is made here, as a container engine would leave one that is root's.
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	name := belowHome(written)
	if info.IsDir() {
		return f.makeFolder(name)
	}
	if err := f.makeFolder(path.Dir(name)); err != nil {
		return err
	}
	if existing, err := f.kept.Lstat(name); err == nil && existing.Mode().IsRegular() {
		return nil
	}
	return f.writeKept(name, nil)
}

// makeFolder makes a kept folder and those above it, in place of anything else that has their names.
func (f *furnisher) makeFolder(name string) error {
	if name == "." {
		return nil
	}
	if err := f.makeFolder(path.Dir(name)); err != nil {
		return err
	}
	if existing, err := f.kept.Lstat(name); err == nil && existing.IsDir() {
		return nil
	}
	if err := f.kept.RemoveAll(name); err != nil {
		return err
	}
	return f.kept.MkdirAll(name, state.DirMode)
}

// writeKept replaces a kept file at once. It need not outlast a power cut, since each boot writes it.
func (f *furnisher) writeKept(name string, content []byte) error {
	// No box sees the top of the kept folder.
	draft := ".draft-" + f.Box.Instance
	if err := f.kept.WriteFile(draft, content, 0o600); err != nil {
		return err
	}
	if existing, err := f.kept.Lstat(name); err == nil && existing.IsDir() {
		if err := f.kept.RemoveAll(name); err != nil {
			return err
		}
	}
	return f.kept.Rename(draft, name)
}
