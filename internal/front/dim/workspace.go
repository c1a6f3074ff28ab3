package dim

import (
	"context"

	"github.com/spf13/cobra"

	"paddock/internal/box"
	"paddock/internal/box/trust"
	"paddock/internal/dim/controller"
	"paddock/internal/dim/workspace"
	"paddock/internal/front/command"
	"paddock/internal/front/term"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/refusal"
)

func (a *app) workspaceCommands() *cobra.Command {
	cmd := command.Group("workspace", "Lasting machines with a checkout of a project",
		a.workspaceCreateCommand(), a.execCommand(), a.runCommand(), a.attachCommand(), a.sendCommand(),
		a.updateCommand(), a.alignCommand(), a.resourcesCommand(),
		a.discardCommand(), a.findUnpushedCommand(), a.workspaceLogsCommand(),
		a.record("list", "List workspaces with their branch, unpushed work, open review and detached run", a.withWorkspaces(a.listWorkspaces)),
		a.record("show WORKSPACE", "Show a workspace", a.withWorkspace(func(w *workspace.Workspace, _ []string) error { return a.printWorkspace(w) })),
		a.record("trash", "List the workspaces that can be restored", a.withWorkspaces(a.listDiscarded)),
		a.Command("stop WORKSPACE", "End a workspace's processes, and keep its files", a.withWorkspaces(func(args []string) error {
			a.CatchSignals()
			return a.workspaces.Stop(a.Ctx, args[0])
		})),
		a.setupVerb("start WORKSPACE", "Boot a workspace, refresh it if it is clean, and set it up", (*workspace.Manager).Start),
		a.setupVerb("restart WORKSPACE", "Check that a workspace can be refreshed, then stop and start it", (*workspace.Manager).Restart),
		a.setupVerb("setup WORKSPACE", "Run the setup again, without fetching", (*workspace.Manager).Setup),
		a.setupVerb("restore WORKSPACE", "Bring a discarded workspace back, and start it", (*workspace.Manager).Restore),
		a.forkCommand())
	cmd.Example = `  dim workspace create acme feature-123
  dim workspace run feature-123 codex
  dim workspace exec feature-123 -- bash`
	return cmd
}

// withWorkspaces opens the workspaces for a command.
func (a *app) withWorkspaces(run func(args []string) error) func([]string) error {
	return func(args []string) (err error) {
		a.workspaces, err = controller.Workspaces(box.Config{
			Note:     func(message string) { a.Notef("%s", message) },
			Progress: a.Progress(false),
		})
		if err != nil {
			return err
		}
		a.workspaces.Output, a.workspaces.AskTrust, a.workspaces.TrustAll = term.Safe(a.Err), a.askTrust, command.TrustsAll()
		return run(args)
	}
}

// withWorkspace finds the workspace that the first argument names, and passes on the others.
func (a *app) withWorkspace(run func(w *workspace.Workspace, rest []string) error) func([]string) error {
	return a.withWorkspaces(func(args []string) error {
		w, err := a.workspaces.Get(args[0])
		if err != nil {
			return err
		}
		return run(w, args[1:])
	})
}

// workspaceVerb is a command that changes a workspace and prints it.
func (a *app) workspaceVerb(use, short string, verb func(args []string) (*workspace.Workspace, error)) *cobra.Command {
	return a.record(use, short, a.withWorkspaces(func(args []string) error {
		// This lets a verb that is interrupted record where it got to.
		a.CatchSignals()
		w, err := verb(args)
		if err != nil {
			return err
		}
		return a.printWorkspace(w)
	}))
}

func (a *app) unreviewedFlag(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&a.allowUnreviewed, "allow-unreviewed", false, "if files under .dim differ from the reviewed commit, run the checkout's hooks")
	return cmd
}

func (a *app) setupVerb(use, short string, verb func(*workspace.Manager, context.Context, string, bool) (*workspace.Workspace, error)) *cobra.Command {
	return a.unreviewedFlag(a.workspaceVerb(use, short, func(args []string) (*workspace.Workspace, error) {
		return verb(a.workspaces, a.Ctx, args[0], a.allowUnreviewed)
	}))
}

