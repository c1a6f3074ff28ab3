package plan

import (
	"cmp"
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/box/recipe"
	"paddock/internal/box/warm"
	"paddock/internal/driver"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/state"
)

// A view is a path of a container at which it wants a part of the project.
type view struct {
	target string
	part   string // relative to the project's folder
}

// viewOf turns a bind into a view. Of a folder around the project it shows only the project.
func (c *Container) viewOf(source, target string) (_ view, isOfProject bool) {
	source = filepath.Clean(source)
	switch {
	case state.Within(source, c.folder):
		return view{path.Clean(target), below(c.folder, source)}, true
	case filepath.IsAbs(source) && state.Within(c.folder, source):
		return view{path.Join(target, below(source, c.folder)), "."}, true
	}
	return view{}, false
}

// below returns the relative path of something inside a folder.
func below(folder, inside string) string {
	relative, _ := filepath.Rel(folder, inside)
	return relative
}

// projectSource is the one that shows the folder of the image's recipe, or a folder around that. It may be nil.
func (p *Plan) projectSource() (found *Source) {
	for i, s := range p.Sources {
		if s.Host.Space != "" || s.BoxPath == "" {
			continue
		}
		if state.Within(p.Image.base, p.topOf(s)) && (found == nil || state.Within(s.Host.Path, found.Host.Path)) {
			found = &p.Sources[i]
		}
	}
	return found
}

// topOf returns the folder that a source stands for. A worktree is of a whole repository.
func (p *Plan) topOf(s Source) string {
	if s.Kind == recipe.Worktree || p.Options.Task != nil && len(s.Exclude) == 0 {
		if top, inRepository := gitrepo.Root(s.Host.Path); inRepository {
			return top
		}
	}
	return s.Host.Path
}

// projectInBox is where the recipe has the project, or empty.
func (p *Plan) projectInBox() string {
	if s := p.projectSource(); s != nil {
		return path.Join(s.BoxPath, below(p.topOf(*s), p.Image.base))
	}
	return p.Options.ProjectPath
}

// defaultWorkspace stands for a workspaceFolder that is not written.
func (p *Plan) defaultWorkspace(c *Container) string {
	if !path.IsAbs(c.boxFolder) {
		return p.Workdir
	}
	return c.boxFolder
}

// placeProject puts the project where the dev container's workspaceFolder wants it, if
// the plan is free to. Every other path that should show it gets a link.
func (p *Plan) placeProject() {
	c := p.Image.Devcontainer
	if c.boxFolder == "" {
		if p.Recipe.Workdir == "" {
			p.Workdir = cmp.Or(c.WorkspaceFolder, p.Workdir)
		}
		c.SetWorkdir(p.Workdir)
		return
	}
	c.views = c.writtenViews()
	if c.WorkspaceFolder == "" {
		return
	}
	main, inside := c.workspaceView()
	s := p.projectSource()
	if s != nil && s.BoxPath == c.boxFolder && main.part == "." && p.isFree(main.target, s.BoxPath) {
		c.views = append(c.views, view{s.BoxPath, "."})
		p.moveTree(s.BoxPath, main.target)
		c.boxFolder = main.target
	} else {
		c.views = append(c.views, main)
	}
	if !path.IsAbs(c.boxFolder) {
		return // its links wait until the home is known
	}
	c.SetWorkdir(path.Join(c.boxFolder, main.part, inside))
	if s != nil && p.Workdir == s.BoxPath {
		p.Workdir = c.Workdir()
	}
}

// writtenViews ends with the path at which editors put a project.
func (c *Container) writtenViews() (views []view) {
	add := func(source, target string) {
		if v, isOfProject := c.viewOf(source, target); isOfProject {
			views = append(views, v)
		}
	}
	if m := c.Own.WorkspaceMount; m != nil {
		add(m.Source, m.Target)
	}
	for _, ask := range c.Own.Asks {
		if ask.Mount != nil && ask.Mount.Type == "bind" {
			add(ask.Mount.Source, ask.Mount.Target)
		}
	}
	if own := c.ownService(); own != nil {
		for _, volume := range own.Volumes {
			add(volume.Source, volume.Target)
		}
	}
	return append(views, view{path.Join("/workspaces", filepath.Base(c.folder)), "."})
}

// workspaceView returns the view that the workspaceFolder means, and its path inside that.
func (c *Container) workspaceView() (_ view, inside string) {
	for _, v := range c.views {
		switch {
		case state.Within(c.WorkspaceFolder, v.target):
			return v, below(v.target, c.WorkspaceFolder)
		case state.Within(v.target, c.WorkspaceFolder) && v.part == ".":
			return v, "."
		}
	}
	return view{c.WorkspaceFolder, "."}, "."
}

// isFree reports whether a tree can move to a path without meeting another mount.
func (p *Plan) isFree(target, tree string) bool {
	return checkMountPoint(target) == nil && !slices.ContainsFunc(p.mountPoints(), func(other *string) bool {
		return !state.Within(*other, tree) && overlap(*other, target)
	})
}

func overlap(a, b string) bool { return state.Within(a, b) || state.Within(b, a) }

// moveTree moves a mount point, with all that the plan has inside it.
func (p *Plan) moveTree(from, to string) {
	for _, boxPath := range append(p.mountPoints(), &p.Workdir) {
		if state.Within(*boxPath, from) {
			*boxPath = path.Join(to, below(from, *boxPath))
		}
	}
}

// AddProjectLinks makes a dev container's other paths lead to the project. The spec must have
// all its mounts, since one of those comes before a link.
func (p *Plan) AddProjectLinks(spec *driver.Spec) {
	c := p.Image.Devcontainer
	if c == nil || !path.IsAbs(c.boxFolder) || p.Target.Check(context.Background(), driver.Needs{Links: true}) != nil {
		return
	}
	taken := []string{c.boxFolder, spec.Workdir, "/proc", "/dev", "/sys"}
	for _, mount := range spec.Mounts {
		taken = append(taken, mount.Target)
	}
	for _, link := range spec.Links {
		taken = append(taken, link.Path)
	}
	for _, v := range c.views {
		if !slices.ContainsFunc(taken, func(other string) bool { return overlap(other, v.target) }) {
			spec.Links = append(spec.Links, driver.Link{Path: v.target, Target: path.Join(c.boxFolder, v.part)})
			taken = append(taken, v.target)
		}
	}
}

// filesNamedBy returns the patterns for the files of the tree that a lifecycle command may name.
func (p *Plan) filesNamedBy(argv []string) []string {
	c := p.Image.Devcontainer
	top := c.boxFolder
	if s := p.projectSource(); s != nil {
		top = s.BoxPath
	}
	if top == "" || !state.Within(c.Workdir(), top) {
		return nil
	}
	patterns := warm.FilesNamedBy(argv, below(top, c.Workdir()))
	for _, v := range append([]view{{c.boxFolder, "."}}, c.views...) {
		// A script is often named by its whole path.
		if line := strings.Join(argv, " "); strings.Contains(line, v.target+"/") {
			relative := strings.ReplaceAll(line, v.target+"/", "")
			patterns = append(patterns, warm.FilesNamedBy([]string{relative}, below(top, path.Join(c.boxFolder, v.part)))...)
		}
	}
	return patterns
}
