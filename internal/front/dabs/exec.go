package dabs

import (
	"context"
	"math"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"paddock/internal/driver"
)

func (a *app) execCommand() *cobra.Command {
	var wanted driver.Command
	command := &cobra.Command{
		Use:   "exec [flags] <node> [--] <command...>",
		Short: "Run a command in a live box",
		Long: "After -- the words run as they are. Without it they form one line for sh -c.\n" +
			"The exit status is the command's.",
		Example: "  dabs exec dev -- make test\n  dabs exec dev 'ls | wc -l'\n  dabs exec -e DEBUG=1 -w /tmp dev sh",
		Args:    takes(2, math.MaxInt),
		RunE:    a.withEngine(func(ctx context.Context, args []string) error { return a.exec(ctx, args[0], args[1:], wanted) }),
	}
	flags := command.Flags()
	flags.SetInterspersed(false)
	flags.StringArrayVarP(&wanted.Env, "env", "e", nil, "set `NAME=value`, or pass on your own NAME")
	flags.StringVarP(&wanted.Workdir, "workdir", "w", "", "start in this `folder` of the box")
	flags.StringVarP(&wanted.User, "user", "u", "", "run as this `name` or uid, with an optional :group")
	return command
}

func (a *app) exec(ctx context.Context, handle string, words []string, command driver.Command) error {
	command.Argv = []string{"sh", "-c", strings.Join(words, " ")}
	if words[0] == "--" {
		if command.Argv = words[1:]; len(command.Argv) == 0 {
			return usagef("exec needs a command after --")
		}
	}
	for i, variable := range command.Env {
		name, _, hasValue := strings.Cut(variable, "=")
		value, isSet := os.LookupEnv(name)
		switch {
		case name == "" || (!hasValue && !isSet):
			return usagef("-e %s: give NAME=value, or the name of a variable that is set", variable)
		case !hasValue:
			command.Env[i] = name + "=" + value
		}
	}
	live, err := a.engine.FindLive(handle)
	if err != nil {
		return err
	}
	status, err := a.run(newSession(ctx), live, command)
	if err != nil {
		return err
	}
	return exitStatus(status)
}
