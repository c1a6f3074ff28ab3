// Package workspace keeps dim's workspaces: persistent boxes with a checkout of
// a project, whose hooks and settings come from its reviewed commit.
//
// Its verbs run in the user's own process, which has the user's variables and
// terminal. The controller only issues credentials and serves Git, so a
// running workspace outlives it.
package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"paddock/internal/box"
	"paddock/internal/box/node"
	"paddock/internal/box/trust"
	"paddock/internal/dim/forge"
	"paddock/internal/dim/project"
	"paddock/internal/driver"
	"paddock/internal/net/gateway"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/state"
)

// A Phase is where a workspace stands.
type Phase string

const (
	Creating   Phase = "creating"
	SettingUp  Phase = "setting-up"
	Ready      Phase = "ready"
	SetupError Phase = "setup-error"
	Stopped    Phase = "stopped"
	Failed     Phase = "error"
)

// nodesName is the folder of the workspaces in a state root.
const nodesName = "workspaces"

// The entries of a workspace's held space.
const (
	recordName   = "workspace.json"
	logName      = "setup.log"
	detachedName = "detached.json"
	filesName    = "workspace" // shown at filesPath
	runName      = "run"       // shown at runPath, read-only
)

// A Record is what is stored of a workspace.
type Record struct {
	Version     state.Version `json:"schemaVersion"`
	ID          string        `json:"id"`
	Name        string        `json:"name"`
	ProjectName string        `json:"projectName"`
	ProjectID   string        `json:"projectId"`
	RootAlias   string        `json:"rootRepositoryAlias"`
	RootRef     string        `json:"rootRef"`
	// RootCommit is the reviewed commit of the last refresh, whose hooks run.
	RootCommit string `json:"rootCommit"`
	Phase      Phase  `json:"phase"`
	Error      string `json:"error,omitempty"`
	Backend    string `json:"runtimeBackend"`
	// Image is the user's choice, for a project that names none.
	Image string `json:"image,omitempty"`
	// WarmState is the one that it began with, if the project had a setup then.
	WarmState string   `json:"warmState,omitempty"`
	Profiles  []string `json:"profiles"`
	// ComposeProfiles are those that Compose last brought up.
	ComposeProfiles []string `json:"composeProfiles,omitempty"`
	ComposeProject  string   `json:"composeProjectName"`
	GitUserName     string   `json:"gitUserName"`
	GitUserEmail    string   `json:"gitUserEmail"`
	Limits          Limits   `json:"limits"`
	LastSetup       *Setup   `json:"lastSetup,omitempty"`

	CreatedAt time.Time `json:"createdAt"`
	UpdatedAt time.Time `json:"updatedAt"`
}

// Limits keeps a workspace's limits by where they came from.
type Limits struct {
	Flags     cgroup.Limits `json:"flags,omitzero"`
	Variables cgroup.Limits `json:"variables,omitzero"`
	InForce   cgroup.Limits `json:"inForce"`
}

// A Setup is one run of a workspace's setup.
type Setup struct {
	StartedAt   time.Time `json:"startedAt"`
	CompletedAt time.Time `json:"completedAt,omitzero"`
	ExitCode    *int      `json:"exitCode,omitempty"`
}

// A Controller is the part of the admin API that workspaces need.
type Controller interface {
	// Root describes a project's root repository as it is now.
	Root(ctx context.Context, name string) (Root, error)
	// Hosted lists the objects that the refs of a project's repositories name.
	Hosted(ctx context.Context, name string) ([]string, error)
	Protect(ctx context.Context, repo forge.Repo) error
	Issue(ctx context.Context, wanted project.WorkspaceGrant) (project.WorkspaceGrant, error)
	Revoke(ctx context.Context, workspace string) error
	// Addresses are where the Git host and the workspace API listen.
	Addresses(ctx context.Context) (git, socket string, err error)
}

// A Manager works on the workspaces of one state root, and runs one verb at a time.
type Manager struct {
	Controller Controller
	// Output gets what hooks and Git say.
	Output io.Writer
	// AskTrust may get a person's approval for what a project asks.
	AskTrust func(context.Context, trust.Request) bool
	// TrustAll approves whatever this command's boots ask for.
	TrustAll bool
	// Engine has the workspaces as its nodes.
	Engine          *box.Engine
	root            string
	hostedByProject sync.Map // see hosted
}

