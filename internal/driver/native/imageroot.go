//go:build linux

package native

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/driver"
	"paddock/internal/driver/hostsystem"
	"paddock/internal/guest"
	"paddock/internal/image/layer"
	"paddock/internal/sys/authority"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
	"paddock/internal/sys/wire"
)

// An imageParts is what a box's root is made of, before the recipe's mounts.
type imageParts struct {
	layers []string // lowest first
	// hostFolders are shown at the paths that they have on the host.
	hostFolders []string
}

func (p *bootConfig) imageOf(spec driver.Spec) imageParts {
	if !spec.Image.Host {
		return imageParts{layers: spec.Image.AllLayers()}
	}
	image := imageParts{wire.Strings(p.Layers), hostsystem.ProgramFolders()}
	for _, b := range p.Binds {
		if b.Source == b.Target && !driver.IsMounted(string(b.Target), spec.Mounts) {
			image.hostFolders = append(image.hostFolders, string(b.Target))
		}
	}
	return image
}

// An imageRoot shows an imageParts without mounting it. It is an authority.Root.
type imageRoot struct {
	imageParts
	view *layer.View
	// watch hears of the host's paths at which a change could alter an answer.
	watch func(path string)
}

func (r imageRoot) isHosts(path string) bool { return state.WithinAny(path, r.hostFolders) }

// watchPath watches a path that exists, or else its folder. Of the layers only
// the top one can change, when it is a staged image.
func (r imageRoot) watchPath(path string) {
	if !r.isHosts(path) {
		if len(r.layers) == 0 || len(r.hostFolders) > 0 {
			return
		}
		path = filepath.Join(r.layers[len(r.layers)-1], path)
	}
	for path != "/" {
		if info, err := os.Lstat(path); err == nil && info.Mode()&fs.ModeSymlink == 0 {
			r.watch(path)
			return
		}
		path = filepath.Dir(path)
	}
}

// node looks a path up in the layers, without following its last name.
func (r imageRoot) node(path string) (layer.Node, error) {
	r.watchPath(path)
	dir, found, err := r.view.Resolve(filepath.Dir(path))
	node := dir
	if err == nil && found && path != "/" {
		node, found, err = r.view.Child(&dir, filepath.Base(path))
	}
	if err == nil && !found {
		err = &fs.PathError{Op: "look up", Path: path, Err: fs.ErrNotExist}
	}
	return node, err
}

func (r imageRoot) Lstat(path string) (fs.FileInfo, error) {
	path = filepath.Clean(path)
	if r.isHosts(path) {
		r.watchPath(path)
		return os.Lstat(path)
	}
	node, err := r.node(path)
	return linkInfo{isLink: node.IsSymlink()}, err
}

// A linkInfo says only whether a file is a link, which is all that resolving a path asks.
type linkInfo struct {
	fs.FileInfo
	isLink bool
}

func (i linkInfo) Mode() fs.FileMode {
	if i.isLink {
		return fs.ModeSymlink
	}
	return 0
}

func (r imageRoot) Readlink(path string) (string, error) {
	path = filepath.Clean(path)
	if r.isHosts(path) {
		return os.Readlink(path)
	}
	node, err := r.node(path)
	if err != nil {
		return "", err
	}
	return node.Readlink()
}

func (r imageRoot) Read(path string) []byte {
	if r.isHosts(path) {
		if info, err := r.Lstat(path); err != nil || info.Mode()&0o004 == 0 {
			return nil // a box gets only what anyone may read
		}
		return authority.ReadStore(path)
	}
	node, err := r.node(path)
	if err != nil || !node.IsRegular() {
		return nil
	}
	file, err := node.Open()
	if err != nil {
		return nil
	}
	defer file.Close()
	content, _ := filetree.ReadOpen(file, authority.LargestStore)
	return content
}

func (r imageRoot) List(dir string) (names []string) {
	if r.isHosts(dir) {
		r.watchPath(dir)
		return guest.OwnRoot{}.List(dir)
	}
	if node, err := r.node(dir); dir == "" || err != nil || !node.IsDir() {
		return nil
	}
	// Each layer's names are only candidates: a higher layer may have deleted one.
	for _, layer := range r.layers {
		for _, name := range (guest.OwnRoot{}).List(filepath.Join(layer, dir)) {
			if _, err := r.node(filepath.Join(dir, name)); err == nil && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// isPlain reports whether a folder and those above it, as far as they exist, are
// root's and have the usual mode. A scaffold over them then changes nothing about them.
func (r imageRoot) isPlain(dir string) bool {
	if r.isHosts(dir) {
		return false
	}
	path := "/"
	for name := range strings.SplitSeq(dir, "/") {
		path = filepath.Join(path, name)
		node, err := r.node(path)
		if err != nil {
			return true
		}
		if path != "/" && (int(node.UID) != os.Geteuid() || node.Mode&0o7577 != 0o555) {
			return false
		}
	}
	return true
}
