// Package box turns a recipe into places, an image and a running box, and
// takes them away again.
package box

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"paddock/internal/box/node"
	"paddock/internal/box/recipe"
	"paddock/internal/box/trust"
	"paddock/internal/driver"
	"paddock/internal/driver/targets"
	"paddock/internal/image"
	"paddock/internal/sys/state"
)

// An Engine works on one user's nodes.
type Engine struct {
	Dir     string // ~/.dabs, free of links
	Nodes   node.Store
	Trust   trust.Store
	Targets *Targets
	// Note tells the user something that is neither a result nor a failure.
	Note func(message string)
	// Progress hears of pulls and builds.
	Progress image.Progress

	remedies *Remedies
	// protected has the IDs of the trash's entries that this command must not evict:
	// those that it put there, and those that its preview did not name.
	protected sync.Map
}

// A Config says where an Engine keeps its nodes and how it talks to the user.
// The zero value is a silent engine for the nodes of dabs.
type Config struct {
	// NodesDir holds the nodes, in place of ~/.dabs/nodes. Their trash lies beside it.
	// Images and caches are the user's, and all engines share them.
	NodesDir string
	// Targets replaces the user's targets, for a test.
	Targets Registry
	// Remedies replace the commands of dabs in messages.
	Remedies *Remedies
	// Note tells the user something that is neither a result nor a failure.
	Note func(message string)
	// Progress hears of pulls and builds. Its Note defaults to the one above.
	Progress image.Progress
}

// Remedies are the commands that messages suggest. They differ between dabs and dim.
type Remedies struct {
	Remove    string // takes a node's name, and --purge
	Restore   string // takes the ID of an entry of the trash
	ListTrash string
	// RaiseLimit says how a box gets more of a resource, which is "memory" or "pids".
	RaiseLimit func(box, resource string) string
}

func dabsRemedies() *Remedies {
	return &Remedies{
		Remove: "dabs rm", Restore: "dabs restore", ListTrash: "dabs trash",
		RaiseLimit: func(_, resource string) string { return "raise " + resource + " under the recipe's resources" },
	}
}

// New finds the user's state, and creates none of it.
func New(config Config) (*Engine, error) {
	dir, err := state.DabsDir()
	if err != nil {
		return nil, err
	}
	dir, err = state.RealPath(dir)
	if err != nil {
		return nil, err
	}
	if config.Remedies == nil {
		config.Remedies = dabsRemedies()
	}
	if config.Note == nil {
		config.Note = func(string) {}
	}
	if config.Progress.Note == nil {
		config.Progress.Note = config.Note
	}
	e := &Engine{
		Dir: dir, Nodes: node.Store{Dir: cmp.Or(config.NodesDir, filepath.Join(dir, "nodes"))}, Trust: trust.Store{Dir: filepath.Join(dir, "trust")},
		Note: config.Note, Progress: config.Progress, remedies: config.Remedies,
	}
	note := func(message string) { e.Note(message) }
	if config.Targets == nil {
		config.Targets = targets.New(dir, note)
	}
	e.Targets = &Targets{Registry: config.Targets, Note: note}
	return e, nil
}

// Open is New for dabs.
func Open(note func(message string)) (*Engine, error) { return New(Config{Note: note}) }

// Warm gets ahead with the boot that a recipe will probably need.
func (e *Engine) Warm(r recipe.Recipe, options Options) {
	target, _ := targets.BuiltIn(targets.RecordedName(cmp.Or(options.Target, r.Target)))
	if warmer, can := target.(driver.Warmer); can && r.Image != nil {
		warmer.Warm()
	}
}

// Images makes and lists the user's images.
func (e *Engine) Images() Images {
	return Images{Dir: e.Dir, Targets: e.Targets, Note: e.Note, Progress: e.Progress}
}

// Build pulls or builds the image of a plan that has passed CheckBuild.
func (e *Engine) Build(ctx context.Context, p *Plan, options BuildOptions) (image.Image, error) {
	if err := e.admit(p); err != nil {
		return image.Image{}, err
	}
	return e.Images().build(ctx, p, options)
}

// Cwd returns the current directory, free of links.
func Cwd() (string, error) {
	cwd, err := os.Getwd()
	if err == nil {
		cwd, err = filepath.EvalSymlinks(cwd)
	}
	if err != nil {
		return "", fmt.Errorf("cannot find the current directory; cd to one that exists: %w", err)
	}
	return cwd, nil
}

// Recipes returns those that apply in the current directory.
func (e *Engine) Recipes() (*recipe.Registry, error) {
	cwd, err := Cwd()
	if err != nil {
		return nil, err
	}
	return recipe.Load(e.Dir, cwd)
}

func refOf(n node.Node) driver.Ref {
	return driver.Ref{Instance: n.Instance, Dir: filepath.Join(n.Folder, "box"), LogDir: n.Path(node.Tmp)}
}

// Location is the folder that a node stands for.
func Location(n node.Node) string {
	if isOurWorktree(n) {
		return placePath(n)
	}
	if n.Dir != "" && (n.Kind == node.Project || n.Kind == node.Worktree) {
		return n.Dir
	}
	return n.Folder
}

// ignoreMissing drops the error of something that is gone already.
func ignoreMissing(err error) error {
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return err
}
