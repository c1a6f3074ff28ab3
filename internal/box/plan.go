package box

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"paddock/internal/box/node"
	"paddock/internal/box/recipe"
	"paddock/internal/box/trust"
	"paddock/internal/driver"
	"paddock/internal/driver/targets"
	"paddock/internal/net/policy"
	"paddock/internal/sys/state"
)

// A Mode is what a boot does with the recipe's command.
type Mode int

// The modes.
const (
	Foreground Mode = iota // the caller runs it
	Idle                   // nobody does, and the box stays
	Detached               // it is left running, and the box stays
	// Persistent is Idle for a box that also keeps its files when it stops. It has
	// no sources, and boots on Options.Node.
	Persistent
)

// Options are a caller's choices for one boot.
type Options struct {
	Mode   Mode
	Name   string   // the new node's id; empty makes one up
	Extra  []string // words added to the command
	On     string   // the handle of an existing place for the box to stand on
	Target string   // in place of the recipe's
	// Fork puts the box on a fork of the place On, which stays as it is.
	Fork bool
	// Node is that of a Persistent box. The caller has made it, and holds its lock.
	Node *node.Locked
	// HelperOf makes this a helper box of that node: see Helper.
	HelperOf *node.Node
	// TrustAll approves whatever this one boot asks for, and nothing later.
	TrustAll bool
	// History is set if the recipe comes from a commit.
	History *History
	// Fittings are dim's additions to the box.
	Fittings Fittings
	// NestIfAble gives the box a nested engine if its image has one that can run.
	NestIfAble bool
	// NestedVariable names a variable that gets that engine's name.
	NestedVariable string
}

// A Plan is a recipe resolved against this machine. Making one changes nothing,
// and booting it uses exactly the paths that were shown and approved.
type Plan struct {
	recipe.Entry
	Options      Options
	Argv         []string
	id           string
	target       string        // see targets.RecordedName
	driver       driver.Target // set by Check
	fleetEnv     []string      // set by Multiply
	workdir      string
	image        imageSource
	sources      []source
	sockets      []socket
	secrets      []secretSource
	secretValues []policy.Secret // those of secrets that have been read
	resolvedAt   int64
	shown        trust.Definition // set by TrustRequest
	placing
}

type source struct {
	recipe.Source
	sourcePlace
	kind   recipe.SourceKind
	origin recipe.HostPath
	target string
}

type socket struct {
	recipe.Socket
	origin recipe.HostPath
	target string
}

// HasBox is false for a recipe that makes only places.
func (p *Plan) HasBox() bool { return p.Image != nil }

// stays reports whether the box outlives the command that boots it.
func (p *Plan) stays() bool { return p.Keep || p.Options.Mode != Foreground }

// Resolve expands a recipe's paths, which is enough to know its grants.
func Resolve(entry recipe.Entry, options Options) (*Plan, error) {
	p := &Plan{Entry: entry, Options: options, Argv: slices.Concat(entry.Command, options.Extra), id: options.Name}
	p.resolvedAt = time.Now().UnixNano()
	p.target = targets.RecordedName(cmp.Or(options.Target, entry.Target))
	if p.id == "" {
		p.id = node.NewID(entry.Name)
	} else if err := node.CheckName(p.id); err != nil {
		return nil, err
	}
	var err error
	if p.workdir, err = recipe.ExpandBoxPath(cmp.Or(entry.Workdir, recipe.DefaultWorkdir), p.id); err != nil {
		return nil, p.fault(entry.Position, err)
	}
	if err := p.resolveImage(); err != nil {
		return nil, p.fault(entry.Position, err)
	}
	for _, written := range entry.Sources {
		s, err := p.resolveSource(written)
		if err != nil {
			return nil, p.fault(written.Position, err)
		}
		p.sources = append(p.sources, s)
	}
	for _, written := range entry.Sockets {
		s := socket{Socket: written}
		if s.origin, err = recipe.ExpandHostPath(written.Socket, p.Base); err == nil {
			s.target, err = p.mountPoint(written.Path)
		}
		if err != nil {
			return nil, p.fault(written.Position, err)
		}
		p.sockets = append(p.sockets, s)
	}
	return p, p.resolveSecrets()
}

func (p *Plan) fault(at recipe.Position, err error) error {
	if subject := p.Options.Fittings.Subject; subject != "" {
		return at.Wrap(fmt.Errorf("%s: %w", subject, err))
	}
	return at.Wrap(fmt.Errorf("recipe %q: %w", p.Name, err))
}

func (p *Plan) resolveSource(written recipe.Source) (source, error) {
	kind, origin, err := written.Origin()
	if err != nil {
		return source{}, err
	}
	s := source{Source: written, kind: kind}
	if err := s.resolveAt(p.Base); err != nil {
		return s, err
	}
	if s.origin, err = recipe.ExpandHostPath(origin, p.Base); err == nil && p.HasBox() {
		s.target, err = p.mountPoint(written.Path)
	}
	return s, err
}

func (p *Plan) mountPoint(written string) (string, error) {
	target, err := recipe.ExpandBoxPath(written, p.id)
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

func (s source) checkOrigin(path string) error {
	info, err := os.Stat(path)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && s.kind == recipe.Mkmount:
		return nil
	case missing && s.kind == recipe.Mount:
		return fmt.Errorf("%s does not exist: create it, or write mkmount to have it made", path)
	case missing:
		return fmt.Errorf("%s does not exist", path)
	case err == nil && info.Mode()&fs.ModeDevice != 0:
		return fmt.Errorf("%s is a device, which a box cannot be given", path)
	}
	return err
}

func checkSocket(path string) error {
	if info, err := os.Stat(path); err != nil || info.Mode().Type() != fs.ModeSocket {
		return fmt.Errorf("%s is not a socket: start the program that listens there", path)
	}
	return nil
}
