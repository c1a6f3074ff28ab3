package doctor

import (
	"github.com/spf13/cobra"

	"paddock/internal/front/command"
)

// Command declares a program's doctor. It runs the checks, and prints each
// finding in the given format as it is made. A failure exits 1.
func Command(f *command.Frame, use, short string, list func() ([]Check, error), format func(Finding, []Check) string) *cobra.Command {
	var probe bool
	cmd := f.Command(use, short, func([]string) error {
		if probe {
			return Probe(f.Ctx)
		}
		f.CatchSignals()
		checks, err := list()
		if err != nil {
			return err
		}
		var findings []Finding
		healthy, err := Run(f.Ctx, checks, func(finding Finding) {
			findings = append(findings, finding)
			if !f.JSON {
				f.Printf("%s\n", format(finding, checks))
			}
		})
		if err == nil && f.JSON {
			err = command.WriteJSONList(f.Out, findings)
		}
		if err == nil && !healthy {
			return command.Exit(command.StatusFailure)
		}
		return err
	})
	cmd.Flags().BoolVar(&probe, ProbeFlag, false, "")
	_ = cmd.Flags().MarkHidden(ProbeFlag)
	return cmd
}
