package tools

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/driver"
	"paddock/internal/driver/hostsystem"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

const (
	// hostDir holds what has no place at its own path in the box: on an image, that is the host's system.
	hostDir = "/.host"
	// firstDir and lastDir have links to programs, and stand at the two ends of the box's PATH.
	firstDir = hostDir + "/first"
	lastDir  = hostDir + "/last"
	// lentDir has links to the libraries that an image lacks.
	lentDir = hostDir + "/lent"

	// largestCopy is far above any program's settings.
	largestCopy = 1 << 20
)

// A View is what a box gets for its tools. All of it is read-only.
type View struct {
	// A mount's target may start with ~, for the box's home.
	Mounts []driver.Mount
	Links  []driver.Link
	Env    []string
	// Folders are those of the user's PATH that hold the tools.
	Folders []string
	// Notes say which optional tools were found, and left out.
	Notes []string
}

// A builder writes the copies that a view mounts. They lie in dir at their paths in the box.
type builder struct {
	*resolver
	dir  string
	view View
}

func (r *resolver) build(dir string) (View, error) {
	b := builder{resolver: r, dir: dir + "/files", view: View{Folders: slices.Sorted(maps.Keys(r.onPath)), Notes: r.notes}}
	for _, path := range slices.Sorted(maps.Keys(r.shown)) {
		if err := b.show(path); err != nil {
			return View{}, err
		}
	}
	for _, path := range slices.Sorted(maps.Keys(r.links)) {
		if err := b.link(path, r.links[path]); err != nil {
			return View{}, err
		}
	}
	for _, path := range slices.Sorted(maps.Keys(r.files)) {
		if err := b.write(path, r.files[path]); err != nil {
			return View{}, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.env)) {
		b.view.Env = append(b.view.Env, name+"="+r.env[name])
	}
	b.addToPath(firstDir, r.first, firstDir+":$PATH")
	b.addToPath(lastDir, r.last, "$PATH:"+lastDir)
	return b.view, nil
}

// inBox returns the path that a file of the host has in the box.
func (r *resolver) inBox(path string) string {
	if r.Image != nil && isSystems(path) && !state.Within(path, nixStore) {
		return hostDir + path
	}
	return path
}

func (b *builder) copyOf(path string) string { return filepath.Join(b.dir, path) }

// around says how the nearest folder above a path is shown, if any is.
func (b *builder) around(path string) manner {
	_, how := b.nearestShown(filepath.Dir(path))
	return how
}

func (b *builder) mountAt(path, source string) {
	b.view.Mounts = append(b.view.Mounts, driver.Mount{Source: source, Target: b.inBox(path), ReadOnly: true})
}

func (b *builder) show(path string) error {
	how, around := b.shown[path], b.around(path)
	if around == copied || around == mounted && how != framed {
		return nil
	}
	if how == mounted {
		b.mountAt(path, path)
		return b.makeMountPoint(path)
	}
	var err error
	if how == framed {
		err = hostsystem.MakeFolders(b.copyOf(path))
	} else {
		err = b.copy(path)
	}
	if around != framed && filetree.Exists(b.copyOf(path)) {
		b.mountAt(path, b.copyOf(path))
	}
	return err
}

func (b *builder) makeMountPoint(path string) error {
	if isFolder(path) {
		return hostsystem.MakeFolders(b.copyOf(path))
	}
	b.watch(path)
	return b.writeCopy(path, nil, 0o644)
}

// copy copies a file or folder without the credentials in it.
func (b *builder) copy(path string) error {
	b.watch(path)
	info, err := os.Lstat(path)
	name := filepath.Base(path)
	switch {
	case err != nil || isClosed(path, info):
	case info.IsDir() && !hostsystem.IsCredentialFolder(name):
		return b.copyFolder(path)
	case hostsystem.IsCredentialName(name) && name != "go.env":
	case info.Mode().Type() == fs.ModeSymlink:
		if target, err := os.Readlink(path); err == nil {
			return b.writeLink(path, target)
		}
	case info.Mode().IsRegular():
		content, err := filetree.ReadRegular(path, largestCopy)
		if shown, safe := hostsystem.WithoutCredentials(name, content); safe && err == nil {
			return b.writeCopy(path, shown, 0o644|info.Mode()&0o111)
		}
	}
	return nil
}

func (b *builder) copyFolder(dir string) error {
	if err := hostsystem.MakeFolders(b.copyOf(dir)); err != nil {
		return err
	}
	for _, path := range b.list(dir) {
		if err := b.copy(path); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) link(path, target string) error {
	switch b.around(path) {
	case framed:
		return b.writeLink(path, target)
	case 0:
		b.view.Links = append(b.view.Links, driver.Link{Path: b.inBox(path), Target: target})
	}
	return nil
}

// write gives the box a file that was made for it.
func (b *builder) write(path, text string) error {
	if !strings.HasPrefix(path, "/") || b.around(path) != framed {
		b.mountAt(path, b.copyOf(path))
	}
	if strings.HasPrefix(text, "#!") {
		return b.writeCopy(path, []byte(text), 0o755)
	}
	return b.writeCopy(path, []byte(text), 0o644)
}

func (b *builder) writeCopy(path string, content []byte, mode fs.FileMode) error {
	if err := hostsystem.MakeFolders(filepath.Dir(b.copyOf(path))); err != nil {
		return err
	}
	// A copied link may have that name, and must not be written through.
	if err := os.RemoveAll(b.copyOf(path)); err != nil {
		return err
	}
	return hostsystem.WriteFile(b.copyOf(path), content, mode)
}

func (b *builder) writeLink(path, target string) error {
	if err := hostsystem.MakeFolders(filepath.Dir(b.copyOf(path))); err != nil {
		return err
	}
	return os.Symlink(target, b.copyOf(path))
}

// addToPath puts links to programs in a folder, and that on the box's PATH.
func (b *builder) addToPath(dir string, programs map[string]string, searchPath string) {
	for _, name := range slices.Sorted(maps.Keys(programs)) {
		b.view.Links = append(b.view.Links, driver.Link{Path: dir + "/" + name, Target: b.inBox(programs[name])})
	}
	if len(programs) > 0 {
		b.view.Env = append(b.view.Env, "PATH="+searchPath)
	}
}
