package dim

import (
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"paddock/internal/dim/ci"
	"paddock/internal/dim/controller"
	"paddock/internal/dim/workspace"
	"paddock/internal/front/command"
	"paddock/internal/front/term"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/refusal"
)

func (a *app) runnerCommands() *cobra.Command {
	named := func(use, short string, call controller.Call[controller.Named, ci.Runner]) *cobra.Command {
		return a.record(use, short, func(args []string) error {
			return a.printRunner(call.Do(a.Ctx, controller.Named{Name: args[0]}))
		})
	}
	return command.Group("runner", "One runner carries out a project's runs, one at a time",
		a.startRunnerCommand("enable", "Give a project a runner, which then gates its merges"),
		a.startRunnerCommand("restart", "Start a runner again, with the defaults as they are now"),
		named("status PROJECT", "Describe a runner", controller.RunnerShow),
		named("stop PROJECT", "Keep runs waiting until the runner is restarted", controller.RunnerStop),
		a.record("list", "List the runners", a.listRunners), a.runnerLogsCommand(), a.disableRunnerCommand(), a.runnerDefaultsCommands())
}

func (a *app) startRunnerCommand(name, short string) *cobra.Command {
	var limits func() (cgroup.Limits, error)
	cmd := a.record(name+" PROJECT", short, func(args []string) error {
		flags, err := limits()
		if err != nil {
			return err
		}
		image, err := workspace.ChosenImage()
		if err != nil {
			return err
		}
		defaults, err := ci.ReadDefaults()
		if err != nil {
			return err
		}
		r, err := controller.RunnerEnable.Do(a.Ctx, ci.Settings{
			Project: args[0], Flags: flags, Defaults: defaults.Chosen, Image: image, SearchPath: os.Getenv("PATH"), Restart: name == "restart",
		})
		if err == nil && r.Unenforced != "" {
			a.Logf("the built-in limits are not all in force: %s", r.Unenforced)
		}
		return a.printRunner(r, err)
	})
	limits = limitFlags(cmd)
	return cmd
}

func (a *app) printRunner(r ci.Runner, err error) error {
	if err != nil {
		return err
	}
	return printRecord(a, r, "projectName", r.Project, "phase", string(r.Phase), "runtime", r.Runtime, "labels", strings.Join(r.Labels, ", "),
		"cpus", r.Resources.CPUs, "memory", r.Resources.Memory, "pidsLimit", r.Resources.Pids,
		"inheritsResources", strconv.FormatBool(r.Inherits), "limitsNotInForce", r.Unenforced, "image", r.Image)
}

func (a *app) listRunners([]string) error {
	return printAll(a, controller.RunnerList, controller.None{}, []string{"projectName", "phase", "cpus", "memory", "pidsLimit"}, func(r ci.Runner) []string {
		return []string{r.Project, string(r.Phase), r.Resources.CPUs, r.Resources.Memory, r.Resources.Pids}
	})
}

func (a *app) runnerLogsCommand() *cobra.Command {
	var follow bool
	cmd := a.Command("logs PROJECT", "Print when runs started and ended", func(args []string) error {
		_, err := a.printLog(ci.Cursor{ID: ci.ID{Project: args[0]}, OfRunner: true, Wait: follow})
		return err
	})
	cmd.Flags().BoolVarP(&follow, "follow", "f", term.IsTerminal(a.Out), "wait for more, as it does on a terminal")
	return cmd
}

func (a *app) disableRunnerCommand() *cobra.Command {
	cmd := a.Command("disable PROJECT", "Delete a runner with its runs, and stop gating merges", func(args []string) error {
		err := a.confirm(a.yes, "delete the runner of "+args[0]+" with its runs and logs, and let reviews merge unchecked")
		if err == nil {
			_, err = controller.RunnerDisable.Do(a.Ctx, controller.Named{Name: args[0]})
		}
		return err
	})
	cmd.Flags().BoolVar(&a.yes, "yes", false, "do not ask")
	return cmd
}

func (a *app) runnerDefaultsCommands() *cobra.Command {
	var limits func() (cgroup.Limits, error)
	set := a.Command("set", "Set all three limits", func([]string) error {
		l, err := limits()
		if err != nil {
			return err
		}
		if l.CPUs == 0 || l.Memory == 0 || l.Pids == 0 {
			return refusal.New("give all of --cpus, --memory and --pids-limit")
		}
		return ci.WriteDefaults(l)
	})
	limits = limitFlags(set)
	return command.Group("defaults", "The limits of runners that were given none, from their next enable or restart", set,
		a.Command("reset", "Go back to the built-in limits", func([]string) error { return ci.WriteDefaults(cgroup.Limits{}) }),
		a.record("show", "Print the limits and where they come from", func([]string) error {
			d, err := ci.ReadDefaults()
			if err != nil {
				return err
			}
			return printRecord(a, d, "cpus", d.Resources.CPUs, "memory", d.Resources.Memory, "pidsLimit", d.Resources.Pids, "source", d.Source)
		}))
}

// limitFlags adds --cpus, --memory and --pids-limit, and returns their reader.
func limitFlags(cmd *cobra.Command) func() (cgroup.Limits, error) {
	var given cgroup.Spelled
	flags := cmd.Flags()
	flags.StringVar(&given.CPUs, "cpus", "", "the most processors to use, a `number` such as 2 or 0.5")
	flags.StringVar(&given.Memory, "memory", "", "the most memory, a `size` such as 6g")
	flags.StringVar(&given.Pids, "pids-limit", "", "the highest `number` of processes and threads")
	return func() (cgroup.Limits, error) {
		if err := command.RefuseBlank(flags, "cpus", "memory", "pids-limit"); err != nil {
			return cgroup.Limits{}, refusal.Wrap(err)
		}
		limits, err := given.Parse()
		return limits, refusal.Wrap(err)
	}
}
