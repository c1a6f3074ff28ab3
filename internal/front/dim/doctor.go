package dim

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"paddock/internal/box"
	"paddock/internal/dim/controller"
	"paddock/internal/dim/workspace"
	"paddock/internal/front/doctor"
	"paddock/internal/front/term"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/state"
)

func (a *app) doctorCommand() *cobra.Command {
	var probe bool
	cmd := a.record("doctor", "Check that workspaces can run here, and say how to fix what is missing", func([]string) error {
		if probe {
			return doctor.Probe(a.ctx)
		}
		return a.doctor()
	})
	cmd.Flags().BoolVar(&probe, doctor.ProbeFlag, false, "")
	_ = cmd.Flags().MarkHidden(doctor.ProbeFlag)
	cmd.AddCommand(a.configureBackendCommand())
	cmd.Long = "Boots real boxes, asks each configured target, and starts the controller.\n" +
		"Each line has ok, warn or fail, a name and a detail, with tabs between unless on a terminal. A failure exits 1."
	return cmd
}

func (a *app) doctor() error {
	if controller.InWorkspace() {
		return refusal.New("doctor checks the host: run it outside the workspace")
	}
	root, err := state.DimDir()
	if err != nil {
		return err
	}
	engine, err := box.Open(func(message string) { a.note("%s", message) })
	if err != nil {
		return err
	}
	var findings []doctor.Finding
	checks := append(doctor.Checks(engine, root), doctor.Check{Name: "controller", Run: checkController})
	if backend, err := workspace.ConfiguredBackend(); err != nil {
		checks = append(checks, doctor.Check{Name: "backend", Run: func(context.Context) (string, error) { return "", err }})
	} else if backend != workspace.Backends()[0] {
		checks = append(checks, doctor.Backend(backend, root))
	}
	healthy, err := doctor.Run(a.ctx, checks, func(f doctor.Finding) {
		switch findings = append(findings, f); {
		case a.json:
		case term.IsTerminal(a.Out):
			term.Printf(a.Out, "%s\n", f.Aligned(checks))
		default:
			detail := strings.NewReplacer(":\n", ": ", "\n", "; ").Replace(f.Detail)
			term.Printf(a.Out, "%s\t%s\t%s\n", f.Verdict, f.Name, strings.Join(strings.Fields(detail), " "))
		}
	})
	if err == nil && a.json {
		err = term.JSONList(a.Out, findings)
	}
	if err == nil && !healthy {
		return exitStatus(1)
	}
	return err
}

func checkController(ctx context.Context) (string, error) {
	status, err := controller.ControllerStatus.Do(ctx, controller.None{})
	return fmt.Sprintf("process %d, with the Git host at %s", status.PID, status.GitURL), err
}
