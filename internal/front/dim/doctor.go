package dim

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"paddock/internal/box"
	"paddock/internal/dim/controller"
	"paddock/internal/dim/workspace"
	"paddock/internal/driver/targets"
	"paddock/internal/front/doctor"
	"paddock/internal/front/term"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/state"
)

func (a *app) doctorCommand() *cobra.Command {
	cmd := doctor.Command(a.Frame, "doctor", "Check that workspaces can run here, and say how to fix what is missing", a.doctorChecks, a.formatFinding)
	cmd.AddCommand(a.configureBackendCommand())
	cmd.Long = "Boots real boxes, asks each configured target, and starts the controller.\n" +
		"Each line has ok, warn or fail, a name and a detail, with tabs between unless on a terminal. A failure exits 1."
	return a.JSONFlag(cmd, "print JSON")
}

func (a *app) doctorChecks() ([]doctor.Check, error) {
	if controller.InWorkspace() {
		return nil, refusal.New("doctor checks the host: run it outside the workspace")
	}
	root, err := state.DimDir()
	if err != nil {
		return nil, err
	}
	engine, err := box.New(box.Config{Note: func(message string) { a.Notef("%s", message) }})
	if err != nil {
		return nil, err
	}
	checks := append(doctor.Checks(engine, root), doctor.HelperProgram(), doctor.Check{Name: "controller", Run: checkController})
	if backend, err := workspace.ConfiguredBackend(); err != nil {
		checks = append(checks, doctor.Check{Name: "backend", Run: func(context.Context) (string, error) { return "", err }})
	} else if backend != targets.Backends()[0] {
		checks = append(checks, doctor.Backend(backend, root))
	}
	return checks, nil
}

func (a *app) formatFinding(f doctor.Finding, checks []doctor.Check) string {
	if term.IsTerminal(a.Out) {
		return f.Aligned(checks)
	}
	detail := strings.NewReplacer(":\n", ": ", "\n", "; ").Replace(f.Detail)
	return fmt.Sprintf("%s\t%s\t%s", f.Verdict, f.Name, strings.Join(strings.Fields(detail), " "))
}

func checkController(ctx context.Context) (string, error) {
	status, err := controller.ControllerStatus.Do(ctx, controller.None{})
	return fmt.Sprintf("process %d, with the Git host at %s", status.PID, status.GitURL), err
}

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
	cmd.Long = "The backends are " + strings.Join(targets.Backends(), ", ") + ". The first is the default, and needs no step.\n" +
		"Without a name, it takes the only one that works, or asks. A workspace keeps the backend that it was created with."
	cmd.ValidArgs = targets.Backends()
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
	for _, name := range targets.Backends() {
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
