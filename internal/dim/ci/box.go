package ci

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"

	"paddock/internal/box"
	"paddock/internal/box/node"
	"paddock/internal/box/plan"
	"paddock/internal/box/warm"
	"paddock/internal/dim/ci/workflow"
	"paddock/internal/dim/forge"
	"paddock/internal/dim/project"
	"paddock/internal/dim/workspace"
	"paddock/internal/driver"
	"paddock/internal/git"
	"paddock/internal/image"
	"paddock/internal/sys/program"
	"paddock/internal/sys/state"
)

// Paths in a run's box.
const (
	gitRoot     = "/run/dim/git"
	helperPath  = "/run/dim/bin/" + program.Helper
	harvestPath = "/run/dim/warm"
	scratchDir  = "/dim-ci"
)

// interpreter reads a workflow.Request on stdin and writes a workflow.Report on stdout.
func interpreter() []string { return program.HelperCommand(helperPath, "interpret") }

// engine shares the user's images, and keeps its boxes apart from those of dabs.
func (q *queue) engine(output io.Writer) (*box.Engine, error) {
	return box.New(box.Config{
		NodesDir: q.projects.RunBoxesDir(q.name),
		// Runs are never trashed, so only this remedy can come up.
		Remedies: &box.Remedies{RaiseLimit: func(_, resource string) string {
			return fmt.Sprintf("raise it with dim ci runner enable %s %s", q.name, workspace.LimitFlag(resource))
		}},
		Note:     func(message string) { fmt.Fprintln(output, "dim:", message) },
		Progress: image.Progress{Output: output},
	})
}

// settings are the reviewed ones of the project's workspaces. The caller must Release them.
func (q *queue) settings(ctx context.Context, p project.Project, image string) (workspace.Settings, error) {
	repo, err := p.Repository(p.RootAlias)
	if err != nil {
		return workspace.Settings{}, err
	}
	// Only the one ref is needed, of what may be thousands.
	managed, err := q.projects.Open(ctx, forge.Repo{Project: p.Name, Alias: p.RootAlias}, cmp.Or(p.RootRef, repo.DefaultRef))
	if err != nil {
		return workspace.Settings{}, err
	}
	root, unborn := workspace.NewRoot(p, managed)
	if unborn != nil {
		root.Commit = git.EmptyTree("")
	}
	return workspace.ReadSettings(ctx, q.projects.Root(), root, image)
}

// boot also tells the request of the warm state, if there is one.
func (q *queue) boot(ctx context.Context, engine *box.Engine, runner Runner, request *workflow.Request) (*box.Booted, error) {
	p, err := q.projects.Get(q.name)
	if err != nil {
		return nil, err
	}
	s, err := q.settings(ctx, p, runner.Image)
	if err != nil {
		return nil, err
	}
	defer s.Release()
	if err := s.CheckPrograms(); err != nil {
		return nil, err
	}
	// A run has the workspaces' image, variables and egress, and none of their ways into the host.
	s.Secrets, s.HostPorts, s.Command, s.Workdir = nil, nil, interpreter(), scratchDir
	s.Options.SkipsStartCommands = true
	s.Resources, err = runner.Resources.Parse()
	if err != nil {
		return nil, err
	}
	helper, err := program.FindHelper()
	if err != nil {
		return nil, err
	}
	repositories, err := state.RealPath(filepath.Dir(q.host.Local(request.Repo).Dir))
	if err != nil {
		return nil, err
	}
	added := &s.Options.Additions
	added.HostSearchPath = runner.SearchPath
	// Files, not the Git host: there is no credential to steal, and nothing to push to.
	added.Mounts = []driver.Mount{{Source: repositories, Target: request.Repositories, ReadOnly: true}, {Source: helper, Target: helperPath, ReadOnly: true}}
	added.Env = append(added.Env,
		"DIM_PROJECT_ID="+p.ID, "DIM_PROJECT_NAME="+p.Name, "DIM_GIT_BASE_URL=file://"+request.Repositories, "GIT_TERMINAL_PROMPT=0",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+gitRoot+"/.insteadOf", "GIT_CONFIG_VALUE_0="+forge.WorkspaceOrigin+"/")
	boxPlan, err := engine.Planner.Plan(s.Entry, s.Options)
	if err != nil {
		return nil, err
	}
	gathered, err := engine.Launcher.Gather(ctx, boxPlan)
	s.Release()
	if errors.As(err, new(*box.UntrustedError)) {
		err = fmt.Errorf("its .dim/workspace.yml needs approval: run `dim project trust %s`, then rerun", p.Name)
	} else if err != nil && boxPlan.ImageUsesVariables() {
		err = fmt.Errorf("%w (a run has none of your variables: give the image's secrets as files)", err)
	}
	if err != nil {
		return nil, err
	}
	defer gathered.Close()
	source := s.WarmSource(engine)
	if request.Alias == s.Root.Alias {
		source.Commit = request.Checkout
	}
	warmed, err := gathered.WarmUp(ctx, source)
	if err != nil {
		return nil, err
	}
	if warmed != nil {
		request.Warm = &workflow.Warm{Alias: s.Root.Alias, Harvest: harvestPath, Folder: workspace.ProjectPath}
		boxPlan.Options.Additions.Furnish = func(site plan.Site) error { return addWarmMounts(site, warmed) }
	}
	return gathered.Boot(ctx)
}

// addWarmMounts lets the jobs copy the warm files, and make their folder where the setup had its checkout.
func addWarmMounts(site plan.Site, warmed *warm.State) error {
	folder := filepath.Join(site.Box.Path(node.Tmp), "jobs")
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	site.Spec.Mounts = append(site.Spec.Mounts,
		driver.Mount{Source: warmed.Tree(), Target: harvestPath, ReadOnly: true},
		driver.Mount{Source: folder, Target: path.Dir(workspace.ProjectPath)})
	return nil
}

func (q *queue) finishBox() {
	if q.booted == nil {
		return
	}
	if _, err := q.booted.Finish(); err != nil {
		q.logf("remove a run's box: %v", err)
	}
	q.booted = nil
}

// removeLeftoverBoxes removes the boxes that a crash left behind.
func (q *queue) removeLeftoverBoxes() {
	if err := q.removeBoxes(); err != nil {
		q.logf("remove old boxes: %v", err)
	}
}

func (q *queue) removeBoxes() error {
	engine, err := q.engine(io.Discard)
	if err != nil {
		return err
	}
	trees, err := engine.Inventory.Forest()
	if err != nil {
		return err
	}
	return engine.Remover.Remove(trees, box.Consent{Stop: true, Held: true, Volume: true, Purge: true}, func(box.Removal) {})
}
