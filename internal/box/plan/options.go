package plan

import (
	"paddock/internal/box/node"
	"paddock/internal/box/recipe"
	"paddock/internal/box/trust"
	"paddock/internal/box/warm"
	"paddock/internal/driver"
	"paddock/internal/net/policy"
)

// A Mode is what a boot does with the recipe's command.
type Mode int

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
	// Task makes this the Detached box of a task: of a new one, or else of the one that is On.
	Task *Task
	// UtilityOf makes this a utility box of that node: see clone.Utility.
	UtilityOf *node.Node
	// SetupIn makes this the box in which a setup runs, with its files in that folder. See Plan.ForSetup.
	SetupIn string
	// SetupIsInferred says that nobody wrote that setup.
	SetupIsInferred bool
	// CheckedTree makes the box of SetupIn one for checks, which keeps nothing. It is where that has its tree.
	CheckedTree string
	// Warm is the state that the box starts with. Unless the caller gives one, the boot finds or
	// makes the recipe's. A Persistent box gets only the caller's.
	Warm *warm.State
	// ProjectPath is where a box with no sources will have its project.
	ProjectPath string
	// SkipsStartCommands leaves out those that a dev container has for each start.
	SkipsStartCommands bool
	// TrustAll approves whatever this one boot asks for, and nothing later.
	TrustAll bool
	// History is set if the recipe comes from a commit.
	History *History
	// Additions go into the box beside what the recipe asks for.
	Additions Additions
	// NestIfAble gives the box a nested engine if its image has one that can run.
	NestIfAble bool
	// NestedVariable names a variable that gets that engine's name.
	NestedVariable string
}

// Additions are what Paddock itself adds to a recipe's box. They need no trust.
type Additions struct {
	Mounts  []driver.Mount // shown as they are, with no private Git directory
	Links   []driver.Link
	Sockets []driver.Socket
	Env     []string
	Aliases []policy.Alias
	// Secrets give way to the recipe's own of the same name.
	Secrets map[string]recipe.Secret
	// Hosts are patterns that are added to an allow-list, and to no other egress.
	Hosts []string
	// Wrapper is a command that runs the recipe's, which it gets as further words.
	Wrapper []string
	// Furnish adds to the box what depends on its nodes or its placeholders, just before it boots.
	Furnish func(Site) error
	// QuietHosts are patterns for hosts that the command tries and can do without. See policy.Policy.Quiet.
	QuietHosts []string
	// HostSearchPath is the user's PATH for the shell image, in place of this process's.
	HostSearchPath string
	// User applies where neither the recipe nor the image names one.
	User string
	// ChosenImage says that the user named the image, not the recipe's author.
	ChosenImage bool
	// Subject names the box in errors, for users who wrote no recipe.
	Subject string
}

// A History says who changed a recipe that comes from a commit. No box writes
// such a recipe in place, so the recorded write periods say nothing about it.
type History struct {
	// Approvals are those of the project that the commit belongs to.
	Approvals trust.Store
	Revision  string
	// Since lists what boxes have changed between an earlier revision and this one.
	Since func(revision string) []trust.WritePeriod
}
