package recipe

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/driver"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/yamlfile"
)

// A Layer is where a recipe comes from.
type Layer string

// The layers, weakest first. Only a project's recipes can come from someone else, and need trust.
const (
	Bundled Layer = "bundled"
	Global  Layer = "global"
	Project Layer = "project"
)

// An Entry is a recipe with its provenance.
type Entry struct {
	Name string
	Recipe
	Layer    Layer
	Position Position
	// Base is the folder that relative paths start from, free of links.
	Base string
	// Shadows is set for a project's recipe that hides one of the user's own, or a bundled agent. It is the layer of that.
	Shadows Layer
	// IsDefault says that it is booted when no recipe is named.
	IsDefault bool
	// Files are those that were read or looked for to find it.
	Files []string
	// Over has the recipes that it extends, nearest first.
	Over []Origin
	// Own is the first of those, for a project's recipe, that is the user's own or bundled.
	Own *Recipe
	// Task is set if a task block lies on it.
	Task *TaskLayer

	written *yamlfile.Node // the mapping that it was read from
	// unread marks a bundled agent whose Recipe is still to be parsed: see read.
	unread bool
}

// An Origin names a recipe that another extends.
type Origin struct {
	Name  string `json:"name"`
	Layer Layer  `json:"origin"`
}

// Scope is where the entry's name means this recipe: its folder, or its file if
// only a path can name that.
func (e Entry) Scope() string {
	if e.Layer == Project && filepath.IsAbs(e.Position.File) && !slices.Contains(FilesIn(e.Base), e.Position.File) {
		return e.Position.File
	}
	return e.Base
}

// Fallback is the default recipe where no file names one.
const Fallback = "sh"

// FilesIn returns the paths that a folder's project file may have.
func FilesIn(dir string) []string {
	return []string{filepath.Join(dir, "dabs.yaml"), filepath.Join(dir, "dabs.yml")}
}

// A Registry is the merged layers.
type Registry struct {
	Default   string
	defaultAt Position
	entries   map[string]Entry
	task      *TaskBlock
	cwd       string
	personal  string
	files     []string // see Entry.Files
}

// Load merges the bundled recipes, the personal ones in stateDir, and those of
// the project around cwd, which is free of links.
func Load(stateDir, cwd string) (*Registry, error) {
	r := &Registry{entries: map[string]Entry{}, cwd: cwd, personal: filepath.Join(stateDir, "recipes.yaml")}
	r.files = []string{r.personal}
	if err := r.merge(File{Recipes: append(bundled(), unreadAgents()...)}, Bundled, cwd); err != nil {
		return nil, err
	}
	if _, err := r.mergeFile(r.personal, Global, cwd); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	project, err := r.findProjectFile(cwd)
	if project != "" {
		_, err = r.mergeFile(project, Project, filepath.Dir(project))
	}
	return r, err
}

func (r *Registry) mergeFile(path string, layer Layer, base string) (File, error) {
	root, err := yamlfile.Read(path, yamlfile.AllowAliases)
	if err != nil {
		return File{}, err
	}
	file, err := Parse(root)
	if err != nil {
		return file, err
	}
	return file, r.merge(file, layer, base)
}

func (r *Registry) merge(file File, layer Layer, base string) error {
	if file.Default != "" {
		r.Default, r.defaultAt = file.Default, file.DefaultAt
	}
	if file.Task != nil && layer != Project {
		return file.Task.Position.Wrap(errors.New("task belongs in a project's dabs.yaml: to change an agent everywhere, write a recipe that extends it"))
	} else if file.Task != nil {
		r.task, file.Task.Base = file.Task, base
	}
	for i := range file.Recipes {
		entry := &file.Recipes[i]
		hidden := r.entries[entry.Name]
		entry.Layer, entry.Base = layer, base
		switch {
		case layer != Project:
		case hidden.Layer == Global || hidden.unread:
			entry.Shadows = hidden.Layer
		default:
			entry.Shadows = hidden.Shadows
		}
	}
	extended, err := r.extend(file.Recipes)
	for _, entry := range extended {
		r.entries[entry.Name] = entry
	}
	return err
}

// findProjectFile looks upward as far as the repository's root. Outside a
// repository only cwd counts: a file further up may be anyone's.
func (r *Registry) findProjectFile(cwd string) (string, error) {
	top, inRepository := gitrepo.Root(cwd)
	for dir := cwd; ; dir = filepath.Dir(dir) {
		r.files = append(r.files, FilesIn(dir)...)
		if file, err := fileIn(dir); file != "" || err != nil || !inRepository || dir == top {
			return file, err
		}
	}
}