// Open creates nothing. Looking at workspaces and running commands in them
// needs no Controller. Of the config, the caller gives only how to talk to the user.
func Open(stateRoot string, config box.Config) (*Manager, error) {
	root, err := state.RealPath(stateRoot)
	if err != nil {
		return nil, err
	}
	config.NodesDir = filepath.Join(root, nodesName)
	config.Remedies = &box.Remedies{
		Remove: "dim workspace discard", Restore: "dim workspace restore", ListTrash: "dim workspace trash",
		RaiseLimit: func(name, resource string) string {
			return fmt.Sprintf("raise it with dim workspace resources %s %s", name, LimitFlag(resource))
		},
	}
	engine, err := box.New(config)
	if err != nil {
		return nil, err
	}
	return &Manager{Output: io.Discard, Engine: engine, root: root}, nil
}

// LimitFlag returns the flag of dim that sets the limit on a resource.
func LimitFlag(resource string) string {
	if resource == "pids" {
		return "--pids-limit"
	}
	return "--" + resource
}

// A Workspace is a record with its node.
type Workspace struct {
	Record
	node node.Node
	// damage is why the record could not be read.
	damage error
}

func (w *Workspace) path(name ...string) string {
	return filepath.Join(w.node.Path(node.Held), filepath.Join(name...))
}

func (w *Workspace) setPhase(phase Phase, failure string) error {
	w.Phase, w.Error = phase, failure
	return w.save()
}

func (w *Workspace) save() error {
	w.UpdatedAt = time.Now().UTC()
	return state.WriteJSON(w.path(recordName), w.Record)
}

func load(n node.Node) *Workspace {
	w := &Workspace{node: n}
	w.node.Persistent = true // even if its record is damaged
	w.Record, w.damage = state.ReadJSON[Record](w.path(recordName))
	if n.Damage != nil {
		w.damage = n.Damage
	}
	w.Name = n.ID
	if w.damage != nil {
		w.Phase, w.Error = Failed, w.damage.Error()
	}
	return w
}

func (m *Manager) find(name string) (node.Node, error) {
	if err := project.CheckName("workspace name", name); err != nil {
		return node.Node{}, err
	}
	n, err := m.Engine.Nodes.Get(name)
	if err != nil {
		return n, errMissing(name)
	}
	return n, nil
}

func errMissing(name string) error {
	return refusal.NotFound("there is no workspace %q: see `dim workspace list`", name)
}

func (m *Manager) Get(name string) (*Workspace, error) {
	n, err := m.find(name)
	if err != nil {
		return nil, err
	}
	return load(n), nil
}

// List reads all workspaces, sorted by name.
func (m *Manager) List() ([]*Workspace, error) {
	nodes, err := m.Engine.Nodes.List()
	var all []*Workspace
	for _, n := range nodes {
		all = append(all, load(n))
	}
	slices.SortFunc(all, func(a, b *Workspace) int { return strings.Compare(a.Name, b.Name) })
	return all, err
}

// Live reaches a running workspace. The error for a stopped one wraps driver.ErrGone.
func (m *Manager) Live(w *Workspace) (box.Live, error) {
	live, err := m.Engine.Boxes.Open(w.node)
	if errors.Is(err, driver.ErrGone) {
		err = refusal.Wrap(stoppedError{w.Name})
	}
	return live, err
}

type stoppedError struct{ name string }

func (stoppedError) Unwrap() error { return driver.ErrGone }
func (e stoppedError) Error() string {
	return fmt.Sprintf("workspace %s is stopped: `dim workspace start %[1]s` starts it", e.name)
}

func (m *Manager) running(w *Workspace) bool {
	_, err := m.Engine.Boxes.Open(w.node)
	return err == nil
}

// lostSupervisor reports whether a workspace runs on without its supervisor.
func (m *Manager) lostSupervisor(w *Workspace) bool {
	live, err := m.Engine.Boxes.Open(w.node)
	if err != nil {
		return false
	}
	connected, err := live.Network()
	if err == nil {
		_, err = connected.Report()
	}
	return errors.Is(err, gateway.ErrNoSupervisor)
}

// A locked workspace is one that this command may change. Other commands wait for it.
type locked struct {
	*Workspace
	*Manager
	lock *node.Locked
}

