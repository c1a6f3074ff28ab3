package workspace

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/box"
	"paddock/internal/box/plan"
	"paddock/internal/dim/forge"
	"paddock/internal/dim/project"
	"paddock/internal/driver"
	"paddock/internal/net/policy"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/state"
)

// Paths inside a workspace.
const (
	filesPath = "/workspace"
	// ProjectPath is also where a setup and the jobs that follow it have their checkouts.
	ProjectPath    = filesPath + "/project"
	runPath        = "/run/dim"
	programsPath   = runPath + "/bin"
	controllerPath = runPath + "/controller"
	manifestName   = "project.json"
)

const (
	// UserName runs commands, unless the image names a user.
	UserName    = "dim"
	gitHostName = "dim-gitea"
	gitHostPort = 3000
)

// DefaultLimits apply where the machine can enforce them.
func DefaultLimits() cgroup.Limits { return cgroup.Limits{CPUs: 2, Memory: 4 << 30, Pids: 2048} }

// GitAlias leads dim-gitea:3000 in a box to the Git host's address.
func GitAlias(address string) policy.Alias {
	return policy.Alias{Name: gitHostName, Port: gitHostPort, Address: address}
}

// A bootPlan is all that a start needs, checked and approved.
type bootPlan struct {
	Settings
	plan *plan.Plan
}

// prepare plans a workspace's boot and gets the approval that it needs. It changes
// no workspace. The caller must Release its result.
func (m *Manager) prepare(ctx context.Context, r Record, root Root) (_ bootPlan, err error) {
	s, err := ReadSettings(ctx, m.root, root, r.Image)
	if err != nil {
		return bootPlan{}, err
	}
	defer func() {
		if err != nil {
			s.Release()
		}
	}()
	if err := s.CheckPrograms(); err != nil {
		return bootPlan{}, err
	}
	options := s.Options
	options.Mode, options.Target, options.TrustAll, options.Additions.Subject = plan.Persistent, r.Backend, m.TrustAll, r.subject(s)
	if !r.target().Traits().MapsIDs && os.Geteuid() == 0 {
		options.Additions.User = "" // no ID is mapped there, and the files are root's
	}
	m.Engine.Planner.Warm(s.Recipe, options)
	for _, variable := range r.env(project.WorkspaceGrant{}) {
		name, _, _ := strings.Cut(variable, "=")
		_, isSet := s.Env[name]
		if _, isSecret := s.Secrets[name]; isSet || isSecret {
			return bootPlan{}, refusal.New("%s sets %s, which dim sets itself: remove it", settingsFile, name)
		}
	}
	s.Resources = r.Limits.Flags.Or(s.Resources).Or(r.Limits.Variables)
	if s.Resources, err = withDefaults(ctx, r.target(), s.Resources); err != nil {
		return bootPlan{}, err
	}
	p, err := m.Engine.Planner.Plan(s.Entry, options)
	if err != nil {
		return bootPlan{}, refusal.Wrap(err)
	}
	return bootPlan{s, p}, m.checkTrust(ctx, p)
}

// subject names a workspace in errors, with an image that no file shows.
func (r Record) subject(s Settings) string {
	if s.Options.Additions.ChosenImage && r.Image != "" {
		return fmt.Sprintf("workspace %s, with DIM_WORKSPACE_IMAGE=%s", r.Name, r.Image)
	}
	return "workspace " + r.Name
}

// gather makes the image, after which other commands may have the reviewed files. The caller must Close the result.
func (m *Manager) gather(ctx context.Context, b bootPlan) (*box.Gathered, error) {
	defer b.Release()
	return m.Engine.Launcher.Gather(ctx, b.plan)
}

