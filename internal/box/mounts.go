package box

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/box/node"
	"paddock/internal/box/plan"
	"paddock/internal/box/recipe"
	"paddock/internal/driver"
	"paddock/internal/place/gitrepo"
	"paddock/internal/place/privategit"
	"paddock/internal/sys/state"
)

// addMounts turns the plan's sources into binds behind which each repository has
// a private Git directory, and creates what mkmount names.
func (l *Launcher) addMounts(ctx context.Context, spec *driver.Spec, p *plan.Plan, box, place node.Node) error {
	var requests []privategit.Request
	for _, s := range p.Sources {
		path, err := hostPath(s, box, place)
		if err != nil {
			return p.WrapAt(s.Position, err)
		}
		requests = append(requests, privategit.Request{
			Bind: privategit.Bind{Source: path, Target: s.BoxPath, ReadOnly: s.ReadOnly},
			// Spaces and mkmounts are the boxes' own, and often caches full of clones.
			Deep:     (s.Kind == recipe.Mount && s.Host.Space == "") || (ownsFiles(place) && state.Within(placePath(place), path)),
			Enclosed: s.Kind == recipe.Mount && filepath.Clean(s.Mount) == ".",
		})
	}
	// A setup writes only to a checkout that nobody reads a recipe from, and whose commits are thrown away.
	isSetup := p.Options.SetupIn != ""
	if !isSetup {
		if err := l.trust.beginWrites(p, box, requests); err != nil {
			return err
		}
	}
	mounts, err := privategit.Begin(ctx, l.git, gitDirOf(box), box.ID, requests)
	l.note.each(mounts.Notes)
	spec.GitConfig = mounts.Identity.Config(box.ID)
	spec.UsersFolders = len(requests) > 0
	for _, bind := range mounts.Binds {
		// In a Git directory, a branch that moved on both sides is reported by the sync.
		isGitDir := strings.HasSuffix(bind.Target, ".git") || filepath.Base(bind.Target) == gitrepo.BoxGitName
		spec.Mounts = append(spec.Mounts, driver.Mount{Source: bind.Source, Target: bind.Target, ReadOnly: bind.ReadOnly, Internal: isGitDir})
	}
	for _, link := range mounts.Links {
		spec.Links = append(spec.Links, link)
		spec.Env = append(spec.Env, "GIT_DISCOVERY_ACROSS_FILESYSTEM=1")
		if state.Within(spec.Workdir, link.Path) {
			spec.Env = append(spec.Env, "PWD="+spec.Workdir)
		}
	}
	if mounts.Shared && !isSetup {
		spec.Companion = CompanionOf(box)
	}
	return err
}

func addSockets(spec *driver.Spec, p *plan.Plan, box, place node.Node) error {
	for _, s := range p.Sockets {
		path, err := locate(s.Host, box, place)
		if err == nil {
			err = plan.CheckSocket(path)
		}
		if err != nil {
			return p.WrapAt(s.Position, err)
		}
		spec.Sockets = append(spec.Sockets, driver.Socket{Source: path, Target: s.BoxPath})
	}
	return nil
}

// hostPath returns the folder or file that a source shows, and makes a mkmount's.
func hostPath(s plan.Source, box, place node.Node) (string, error) {
	if s.Bound || s.IsPlace() {
		return state.RealPath(placePath(place))
	}
	path, err := locate(s.Host, box, place)
	if err == nil {
		err = s.CheckHostPath(path)
	}
	if _, missing := os.Stat(path); err == nil && missing != nil {
		err = os.MkdirAll(path, state.DirMode)
	}
	return path, err
}

// locate finishes a host path that may lie in a space of the box or its place.
func locate(origin recipe.HostPath, box, place node.Node) (string, error) {
	if origin.Space == "" {
		return origin.Path, nil
	}
	owner := box
	if origin.OfParent {
		owner = place
	}
	space, err := state.RealPath(owner.Path(node.Space(origin.Space)))
	if err == nil {
		err = os.MkdirAll(space, state.DirMode)
	}
	if err != nil {
		return "", err
	}
	// An earlier box may have left a link there.
	path, err := state.RealPath(filepath.Join(space, origin.Path))
	if err == nil && !state.Within(path, space) {
		err = fmt.Errorf("%s is a link that leaves its space: remove it", filepath.Join(space, origin.Path))
	}
	return path, err
}

// addMountedPath puts the folders of the user's PATH that a real image's box
// mounts after the image's own, and so leaves the recipe the last word. The
// shell image keeps them in the user's order by itself.
func addMountedPath(spec *driver.Spec, image driver.BootImage) {
	if image.Root.Host {
		return
	}
	var added []string
	for _, folder := range driver.PathFolders(os.Getenv("PATH")) {
		target, mounted := driver.MountedAt(folder.Real, spec.Mounts)
		if mounted && !slices.Contains(added, target) {
			added = append(added, target)
		}
	}
	if len(added) > 0 {
		spec.Env = slices.Insert(spec.Env, len(image.Config.Env), "PATH=$PATH:"+strings.Join(added, ":"))
	}
}
