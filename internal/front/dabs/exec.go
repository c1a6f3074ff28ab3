package dabs

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"paddock/internal/box"
	"paddock/internal/driver"
	"paddock/internal/front/command"
)

func (a *app) execCommand() *cobra.Command {
	var wanted driver.Command
	cmd := a.command("exec [flags] <node> [--] [command...]", "Run a command in a live box, or open a shell there", func(args []string) error { return a.exec(args[0], args[1:], wanted) })
	cmd.Long = "After -- the words run as they are. Without it they form one line for sh -c.\n" +
		"With no words it opens your shell if the box has that, and else bash or sh.\n" +
		"The exit status is the command's."
	cmd.Example = "  dabs exec dev -- make test\n  dabs exec dev 'ls | wc -l'\n  dabs exec -e DEBUG=1 -w /tmp dev sh"
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringArrayVarP(&wanted.Env, "env", "e", nil, "set `NAME=value`, or pass on your own NAME")
	flags.StringVarP(&wanted.Workdir, "workdir", "w", "", "start in this `folder` of the box")
	flags.StringVarP(&wanted.User, "user", "u", "", "run as this `name` or uid, with an optional :group")
	return cmd
}

func (a *app) exec(handle string, words []string, wanted driver.Command) error {
	switch {
	case len(words) == 0:
		wanted.Argv = nearestShell()
	case words[0] == "--":
		wanted.Argv = words[1:]
	default:
		wanted.Argv = []string{"sh", "-c", strings.Join(words, " ")}
	}
	if len(wanted.Argv) == 0 {
		return command.Usagef("exec needs a command after --")
	}
	for i, variable := range wanted.Env {
		name, _, hasValue := strings.Cut(variable, "=")
		value, isSet := os.LookupEnv(name)
		switch {
		case name == "" || (!hasValue && !isSet):
			return command.Usagef("-e %s: give NAME=value, or the name of a variable that is set", variable)
		case !hasValue:
			wanted.Env[i] = name + "=" + value
		}
	}
	live, err := a.engine.Boxes.Find(handle)
	if err != nil {
		return err
	}
	status, err := a.run(live, wanted)
	if err != nil {
		return err
	}
	return command.Exit(status)
}

// nearestShell is a command that becomes the user's shell, or the nearest that a box has.
// An image may keep that shell in another folder, so its bare name is tried too.
func nearestShell() []string {
	const script = `for name do found=$(command -v -- "$name") && [ -x "$found" ] && SHELL=$found exec "$found"; done; exec sh`
	argv := []string{"sh", "-c", script, "sh"}
	if own := os.Getenv("SHELL"); own != "" {
		argv = append(argv, own, filepath.Base(own))
	}
	return append(argv, "bash")
}

// run runs a command in a box on our own streams, and returns its status.
func (a *app) run(live box.Live, wanted driver.Command) (int, error) {
	status, err := a.Attach(func(streams driver.Streams) (int, error) { return live.Run(a.Ctx, wanted, streams) })
	return status, explainGone(err)
}

// explainGone words the error of a command whose box was stopped under it.
func explainGone(err error) error {
	if errors.Is(err, driver.ErrGone) {
		return &command.ExitError{Status: statusKilled, Err: errors.New("the box was stopped while the command ran")}
	}
	return err
}
