package plan

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"paddock/internal/box/node"
	"paddock/internal/box/recipe"
	"paddock/internal/sys/state"
)

// A Source is a recipe's source with its paths expanded.
type Source struct {
	recipe.Source
	Kind    recipe.SourceKind
	Host    recipe.HostPath
	BoxPath string
	// Destination is where a copy or worktree goes.
	Destination recipe.HostPath
	// Bound says that the source shows the existing place Plan.On.
	Bound bool
}

// A Socket is a recipe's socket with its paths expanded.
type Socket struct {
	recipe.Socket
	Host    recipe.HostPath
	BoxPath string
}

func (s Source) IsPlace() bool { return s.Kind == recipe.Copy || s.Kind == recipe.Worktree }

// MakesPlace reports whether the source needs a new copy or worktree.
func (s Source) MakesPlace() bool { return s.IsPlace() && !s.Bound }

// PlaceKind is the kind of node that a copy or worktree source makes.
func (s Source) PlaceKind() node.Kind {
	if s.Kind == recipe.Copy {
		return node.Workdir
	}
	return node.Worktree
}

// DefaultDestination is where a place of that kind goes unless its source has an at.
func DefaultDestination(kind node.Kind) recipe.HostPath {
	if kind == node.Workdir {
		return recipe.HostPath{Space: string(node.Held), Path: "work"}
	}
	return recipe.HostPath{Space: string(node.Held), Path: "worktree"}
}

// baseOr returns where a relative path starts, given the Base of the part of the recipe that has it.
func (p *Plan) baseOr(own string) string { return cmp.Or(own, p.Recipe.Base) }

func (p *Plan) resolveSource(written recipe.Source) (Source, error) {
	kind, origin, err := written.Origin()
	if err != nil {
		return Source{}, err
	}
	s := Source{Source: written, Kind: kind}
	s.Destination = DefaultDestination(s.PlaceKind())
	if s.At != "" {
		if s.Destination, err = recipe.ExpandHostPath(s.At, p.baseOr(s.Base)); err != nil {
			return s, err
		}
	}
	s.Host, err = recipe.ExpandHostPath(origin, p.baseOr(s.Base))
	if err != nil || !p.HasBox() {
		return s, err
	}
	s.BoxPath, err = p.mountPoint(written.Path)
	return s, err
}

func (p *Plan) resolveSocket(written recipe.Socket) (Socket, error) {
	host, err := recipe.ExpandHostPath(written.Socket, p.baseOr(written.Base))
	if err != nil {
		return Socket{}, err
	}
	boxPath, err := p.mountPoint(written.Path)
	return Socket{Socket: written, Host: host, BoxPath: boxPath}, err
}

func (p *Plan) mountPoint(written string) (string, error) {
	target, err := recipe.ExpandBoxPath(written, p.ID)
	if err != nil {
		return "", err
	}
	if err := checkMountPoint(target); err != nil {
		return "", fmt.Errorf("box path %s: %w", written, err)
	}
	return target, nil
}

func checkMountPoint(target string) error {
	if target == "/" || state.Within(target, "/proc") {
		return errors.New("the box needs it for itself; choose another")
	}
	return nil
}

// CheckHostPath refuses a path that the source cannot show.
func (s Source) CheckHostPath(path string) error {
	info, err := os.Stat(path)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && s.Kind == recipe.Mkmount:
		return nil
	case missing && s.Kind == recipe.Mount:
		return fmt.Errorf("%s does not exist: create it, or write mkmount to have it made", path)
	case missing:
		return fmt.Errorf("%s does not exist", path)
	case err == nil && info.Mode()&fs.ModeDevice != 0:
		return fmt.Errorf("%s is a device, which a box cannot be given", path)
	}
	return err
}

// CheckSocket refuses a path at which there is no socket.
func CheckSocket(path string) error {
	if info, err := os.Stat(path); err != nil || info.Mode().Type() != fs.ModeSocket {
		return fmt.Errorf("%s is not a socket: start the program that listens there", path)
	}
	return nil
}