// lock takes a workspace in any state, even a damaged one.
func (m *Manager) lock(ctx context.Context, name string) (locked, error) {
	n, err := m.find(name)
	if err != nil {
		return locked{}, err
	}
	lock, err := state.Await(ctx,
		func() (*node.Locked, error) { return m.Engine.Nodes.TryLock(n) },
		func() { m.Engine.Note("waiting for another command on workspace " + name) })
	if errors.Is(err, fs.ErrNotExist) {
		return locked{}, errMissing(name)
	} else if err != nil {
		return locked{}, err
	}
	l := locked{load(lock.Node), m, lock}
	lock.Node = l.node
	// A command that was killed while it booted has left one of these phases.
	if l.Phase == SettingUp || l.Phase == Stopped {
		m.Engine.Boxes.EndAbandoned(lock)
	}
	return l, nil
}

// change runs a verb on a workspace that was fully made.
func (m *Manager) change(ctx context.Context, name string, verb func(locked) error) (*Workspace, error) {
	l, err := m.lock(ctx, name)
	if err != nil {
		return nil, err
	}
	defer l.lock.Unlock()
	if err := l.checkCreated(); err != nil {
		return nil, err
	}
	return l.Workspace, verb(l)
}

func (w *Workspace) checkCreated() error {
	switch {
	case w.damage != nil && !errors.Is(w.damage, fs.ErrNotExist):
		return refusal.New("workspace %s cannot be read (%v): its files are in %s, and `dim workspace discard %[1]s` moves them to the trash",
			w.Name, w.damage, w.path(filesName))
	case w.Phase == Creating || w.Phase == Failed:
		return refusal.New("workspace %s is not fully created: run `dim workspace create` for it again", w.Name)
	}
	return nil
}

// flush waits until the workspace's files and image are on disk. It comes before
// each record that vouches for them, and so before a verb is reported as done.
func (l locked) flush() error {
	if _, inFolder := l.Engine.Targets.ChangesOf(l.node); !inFolder {
		// An engine keeps the container's files on a filesystem of its own choice.
		syscall.Sync()
	}
	if err := filetree.SyncFilesystems(l.node.Folder, l.Engine.Dir); err != nil {
		return fmt.Errorf("write workspace %s to disk: %w", l.Name, err)
	}
	return nil
}

// commitPhase records a phase once all that led to it is on disk.
func (l locked) commitPhase(phase Phase, failure string) error {
	if err := l.flush(); err != nil {
		return err
	}
	return l.setPhase(phase, failure)
}

// A Status is a workspace as it is now.
type Status struct {
	Record
	ProjectPath   string `json:"projectPath"`
	ContainerName string `json:"containerName"`
	KVM           bool   `json:"kvm"`
	GitBaseURL    string `json:"gitBaseUrl"`
	// The limits in force. An empty one is a default that this machine cannot enforce.
	CPUCount  string `json:"cpuCount"`
	Memory    string `json:"memory"`
	PidsLimit string `json:"pidsLimit"`
	// Run is nil for a workspace that has had no detached one.
	*Run
}

// Status says how a workspace and its detached run stand. It boots and saves nothing.
func (m *Manager) Status(ctx context.Context, w *Workspace) Status {
	s := m.correctedStatus(w)
	run, err := m.LastRun(ctx, w)
	if err != nil {
		m.Engine.Note(fmt.Sprintf("cannot tell how the detached run of %s stands: %v", w.Name, err))
	}
	s.Run = run
	return s
}

// correctedStatus allows for a reboot or a killed command since the phase was stored.
func (m *Manager) correctedStatus(w *Workspace) Status {
	if w.Phase == Creating || w.Phase == SettingUp || w.Phase == Stopped {
		// While a command holds the lock, the phase is true: that command is in it.
		lock, err := m.Engine.Nodes.TryLock(w.node)
		if errors.Is(err, state.ErrLocked) {
			return w.status()
		}
		if err == nil {
			defer lock.Unlock()
			w = load(lock.Node)
		}
	}
	s := w.status()
	switch {
	case s.Phase == Failed:
	case s.Phase == Creating:
		s.Phase, s.Error = Failed, "its creation was interrupted: run `dim workspace create` again"
	case !m.running(w):
		s.Phase, s.Error = Stopped, ""
	case s.Phase == SettingUp || s.Phase == Stopped:
		s.Phase, s.Error = SetupError, "setup was interrupted"
	}
	return s
}

func (w *Workspace) status() Status {
	limits := w.Limits.InForce.Spell()
	return Status{
		Record: w.Record, ProjectPath: ProjectPath, ContainerName: w.node.Instance, GitBaseURL: w.gitBaseURL(),
		CPUCount: limits.CPUs, Memory: limits.Memory, PidsLimit: limits.Pids,
	}
}
