// Package box turns a recipe into places, an image and a running box, and
// takes them away again.
package box

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"

	"paddock/internal/box/node"
	"paddock/internal/box/trash"
	"paddock/internal/box/trust"
	"paddock/internal/driver"
	"paddock/internal/driver/targets"
	"paddock/internal/image"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/state"
)

// An Engine is the parts that work on one set of nodes. A part uses only those
// that are listed before it, except that Trash.Restore has the Remover free a name.
//
// To run a box: Planner.Plan, Trust.Require, Launcher.Boot, Live.Run, Booted.Finish.
type Engine struct {
	Dir   string // ~/.dabs, free of links
	Nodes node.Store
	Note  func(message string) // see Config

	Targets    *Targets    // where boxes run
	Trust      *Trust      // what a person has allowed
	Images     *Images     // pulling and building
	Boxes      *Boxes      // the boxes that exist
	Trash      *Trash      // what was removed
	Inventory  *Inventory  // the nodes as they stand now
	Places     *Places     // the worktrees and copies that exist, and their work
	Hosts      *Hosts      // where boxes have connected, and what a person has allowed them
	Remover    *Remover    // removing, and repair after a crash
	Planner    *Planner    // from a recipe to a checked plan
	PlaceMaker *PlaceMaker // new worktrees and copies
	Launcher   *Launcher   // new boxes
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
	// IsUnwatched is for a background process. It leaves for the next command what is told only once.
	IsUnwatched bool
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
		config.Remedies = &Remedies{
			Remove: "dabs rm", Restore: "dabs restore", ListTrash: "dabs trash",
			RaiseLimit: func(_, resource string) string { return "raise " + resource + " under the recipe's resources" },
		}
	}
	if config.Note == nil {
		config.Note = func(string) {}
	}
	if config.Progress.Note == nil {
		config.Progress.Note = config.Note
	}
	if config.Targets == nil {
		config.Targets = targets.New(dir, config.Note)
	}
	return assemble(dir, config), nil
}

// assemble hands each part what it needs.
func assemble(dir string, config Config) *Engine {
	nodes := node.Store{Dir: cmp.Or(config.NodesDir, filepath.Join(dir, "nodes"))}
	bin := trash.Store{Dir: filepath.Join(filepath.Dir(nodes.Dir), "trash")}
	git, note, remedies := gitrepo.Store{Dir: dir, IsUnwatched: config.IsUnwatched}, notifier(config.Note), config.Remedies

	e := &Engine{Dir: dir, Nodes: nodes, Note: note}
	e.Targets = &Targets{Registry: config.Targets, note: note}
	e.Trust = &Trust{dir: dir, store: trust.In(dir), note: note}
	states := warmStore(warmDir(nodes), nodes, bin.Dir, e.Targets)
	e.Images = &Images{Progress: config.Progress, dir: dir, warm: states, targets: e.Targets, trust: e.Trust, note: note}
	e.Boxes = &Boxes{nodes: nodes, git: git, targets: e.Targets, trust: e.Trust, remedies: remedies, note: note}
	e.Places = &Places{nodes: nodes, git: git, targets: e.Targets, trust: e.Trust, boxes: e.Boxes, note: note}
	e.Hosts = &Hosts{nodes: nodes, store: e.Trust.store, targets: e.Targets, boxes: e.Boxes, places: e.Places}
	e.Trash = &Trash{bin: bin, nodes: nodes, git: git, remedies: remedies, note: note}
	e.Inventory = &Inventory{nodes: nodes, targets: e.Targets, boxes: e.Boxes, trash: e.Trash}
	e.Remover = &Remover{
		nodes: nodes, git: git, targets: e.Targets, boxes: e.Boxes, inventory: e.Inventory, places: e.Places, trash: e.Trash,
		remedies: remedies, note: note,
	}
	e.Trash.claim = e.Remover.claim
	e.Planner = &Planner{dir: dir, nodes: nodes, targets: e.Targets, places: e.Places}
	e.PlaceMaker = &PlaceMaker{nodes: nodes, trust: e.Trust, places: e.Places, trash: e.Trash, remover: e.Remover, warm: states, note: note}
	e.Launcher = &Launcher{
		dir: dir, nodes: nodes, git: git, trashDir: bin.Dir, targets: e.Targets, trust: e.Trust, images: e.Images, boxes: e.Boxes,
		hosts: e.Hosts, remover: e.Remover, planner: e.Planner, placeMaker: e.PlaceMaker, note: note,
	}
	return e
}

// A notifier tells the user something that is neither a result nor a failure.
type notifier func(message string)

func (note notifier) each(messages []string) {
	for _, message := range messages {
		note(message)
	}
}

func refOf(n node.Node) driver.Ref {
	ref := driver.Ref{Instance: n.Instance, Dir: n.Path(driverSpace)}
	// A task's log is kept, so it lies where no recipe can show it to the box.
	if !n.OfTask {
		ref.LogDir = n.Path(node.Tmp)
	}
	return ref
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
