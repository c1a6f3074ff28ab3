package dim

import (
	"bufio"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"paddock/internal/dim/controller"
	"paddock/internal/dim/project"
	"paddock/internal/front/command"
	"paddock/internal/git"
)

func (a *app) login() (project.Login, error) {
	service, err := controller.ServiceShow.Do(a.Ctx, controller.None{})
	return service.Login(), err
}

func (a *app) xCommands() *cobra.Command {
	cmd := a.Command("git [ARG...]", "Run git, logged in to the Git host", func(args []string) error {
		repo := git.User("")
		if !controller.InWorkspace() { // where git is logged in already
			login, err := a.login()
			if err != nil {
				return err
			}
			repo = login.Apply(repo)
		}
		child := repo.Command(a.Ctx, args...)
		if child.Err != nil {
			return child.Err
		}
		// Unlike dim's own runs of git, this one obeys the caller's GIT_DIR.
		omitted := slices.DeleteFunc(syscall.Environ(), func(variable string) bool { return slices.Contains(child.Env, variable) })
		return syscall.Exec(child.Path, child.Args, append(child.Env, omitted...))
	})
	cmd.DisableFlagParsing = true
	return command.Group("x", "Run a tool with dim's credentials", cmd)
}

func (a *app) gitCommands() *cobra.Command {
	helper := a.Command("credential-helper OPERATION", "Answer Git's request for the Git host's login", a.credentialHelper)
	helper.Hidden = true
	return command.Group("git", "Connect your own Git to the Git host", helper,
		a.Command("setup", "Let plain git log in to the Git host", a.gitSetup))
}

func (a *app) gitSetup([]string) error {
	login, err := a.login()
	if err != nil {
		return err
	}
	key := "credential." + login.Origin
	// The empty helper keeps the user's others from storing the token.
	for _, args := range [][]string{
		{"--replace-all", key + ".helper", ""}, {"--add", key + ".helper", "!dim git credential-helper"}, {"--replace-all", key + ".useHttpPath", "true"},
	} {
		if _, err := git.User("").Run(a.Ctx, append([]string{"config", "--global"}, args...)...); err != nil {
			return err
		}
	}
	a.Notef("Git now logs in to %s through dim.", login.Origin)
	return nil
}

func (a *app) credentialHelper(args []string) error {
	asked := map[string]string{}
	for lines := bufio.NewScanner(a.In); lines.Scan() && lines.Text() != ""; {
		key, value, _ := strings.Cut(lines.Text(), "=")
		asked[key] = value
	}
	if args[0] != "get" {
		return nil
	}
	login, err := a.login()
	if err == nil && asked["protocol"]+"://"+asked["host"] == login.Origin {
		_, err = fmt.Fprintf(a.Out, "username=%s\npassword=%s\n", login.Username, login.Token)
	}
	return err
}
