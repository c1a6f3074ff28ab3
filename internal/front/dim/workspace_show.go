package dim

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"paddock/internal/dim/controller"
	"paddock/internal/dim/forge"
	"paddock/internal/dim/review"
	"paddock/internal/dim/workspace"
	"paddock/internal/front/command"
	"paddock/internal/front/term"
	"paddock/internal/sys/visible"
)

func (a *app) showWorkspace(m *workspace.Manager, args []string) error {
	w, err := m.Get(args[0])
	if err != nil {
		return err
	}
	return a.printWorkspace(m.Status(w))
}

func (a *app) printWorkspace(s workspace.Status) error {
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
			"image", s.Image, "profiles", strings.Join(s.Profiles, ", "),
			"cpuCount", limit(s.CPUCount, defaults.CPUs), "memory", limit(s.Memory, defaults.Memory), "pidsLimit", limit(s.PidsLimit, defaults.Pids),
			"lastSetup", lastSetup, "createdAt", s.CreatedAt.Format(time.RFC3339), "updatedAt", s.UpdatedAt.Format(time.RFC3339))
	}
	return printRecord(a, s, pairs...)
}

// A listed workspace is one with its work.
type listed struct {
	workspace.Status
	Branch string `json:"branch"`
	// Unpushed sums up Work. It is "unknown" if that could not be read in full.
	Unpushed   string           `json:"unpushed"`
	Work       []workspace.Work `json:"work"`
	Unreadable []string         `json:"unreadable,omitempty"`
	Reviews    []int            `json:"reviews"`
}

func (a *app) listWorkspaces(m *workspace.Manager, _ []string) error {
	all, err := m.List()
	if err != nil {
		return err
	}
	rows := make([]listed, len(all))
	var searches errgroup.Group
	searches.SetLimit(2 * runtime.GOMAXPROCS(0))
	for i, w := range all {
		searches.Go(func() error {
			row := &rows[i]
			row.Status, row.Unpushed, row.Work, row.Reviews = m.Status(w), "unknown", []workspace.Work{}, []int{}
			if row.Phase == workspace.Creating {
				return nil
			}
			found, err := m.GlanceAtUnpushed(a.Ctx, w)
			work := found.Work
			row.Work, row.Unreadable = append(row.Work, work...), found.Unreadable
			if err == nil && len(found.Unreadable) == 0 {
				row.Unpushed = workspace.Summary(work...)
			}
			if root := slices.IndexFunc(work, workspace.Work.IsRoot); root >= 0 {
				row.Branch = cmp.Or(work[root].Branch, "(detached)")
			}
			return nil
		})
	}
	_ = searches.Wait()
	a.addReviews(rows)
	return command.List(a.Frame, rows, []string{"name", "projectName", "phase", "runtimeBackend", "rootRef", "branch", "unpushed", "review"}, func(l listed) []string {
		var reviews []string
		for _, number := range l.Reviews {
			reviews = append(reviews, "#"+strconv.Itoa(number))
		}
		return []string{l.Name, l.ProjectName, string(l.Phase), l.Backend, l.RootRef,
			cmp.Or(visible.Line(l.Branch), "-"), cmp.Or(l.Unpushed, "-"), cmp.Or(strings.Join(reviews, " "), "-")}
	})
}

// addReviews finds the active reviews that a workspace opened, or that are of its branch.
func (a *app) addReviews(rows []listed) {
	byProject := map[string][]review.Review{"": nil}
	for i, row := range rows {
		reviews, known := byProject[row.ProjectName]
		if !known {
			var err error
			if reviews, err = controller.ReviewList.Do(a.Ctx, controller.Listing{Project: row.ProjectName}); err != nil {
				a.Notef("cannot list the reviews of %s: %v", row.ProjectName, err)
			}
			byProject[row.ProjectName] = reviews
		}
		for _, r := range reviews {
			if r.Author == (forge.Actor{Workspace: row.Name}).String() || (r.Repository == row.RootAlias && forge.Short(r.Branch) == row.Branch) {
				rows[i].Reviews = append(rows[i].Reviews, r.Number)
			}
		}
	}
}

func (a *app) workspaceLogsCommand() *cobra.Command {
	return a.Command("logs WORKSPACE", "Print the output of the last setup", a.withWorkspaces(func(m *workspace.Manager, args []string) error {
		w, err := m.Get(args[0])
		if err != nil {
			return err
		}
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
	}))
}