// boot gives the workspace its credentials, if it lacks them, and starts its box.
func (l locked) boot(ctx context.Context, b bootPlan, gathered *box.Gathered) error {
	if err := l.issueWorkspaceGrant(ctx); err != nil {
		return err
	}
	gitAddress, socket, err := l.Controller.Addresses(ctx)
	if err != nil {
		return err
	}
	sockets, err := state.RealPath(filepath.Dir(socket))
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if err := l.writeRunFiles(); err != nil {
		return err
	}
	added := &b.plan.Options.Additions
	added.Aliases = []policy.Alias{GitAlias(gitAddress)}
	added.Env = append(added.Env, "DIM_CONTROLLER_SOCKET="+controllerPath+"/"+filepath.Base(socket), "PATH="+programsPath+":$PATH")
	added.Mounts = []driver.Mount{
		{Source: l.path(filesName), Target: filesPath},
		{Source: l.path(runName), Target: runPath, ReadOnly: true},
		// The folder, as a new controller makes a new socket. Read-only, as workspaces share it.
		{Source: sockets, Target: controllerPath, ReadOnly: true},
		{Source: self, Target: programsPath + "/dim", ReadOnly: true},
	}
	allowForTarget(l.target().Traits(), added, filepath.Join(sockets, filepath.Base(socket)))
	// For login shells and sudo, which set a PATH of their own.
	for _, name := range append(slices.Sorted(maps.Keys(programs())), "dim") {
		added.Links = append(added.Links, driver.Link{Path: "/usr/local/bin/" + name, Target: programsPath + "/" + name})
	}
	held, err := l.heldWarm(l.Workspace)
	if err != nil {
		return err
	}
	defer held.Close()
	b.plan.Options.Node, b.plan.Options.Warm = l.lock, held
	booted, err := gathered.Boot(ctx)
	if err != nil {
		return err
	}
	l.Limits.InForce = b.plan.Recipe.Resources
	_, err = booted.Finish()
	return err
}

func (l locked) issueWorkspaceGrant(ctx context.Context) error {
	grant, err := l.Controller.Issue(ctx, project.WorkspaceGrant{Project: l.ProjectName, Workspace: l.Name, ID: l.ID})
	l.ID = cmp.Or(grant.ID, l.ID)
	return err
}

// programs are the scripts on a workspace's PATH, beside dim itself.
func programs() map[string]string {
	return map[string]string{
		// The token is for the Git host alone, and any server may ask for a password.
		"dim-git-askpass": `host=${1#*://} && host=${host%%[\'\"/]*}
case ${host##*@} in dim-gitea:3000 | ` + policy.AliasAddress().String() + `:3000) ;; *) exit 1 ;; esac
case $1 in Username*) echo "$DIM_GIT_USERNAME" ;; *) echo "$DIM_GIT_TOKEN" ;; esac
`,
		"dim-host-input": `case $# in 2 | 3) exec ` + programsPath + `/dim host-input get --parameters "${3-}" -- "$1" "$2" ;; esac
echo 'usage: dim-host-input PROVIDER KEY [PARAMETERS]' >&2
exit 2
`,
		"dim-controller-proxy": "exec " + programsPath + "/dim controller-proxy \"$@\"\n",
	}
}

// writeRunFiles fills the folder behind runPath, while no box has it. It sets
// each mode anew, since the umask must not keep the box's users from reading.
func (w *Workspace) writeRunFiles() error {
	for _, dir := range []string{w.path(runName), w.path(runName, "bin"), w.path(runName, "controller")} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		if err := os.Chmod(dir, 0o755); err != nil {
			return err
		}
	}
	for name, script := range programs() {
		if err := writeIfChanged(w.path(runName, "bin", name), "#!/bin/sh\n"+script, 0o755); err != nil {
			return err
		}
	}
	// This one is only a mount point.
	if err := writeIfChanged(w.path(runName, "bin", "dim"), "", 0o755); err != nil {
		return err
	}
	manifest, err := json.MarshalIndent(w.manifest(), "", "  ")
	if err != nil {
		return err
	}
	return writeIfChanged(w.path(runName, manifestName), string(manifest)+"\n", 0o444)
}

func writeIfChanged(path, content string, mode os.FileMode) error {
	if now, err := os.ReadFile(path); err == nil && string(now) == content {
		return nil
	}
	_ = os.Remove(path) // it may be read-only
	if err := os.WriteFile(path, []byte(content), mode); err != nil {
		return err
	}
	return os.Chmod(path, mode)
}

