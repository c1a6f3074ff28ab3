package controller

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"paddock/internal/box"
	"paddock/internal/dim/forge"
	"paddock/internal/dim/project"
	"paddock/internal/dim/workspace"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/wire"
)

// Workspaces opens the workspaces for a command on the host.
func Workspaces(config box.Config) (*workspace.Manager, error) {
	paths, err := hostPaths()
	if err != nil {
		return nil, err
	}
	m, err := workspace.Open(paths.Root, config)
	if err == nil {
		m.Controller = admin{}
	}
	return m, err
}

func pruneWarm(project string, purge bool) error {
	m, err := Workspaces(box.Config{})
	if err != nil {
		return err
	}
	// After a purge, no workspace can come back from the trash.
	_, err = m.PruneWarm(project, purge)
	return err
}

// EnsureRunning starts the controller if its workspace socket does not answer. If it
// does, this is much cheaper than a call.
func EnsureRunning(ctx context.Context) error {
	paths, err := hostPaths()
	if err != nil {
		return err
	}
	if conn, err := wire.DialStream(paths.WorkspaceSocket); err == nil {
		return conn.Close()
	}
	_, err = ControllerStatus.Do(ctx, None{})
	return err
}

// admin is workspace.Controller over the admin API.
type admin struct{}

func (admin) Root(ctx context.Context, name string) (workspace.Root, error) {
	p, err := ProjectShow.Do(ctx, Named{name})
	if err != nil {
		return workspace.Root{}, err
	} else if p.RootAlias == "" {
		return workspace.Root{}, refusal.New("project %s has no root repository: add one with `dim repo add %[1]s ALIAS URL --root`", name)
	} else if _, err := p.ReadyRepository(p.RootAlias); err != nil {
		return workspace.Root{}, err
	}
	managed, err := RepoOpen.Do(ctx, forge.Repo{Project: name, Alias: p.RootAlias})
	if err != nil {
		return workspace.Root{}, err
	}
	return workspace.NewRoot(p, managed)
}

func (admin) Hosted(ctx context.Context, name string) ([]string, error) {
	p, err := ProjectShow.Do(ctx, Named{name})
	var objects []string
	for _, repository := range p.Repositories {
		managed, failure := RepoOpen.Do(ctx, forge.Repo{Project: name, Alias: repository.Alias})
		objects = slices.AppendSeq(objects, maps.Values(managed.Refs))
		err = errors.Join(err, failure)
	}
	return objects, err
}

func (admin) Protect(ctx context.Context, repo forge.Repo) error {
	_, err := RepoProtect.Do(ctx, Protection{Repo: repo})
	return err
}

func (admin) Issue(ctx context.Context, wanted project.WorkspaceGrant) (project.WorkspaceGrant, error) {
	return GrantIssue.Do(ctx, wanted)
}

func (admin) Revoke(ctx context.Context, name string) error {
	_, err := GrantRevoke.Do(ctx, Named{name})
	return err
}

func (admin) Addresses(ctx context.Context) (git, socket string, err error) {
	status, err := ControllerStatus.Do(ctx, None{})
	return strings.TrimPrefix(status.GitURL, "http://"), status.WorkspaceSocket, err
}
