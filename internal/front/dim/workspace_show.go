package dim

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"paddock/internal/dim/query"
	"paddock/internal/dim/workspace"
	"paddock/internal/front/command"
	"paddock/internal/front/taskview"
	"paddock/internal/front/term"
	"paddock/internal/sys/visible"
)

func (a *app) printWorkspace(w *workspace.Workspace) error {
	s := a.workspaces.Status(a.Ctx, w)
	defaults := workspace.DefaultLimits().Spell()
	limit := func(value, usual string) string {
		return cmp.Or(value, "none (the default of "+usual+" is not in force: this account cannot set limits here)")
	}
	lastSetup := ""
	if s.LastSetup != nil && s.LastSetup.ExitCode != nil {
		lastSetup = fmt.Sprintf("status %d at %s", *s.LastSetup.ExitCode, s.LastSetup.CompletedAt.Format(time.RFC3339))
	}
	pairs := []string{"name", s.Name, "projectName", s.ProjectName, "phase", string(s.Phase), "error", s.Error}
	if s.Phase != workspace.Failed {
		pairs = append(pairs, "runtimeBackend", s.Backend, "rootRef", s.RootRef, "rootCommit", s.RootCommit, "projectPath", s.ProjectPath,
			"image", s.Image, "warmState", s.WarmState, "profiles", strings.Join(s.Profiles, ", "),
			"cpuCount", limit(s.CPUCount, defaults.CPUs), "memory", limit(s.Memory, defaults.Memory), "pidsLimit", limit(s.PidsLimit, defaults.Pids),
			"lastSetup", lastSetup, "createdAt", s.CreatedAt.Format(time.RFC3339), "updatedAt", s.UpdatedAt.Format(time.RFC3339))
	}
	if s.Run != nil {
		pairs = append(pairs, "command", s.Command, "status", taskview.Status(s.Standing), "message", taskview.Message(s.Standing), "since", s.Since.UTC().Format(time.RFC3339))
	}
	return printRecord(a, s, pairs...)
}

func (a *app) listWorkspaces([]string) error {
	rows, err := query.Workspaces(a.Ctx, a.workspaces)
	if err != nil {
		return err
	}
	header := []string{"name", "projectName", "phase", "runtimeBackend", "rootRef", "branch", "unpushed", "review", "status"}
	return command.List(a.Frame, rows, header, func(w query.Workspace) []string {
		var reviews []string
		for _, number := range w.Reviews {
			reviews = append(reviews, "#"+strconv.Itoa(number))
		}
		return []string{w.Name, w.ProjectName, string(w.Phase), w.Backend, w.RootRef,
			cmp.Or(visible.Line(w.Branch), "-"), cmp.Or(w.Unpushed, "-"), cmp.Or(strings.Join(reviews, " "), "-"), statusCell(w.Run)}
	})
}

// statusCell adds the start of the run's message, such as its question.
func statusCell(run *workspace.Run) string {
	if run == nil {
		return "-"
	}
	if message := taskview.Message(run.Standing); message != "" {
		return fmt.Sprintf("%s: %.40s", run.Status, message)
	}
	return taskview.Status(run.Standing)
}

func (a *app) workspaceLogsCommand() *cobra.Command {
	var ofRun, follow bool
	cmd := a.Command("logs WORKSPACE", "Print the output of the last setup, or of the detached run", a.withWorkspace(func(w *workspace.Workspace, _ []string) error {
		if ofRun || follow {
			return a.printRunLog(w, follow)
		}
		return a.printSetupLog(w)
	}))
	cmd.Flags().BoolVar(&ofRun, "run", false, "print what the detached run has printed, as readable text")
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "as --run, but keep printing until it ends, and exit with its status")
	return cmd
}

func (a *app) printSetupLog(w *workspace.Workspace) error {
	log, err := os.Open(w.LogPath())
	if errors.Is(err, fs.ErrNotExist) {
		a.Notef("Workspace %s has run no setup hook.", w.Name)
		return nil
	} else if err != nil {
		return err
	}
	defer log.Close()
	_, err = io.Copy(term.Safe(a.Out), log)
	return err
}