func fileIn(dir string) (string, error) {
	found := ""
	for _, path := range FilesIn(dir) {
		if _, err := os.Lstat(path); err != nil {
			continue
		}
		if found != "" {
			return "", fmt.Errorf("%s has both dabs.yaml and dabs.yml: remove one", dir)
		}
		found = path
	}
	return found, nil
}

// IsPath reports whether an argument names a file rather than a recipe.
func IsPath(argument string) bool {
	return argument == "." || argument == ".." || strings.Contains(argument, "/") || strings.HasPrefix(argument, "~") ||
		strings.HasSuffix(argument, "dabs.yaml") || strings.HasSuffix(argument, "dabs.yml")
}

// All returns every recipe, by name.
func (r *Registry) All() []Entry { return r.list(true) }

// AllButBundledAgents is for a boot, which must not wait for those to be parsed.
func (r *Registry) AllButBundledAgents() []Entry { return r.list(false) }

func (r *Registry) list(withUnread bool) []Entry {
	var all []Entry
	for _, name := range r.names() {
		if r.entries[name].unread && !withUnread {
			continue
		}
		entry, _ := r.named(name)
		all = append(all, entry)
	}
	return all
}

func (r *Registry) names() []string { return slices.Sorted(maps.Keys(r.entries)) }

// An UnknownError is a name that no layer defines.
type UnknownError struct {
	Name  string
	Known []string
}

func (e *UnknownError) Error() string {
	if e.Name == "" {
		return fmt.Sprintf("no recipe was named and there is no default (known: %s)", strings.Join(e.Known, ", "))
	}
	return fmt.Sprintf("no recipe %q (known: %s)", e.Name, strings.Join(e.Known, ", "))
}

// Find returns the recipe that an argument means: a name, a path, or, if it is
// empty, the default.
func (r *Registry) Find(argument string) (Entry, error) {
	switch {
	case argument == "" && r.Default != "":
		entry, err := r.named(r.Default)
		return entry, r.defaultAt.Wrap(err)
	case IsPath(argument):
		return r.fromPath(argument)
	}
	return r.named(argument)
}

func (r *Registry) named(name string) (Entry, error) {
	entry, known := r.entries[name]
	if !known {
		return entry, &UnknownError{name, r.names()}
	}
	entry = entry.read()
	entry.IsDefault, entry.Files = name == cmp.Or(r.Default, Fallback), r.files
	return entry, nil
}

func (r *Registry) fromPath(argument string) (Entry, error) {
	path, file, err := r.MergePath(argument)
	switch {
	case err != nil:
		return Entry{}, err
	case file.Default != "":
		return r.Find("")
	case len(file.Recipes) != 1:
		return Entry{}, fmt.Errorf("%s has %d recipes and no default: add a line \"default: NAME\" to it", path, len(file.Recipes))
	}
	return r.named(file.Recipes[0].Name)
}

// MergePath lays a file, or a folder's dabs.yaml, over the other layers.
func (r *Registry) MergePath(argument string) (path string, file File, err error) {
	if path, err = expandHome(argument); err != nil {
		return "", file, err
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(r.cwd, path)
	}
	info, err := os.Stat(path)
	if err != nil {
		return "", file, fmt.Errorf("no recipe file at %s: %w", path, errors.Unwrap(err))
	}
	dir := path
	if !info.IsDir() {
		dir = filepath.Dir(path)
	} else if path, err = fileIn(dir); err != nil {
		return "", file, err
	} else if path == "" {
		return "", file, fmt.Errorf("%s has no dabs.yaml", dir)
	}
	layer := Project
	if path == r.personal {
		layer = Global
	}
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return "", file, err
	}
	path = filepath.Join(dir, filepath.Base(path))
	r.files = append(r.files, path)
	file, err = r.mergeFile(path, layer, dir)
	return path, file, err
}

func bundled() []Entry {
	shellOver := func(source Source, description string) Recipe {
		source.Path = DefaultWorkdir
		return Recipe{Description: description, Image: &Image{Name: driver.ShellImage}, Command: []string{"sh"}, Sources: []Source{source}}
	}
	return []Entry{
		{Name: "sh", Recipe: shellOver(Source{Mount: "."}, "a shell in a box over this directory, live")},
		{Name: "wt", Recipe: Recipe{Description: "a new Git worktree, with no box", Sources: []Source{{Worktree: "."}}}},
		{Name: "wtbox", Recipe: shellOver(Source{Worktree: "."}, "a shell in a box over a new Git worktree")},
		{Name: "scratch", Recipe: Recipe{Description: "a copy of this directory, with no box", Sources: []Source{{Copy: "."}}}},
		{Name: "scratchbox", Recipe: shellOver(Source{Copy: "."}, "a shell in a box over a copy of this directory")},
	}
}