// A manifest describes the project to hooks.
type manifest struct {
	Version int `json:"schemaVersion"`
	Project struct {
		ID   string `json:"id"`
		Name string `json:"name"`
	} `json:"project"`
	Root struct {
		Repository string `json:"repository"`
		Ref        string `json:"ref"`
		Path       string `json:"path"`
	} `json:"root"`
	GitBaseURL  string                  `json:"gitBaseUrl"`
	HostAliases map[string][]netip.Addr `json:"hostAliases"`
}

func (r Record) manifest() manifest {
	m := manifest{Version: 1, GitBaseURL: r.gitBaseURL(), HostAliases: map[string][]netip.Addr{gitHostName: {policy.AliasAddress()}}}
	m.Project.ID, m.Project.Name = r.ProjectID, r.ProjectName
	m.Root.Repository, m.Root.Ref, m.Root.Path = r.RootAlias, r.RootRef, ProjectPath
	return m
}

func (r Record) gitBaseURL() string {
	return forge.WorkspaceOrigin + "/" + forge.Namespace(r.ProjectName)
}

func (r Record) rootURL() string { return r.gitBaseURL() + "/" + r.RootAlias + ".git" }

// env goes with each command, so that no driver stores the tokens and a change
// of profiles needs no new boot.
func (r Record) env(grant project.WorkspaceGrant) []string {
	return []string{
		"DIM_GIT_BASE_URL=" + r.gitBaseURL(), "DIM_PROJECT_MANIFEST=" + runPath + "/" + manifestName,
		"DIM_PROJECT_ID=" + r.ProjectID, "DIM_PROJECT_NAME=" + r.ProjectName, "DIM_PROJECT_ROOT=" + ProjectPath,
		"DIM_WORKSPACE_NAME=" + r.Name, "DIM_WORKSPACE_BACKEND=" + r.Backend, "DIM_WORKSPACE_KVM=0",
		"COMPOSE_PROJECT_NAME=" + r.ComposeProject, "COMPOSE_PROFILES=" + strings.Join(r.Profiles, ","),
		"DIM_GIT_USERNAME=dim-workspace", "DIM_GIT_TOKEN=" + grant.GitToken, "DIM_CONTROLLER_TOKEN=" + grant.ControllerToken,
		"GIT_ASKPASS=" + programsPath + "/dim-git-askpass", "GIT_TERMINAL_PROMPT=0",
		"DIM_GIT_USER_NAME=" + r.GitUserName, "DIM_GIT_USER_EMAIL=" + r.GitUserEmail, "GIT_CONFIG_COUNT=2",
		"GIT_CONFIG_KEY_0=user.name", "GIT_CONFIG_VALUE_0=" + r.GitUserName, "GIT_CONFIG_KEY_1=user.email", "GIT_CONFIG_VALUE_1=" + r.GitUserEmail,
	}
}

// commandEnv returns the variables of the hook contract.
func (m *Manager) commandEnv(w *Workspace) []string {
	// One whose credentials were revoked can still be entered.
	grant, _ := project.NewStore(m.root, nil, "").WorkspaceGrant(w.Name)
	return w.env(grant)
}

// Exec runs a command in a running workspace, with the variables of the hook
// contract. It takes no lock.
func (m *Manager) Exec(ctx context.Context, w *Workspace, command driver.Command, streams driver.Streams) (int, error) {
	live, err := m.Live(w)
	if err != nil {
		return 0, err
	}
	command.Env = append(m.commandEnv(w), command.Env...)
	status, err := live.Run(ctx, command, streams)
	if errors.Is(err, driver.ErrGone) {
		err = errors.New("workspace " + w.Name + " was stopped while the command ran")
	} else if status != 0 && m.lostSupervisor(w) {
		m.Engine.Note("workspace " + w.Name + " has lost its supervisor, and so its network: run dim workspace start " + w.Name)
	}
	return status, err
}
