package dim

import (
	"os"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"paddock/internal/dim/controller"
	"paddock/internal/front/command"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/textfile"
)

func (a *app) forgeCommands() *cobra.Command {
	return command.Group("forge", "Choose the Git host: the embedded one, or Gitea", a.forgeUseCommand(),
		a.record("show", "Say which Git host is in use, and how it is doing", func([]string) error {
			return a.printForge(controller.ForgeShow.Do(a.Ctx, controller.None{}))
		}),
		a.record("sync [PROJECT]", "Exchange pushes, comments and results with Gitea now", func(args []string) error {
			return a.printForge(controller.ForgeSync.Do(a.Ctx, controller.Named{Name: strings.Join(args, "")}))
		}))
}

func (a *app) forgeUseCommand() *cobra.Command {
	var cmd *cobra.Command
	var tokenFile string
	var port int
	q := controller.ForgeRequest{Note: a.Notef}
	cmd = a.record("use embedded|gitea", "Move every project to a Git host", func(args []string) (err error) {
		q.Name = args[0]
		if cmd.Flags().Changed("port") {
			q.Port = &port
		}
		if tokenFile != "" {
			if q.Token, err = a.readToken(tokenFile); err != nil {
				return err
			}
		}
		a.CatchSignals()
		f, err := controller.UseForge(a.Ctx, q)
		err = a.printForge(f, err)
		if err == nil && f.Supervised {
			a.Notef("Sign in at %s with the admin login from `dim admin service credentials --show-secrets`.", f.URL)
		}
		return err
	})
	cmd.Example = `  dim forge use gitea
  dim forge use gitea --url https://git.example.org --token-file token.txt`
	cmd.Flags().StringVar(&q.URL, "url", "", "an existing Gitea; without it, dim runs the gitea on PATH")
	cmd.Flags().StringVar(&tokenFile, "token-file", "", "with --url, a file that holds an access token; - is stdin")
	cmd.Flags().IntVar(&port, "port", 0, "the loopback port of dim's own Gitea (default 3301; 0 picks a free one)")
	cmd.Flags().BoolVar(&q.Force, "force", false, "leave a Gitea even if its latest changes cannot be read")
	return cmd
}

func (a *app) readToken(path string) (_ string, err error) {
	file := a.In
	if path != "-" {
		file, err = os.Open(path)
	}
	text, err := textfile.From(file, err)
	if err != nil {
		return "", refusal.New("read the token: %w", err)
	}
	token := strings.TrimSpace(string(text))
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r >= unicode.MaxASCII }) {
		return "", refusal.New("--token-file %s must hold one access token and nothing else", path)
	}
	return token, nil
}

func (a *app) printForge(f controller.Forge, err error) error {
	if err != nil {
		return err
	}
	pairs := []string{"forge", f.Name, "gitUrl", f.GitURL, "url", f.URL, "account", f.Account, "version", f.Version}
	if f.Supervised {
		pairs = append(pairs, "supervised", "true")
	}
	for _, problem := range f.Problems {
		pairs = append(pairs, "problem", problem)
	}
	return printRecord(a, f, pairs...)
}
