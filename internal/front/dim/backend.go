package dim

import (
	"strings"

	"github.com/spf13/cobra"

	"paddock/internal/dim/controller"
	"paddock/internal/dim/workspace"
	"paddock/internal/front/doctor"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/state"
)

func (a *app) configureBackendCommand() *cobra.Command {
	cmd := a.Command("configure-backend [BACKEND]", "Check a backend, and have new workspaces run on it", func(args []string) error {
		if controller.InWorkspace() {
			return refusal.New("the backend is the host's to choose: run this outside the workspace")
		}
		chosen, err := a.chooseBackend(args)
		if err == nil {
			err = workspace.ConfigureBackend(chosen)
		}
		if err == nil {
			a.Printf("workspaceBackend: %s\n", chosen)
		}
		return err
	})
	cmd.Long = "The backends are " + strings.Join(workspace.Backends(), ", ") + ". The first is the default, and needs no step.\n" +
		"Without a name, it takes the only one that works, or asks. A workspace keeps the backend that it was created with."
	cmd.ValidArgs = workspace.Backends()
	return cmd
}

// chooseBackend returns one that works.
func (a *app) chooseBackend(named []string) (string, error) {
	root, err := state.DimDir()
	if err != nil {
		return "", err
	}
	if len(named) > 0 {
		if err = workspace.CheckBackend(named[0]); err == nil {
			_, err = doctor.Backend(named[0], root).Run(a.Ctx)
		}
		return named[0], refusal.Wrap(err)
	}
	var working []string
	for _, name := range workspace.Backends() {
		if detail, err := doctor.Backend(name, root).Run(a.Ctx); err != nil {
			a.Notef("%s does not work: %v", name, err)
		} else {
			working = append(working, name)
			a.Notef("%s works: %s", name, detail)
		}
	}
	if len(working) == 0 {
		return "", refusal.New("no backend works here: fix one of those above")
	}
	for _, name := range working {
		if len(working) == 1 || a.Interactive() && a.Confirm("Use "+name+"?") {
			return name, nil
		}
	}
	return "", refusal.New("name one of those that work: dim doctor configure-backend %s", strings.Join(working, "|"))
}
