package tools

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/driver/hostsystem"
	"paddock/internal/image/layer"
	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// A manner is how a path of the host is shown.
type manner int

const (
	// mounted shows the host's own file or folder.
	mounted manner = iota + 1
	// copied shows a copy of a file or folder, without the credentials in it.
	copied
	// framed shows a folder that holds only what else is shown in it. So whatever the host
	// puts there later stays out, where a cover over one file would fall off.
	framed
)

// findings are what the tools so far need. Their paths are the host's, and free of links.
type findings struct {
	shown map[string]manner
	links map[string]string // by their own path
	// files are made for the box, by their path there, which may start with ~.
	files map[string]string
	env   map[string]string
	// first and last are programs by name, for before and after the folders of the box's PATH.
	first, last map[string]string
	// onPath has the folders of the user's PATH in which something was found.
	onPath map[string]bool
	// done has the steps that were taken already.
	done map[step]bool
}

type step struct{ what, path string }

func (f findings) clone() findings {
	return findings{
		maps.Clone(f.shown), maps.Clone(f.links), maps.Clone(f.files), maps.Clone(f.env),
		maps.Clone(f.first), maps.Clone(f.last), maps.Clone(f.onPath), maps.Clone(f.done),
	}
}

// A resolver collects findings, and remembers what they depend on.
type resolver struct {
	Request
	findings
	notes  []string
	inputs *filestamp.Inputs
	image  *layer.View // nil unless the Image can be seen
	// isForHost says that the findings are only checked, and no box gets them.
	isForHost bool
}

func newResolver(request Request, inputs *filestamp.Inputs) *resolver {
	r := &resolver{Request: request, inputs: inputs, findings: findings{
		map[string]manner{}, map[string]string{}, map[string]string{}, map[string]string{},
		map[string]string{}, map[string]string{}, map[string]bool{}, map[step]bool{},
	}}
	if r.Image != nil && len(r.Image.Layers) > 0 {
		// If the layers cannot be opened, the boot says so.
		r.image, _ = layer.Open(r.Image.Layers...)
	}
	return r
}

func (r *resolver) close() {
	if r.image != nil {
		r.image.Close()
	}
}

// isNew reports whether a step has yet to be taken, and counts it as taken.
func (r *resolver) isNew(what, path string) bool {
	taken := r.done[step{what, path}]
	r.done[step{what, path}] = true
	return !taken
}

// watch must come before a path is read.
func (r *resolver) watch(path string) { r.inputs.AddFile(path) }

// admit watches a file or link that decides what is shown, and refuses one that a project or a box wrote.
func (r *resolver) admit(path string) error {
	r.watch(path)
	return r.Search.checkFile(path)
}

// locate returns a path free of links, unless a project or a box has a hand in it.
func (r *resolver) locate(path string) (string, error) { return r.trace(path, func(_, _ string) {}) }

// follow is locate for a path that the box will use too, and so gives it the links on the way.
func (r *resolver) follow(path string) (string, error) { return r.trace(path, r.addLink) }

func (r *resolver) trace(path string, found func(link, target string)) (string, error) {
	real, err := filetree.FollowLinks(path, func(link, target string) error {
		found(link, target)
		return r.admit(link)
	})
	if err != nil {
		r.inputs.AddTarget(path)
		return "", err
	}
	// A folder's stamp changes with each new name in it, which matters only to those who list it.
	if isFolder(real) {
		return real, r.Search.checkPlace(real)
	}
	return real, r.admit(real)
}

func (r *resolver) addLink(link, target string) {
	home := filepath.Clean(os.Getenv("HOME"))
	switch {
	case isSystems(link):
	case state.Within(home, link):
		// Where /home is a link, the box still needs a /home of its own.
		r.links[home] = r.Search.home
	default:
		r.links[link] = target
	}
}

// list watches a folder, and returns the paths in it.
func (r *resolver) list(dir string) []string {
	r.watch(dir)
	entries, _ := os.ReadDir(dir) // what cannot be read is not shown
	paths := make([]string, len(entries))
	for i, entry := range entries {
		paths[i] = filepath.Join(dir, entry.Name())
	}
	return paths
}

func (r *resolver) lookUp(name string) (string, error) { return r.Search.find(name, r.watch) }

// isSystems reports whether a path belongs to the machine's system, which the shell image has and others lack.
func isSystems(path string) bool {
	return hostsystem.InProgramFolders(path) || state.Within(path, "/etc")
}

// isInBox reports whether the box has a path of the host already.
func (r *resolver) isInBox(path string) bool {
	if r.Image == nil && isSystems(path) && !r.isInUsersHome(path) {
		return true
	}
	around, how := r.nearestShown(path)
	return how == mounted || how == copied || around == path
}

func (r *resolver) isInUsersHome(path string) bool {
	return r.Search.home != "/" && state.Within(path, r.Search.home)
}

// nearestShown returns the path itself or the nearest folder above it that is shown, if any.
func (r *resolver) nearestShown(path string) (string, manner) {
	for ; path != "/"; path = filepath.Dir(path) {
		if how, shown := r.shown[path]; shown {
			return path, how
		}
	}
	return "", 0
}

// imageHas looks for a name in folders of the Image. Of one that cannot be seen it gives the answer unseen.
func (r *resolver) imageHas(folders []string, name string, unseen bool) bool {
	if r.image == nil {
		return unseen
	}
	return slices.ContainsFunc(folders, func(folder string) bool {
		path := filepath.Join(folder, name)
		// A staged image may be edited.
		r.watch(filepath.Join(r.Image.Layers[len(r.Image.Layers)-1], path))
		_, found, err := r.image.Resolve(path)
		return found && err == nil
	})
}

// errImageLacks is the refusal of a program that needs a part of the host's system.
func (r *resolver) errImageLacks(program, needed string) error {
	hasMusl := r.imageHas([]string{"/lib"}, "ld-musl-x86_64.so.1", false) || r.imageHas([]string{"/lib"}, "ld-musl-aarch64.so.1", false)
	if hasMusl && (strings.Contains(needed, "ld-linux") || needed == "libc.so.6") {
		return fmt.Errorf("%s is built for glibc, and the image has musl, as Alpine does: use an image with glibc, such as Debian, "+
			"or install the program in the image and make the tool optional", program)
	}
	return fmt.Errorf("%s needs %s, which the image lacks: add that to the image, or use the image shell", program, needed)
}