func (a *app) workspaceCreateCommand() *cobra.Command {
	var q workspace.Request
	var limits func() (cgroup.Limits, error)
	cmd := a.workspaceVerb("create PROJECT WORKSPACE", "Create a workspace and set it up",
		func(args []string) (_ *workspace.Workspace, err error) {
			if q.Limits, err = limits(); err != nil {
				return nil, err
			}
			q.Project, q.Name = args[0], args[1]
			return a.workspaces.Create(a.Ctx, q)
		})
	limits = limitFlags(cmd)
	cmd.Flags().StringArrayVar(&q.Profiles, "profile", nil, "pass this `name` to the hooks and to Compose; may repeat")
	cmd.Flags().BoolVar(&q.Fresh, "no-cache", false, "run the setup of workspace.yml again from nothing, for this and later workspaces")
	cmd.Flags().StringVar(&q.GitUserName, "git-user-name", "", "the `name` on its commits (default dim/WORKSPACE)")
	cmd.Flags().StringVar(&q.GitUserEmail, "git-user-email", "", "the `address` on its commits (default WORKSPACE@dim.invalid)")
	return cmd
}

func (a *app) updateCommand() *cobra.Command {
	var profiles []string
	var none bool
	cmd := a.workspaceVerb("update WORKSPACE", "Fast-forward a workspace to the reviewed commit, and set it up",
		func(args []string) (*workspace.Workspace, error) {
			if none && profiles != nil {
				return nil, refusal.New("give --profile or --clear-profiles, not both")
			} else if none {
				profiles = []string{}
			}
			return a.workspaces.Update(a.Ctx, args[0], profiles, a.allowUnreviewed)
		})
	cmd.Flags().StringArrayVar(&profiles, "profile", nil, "replace the profiles with this `name`; may repeat")
	cmd.Flags().BoolVar(&none, "clear-profiles", false, "remove all profiles")
	return a.unreviewedFlag(cmd)
}

func (a *app) alignCommand() *cobra.Command {
	var reset bool
	cmd := a.workspaceVerb("align WORKSPACE", "Switch a workspace to the root branch at the reviewed commit",
		func(args []string) (*workspace.Workspace, error) {
			if reset {
				if err := a.confirm(a.yes, "drop the commits that only the root branch of "+args[0]+" has"); err != nil {
					return nil, err
				}
			}
			return a.workspaces.Align(a.Ctx, args[0], reset)
		})
	cmd.Flags().BoolVar(&reset, "reset", false, "move the branch there even if it has commits of its own")
	return a.yesFlag(cmd)
}

func (a *app) resourcesCommand() *cobra.Command {
	var limits func() (cgroup.Limits, error)
	cmd := a.workspaceVerb("resources WORKSPACE", "Change a workspace's limits, while it runs or not",
		func(args []string) (*workspace.Workspace, error) {
			wanted, err := limits()
			if err != nil {
				return nil, err
			}
			return a.workspaces.SetLimits(a.Ctx, args[0], wanted)
		})
	limits = limitFlags(cmd)
	return cmd
}

func (a *app) forkCommand() *cobra.Command {
	return a.unreviewedFlag(a.workspaceVerb("fork WORKSPACE NEW", "Copy a workspace with all its files, under new credentials",
		func(args []string) (*workspace.Workspace, error) {
			return a.workspaces.Fork(a.Ctx, args[0], args[1], a.allowUnreviewed)
		}))
}

// askTrust leaves a script to the Manager, whose refusal lists the grants.
func (a *app) askTrust(_ context.Context, request trust.Request) bool {
	return a.Interactive() && a.AskTrust("The project's .dim/workspace.yml", request.Grants)
}

func (a *app) projectTrustCommand() *cobra.Command {
	var revoke bool
	cmd := a.record("trust PROJECT", "Show what a project's workspace.yml asks of this machine, and allow it", a.withWorkspaces(func(args []string) error {
		if revoke {
			revoked, err := a.workspaces.Distrust(args[0])
			if revoked {
				a.Notef("Project %s is no longer trusted. Running workspaces keep what they have until they stop.", args[0])
			} else if err == nil {
				a.Notef("Project %s was not trusted.", args[0])
			}
			return err
		}
		request, err := a.workspaces.Trust(a.Ctx, args[0])
		switch {
		case err != nil:
			return err
		case a.JSON:
			return command.WriteJSONList(a.Out, request.Grants)
		case len(request.Grants) == 0:
			a.Printf("project %s needs no trust\n", args[0])
			return nil
		}
		command.WriteGrants(a.Out, "trusted: project "+args[0]+" may", request.Grants)
		return nil
	}))
	cmd.Flags().BoolVar(&revoke, "revoke", false, "take the approval back")
	return cmd
}
