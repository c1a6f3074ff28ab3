package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/google/uuid"

	"paddock/internal/box/node"
	"paddock/internal/dim/forge"
	"paddock/internal/dim/project"
	"paddock/internal/driver"
	"paddock/internal/driver/targets"
	"paddock/internal/place/clone"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/userns"
)

// A Request asks for a workspace. Empty fields take their defaults.
type Request struct {
	Project, Name             string
	Profiles                  []string
	Limits                    cgroup.Limits
	GitUserName, GitUserEmail string
}

// CheckProfiles returns the profiles without repeats.
func CheckProfiles(given []string) ([]string, error) {
	const longest = 64
	profiles := []string{}
	for _, name := range given {
		if name == "" || len(name) > longest || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_.-") != "" || strings.ContainsAny(name[:1], "_.-") {
			return nil, refusal.New("invalid profile %q: use up to %d of a-z, 0-9, _ . and -, starting with a letter or digit, and one --profile for each", name, longest)
		} else if !slices.Contains(profiles, name) {
			profiles = append(profiles, name)
		}
	}
	return profiles, nil
}

func (q Request) record() (r Record, err error) {
	if err := project.CheckName("workspace name", q.Name); err != nil {
		return r, err
	}
	r = Record{
		ID: uuid.NewString(), Name: q.Name, ProjectName: q.Project, Phase: Creating,
		// Compose takes no dots.
		ComposeProject: "dim-" + strings.ReplaceAll(q.Name, ".", "-"),
		GitUserName:    cmp.Or(q.GitUserName, os.Getenv("DIM_GIT_USER_NAME"), defaultUserName(q.Name)),
		GitUserEmail:   cmp.Or(q.GitUserEmail, os.Getenv("DIM_GIT_USER_EMAIL"), defaultUserEmail(q.Name)),
		Limits:         Limits{Flags: q.Limits}, CreatedAt: time.Now().UTC(),
	}
	for _, text := range []string{r.GitUserName, r.GitUserEmail} {
		if strings.TrimSpace(text) == "" || strings.ContainsAny(text, "<>") || strings.ContainsFunc(text, unicode.IsControl) {
			return r, refusal.New("%q cannot be part of a Git identity: give one line of text without < or >", text)
		}
	}
	var failures [5]error
	r.Profiles, failures[0] = CheckProfiles(q.Profiles)
	r.Limits.Variables, failures[1] = cgroup.LimitsFromEnv("DIM_WORKSPACE")
	r.Image, failures[2] = ChosenImage()
	r.Backend, failures[3] = ConfiguredBackend()
	failures[4] = checkRuntimeVariables()
	return r, refusal.Wrap(errors.Join(failures[:]...))
}

func defaultUserName(workspace string) string  { return "dim/" + workspace }
func defaultUserEmail(workspace string) string { return workspace + "@dim.invalid" }

// Create makes a workspace and sets it up, or takes up one that the same
// request began. A failure before the setup leaves nothing of a new one.
func (m *Manager) Create(ctx context.Context, q Request) (*Workspace, error) {
	r, err := q.record()
	if err != nil {
		return nil, err
	}
	root, err := m.Controller.Root(ctx, q.Project)
	if err != nil {
		return nil, err
	}
	r.ProjectID, r.RootAlias, r.RootRef, r.RootCommit = root.Project.ID, root.Alias, root.Ref, root.Commit
	h, err := m.hold(ctx, q.Name)
	if err == nil && h.isMade() {
		defer h.lock.Unlock()
		return h.Workspace, h.createAgain(ctx, r)
	} else if err == nil {
		// An earlier create was cut short before anyone could work there.
		err = h.unmake(ctx)
		h.lock.Unlock()
	}
	if err != nil && !project.IsMissing(err) {
		return nil, err
	}
	return m.make(ctx, r, root, func(h held) error {
		if err := h.takeHooks(ctx, root); err != nil {
			return err
		}
		if err := h.clone(ctx, root); err != nil || root.ProtectionPhase == project.ProtectionApplied {
			return err
		}
		return m.Controller.Protect(ctx, forge.Repo{Project: q.Project, Alias: root.Alias})
	}, func(h held) error {
		h.pullLargeFiles(ctx, root)
		return h.setUpOrRecord(ctx, false)
	})
}

// isMade is false only where nothing can have run.
func (w *Workspace) isMade() bool {
	_, noFiles := os.Lstat(w.path(filesName))
	return w.Phase != Creating && (noFiles == nil || !errors.Is(w.damage, fs.ErrNotExist))
}

func (h held) createAgain(ctx context.Context, wanted Record) error {
	if err := h.checkMade(); err != nil {
		return err
	}
	if h.ProjectName != wanted.ProjectName || h.Backend != wanted.Backend || h.Limits.Flags != wanted.Limits.Flags || !slices.Equal(h.Profiles, wanted.Profiles) {
		return refusal.New("workspace %s exists, with another project, profiles, backend or limits: see `dim workspace show %[1]s`, or choose another name", h.Name)
	}
	h.Engine.Note(fmt.Sprintf("workspace %s exists: setting it up again", h.Name))
	if !h.running(h.Workspace) {
		if _, err := h.bootAgain(ctx); err != nil {
			return err
		}
	}
	return h.setUpOrRecord(ctx, false)
}

// make claims a name, has fill provide the files, boots, and has finish set up.
func (m *Manager) make(ctx context.Context, r Record, root Root, fill func(held) error, finish func(held) error) (*Workspace, error) {
	plan, err := m.prepare(ctx, r, root)
	if err != nil {
		return nil, err
	}
	defer plan.Release()
	record := node.Record{ID: r.Name, Kind: node.Box, Persistent: true, Instance: node.NewInstance(strings.ReplaceAll(r.Name, ".", "-"))}
	record.Target = targets.RecordedName(r.Backend)
	lock, err := m.Engine.Nodes.Create(record)
	if errors.Is(err, node.ErrTaken) {
		return nil, refusal.New("workspace %s exists: choose another name", r.Name)
	} else if err != nil {
		return nil, err
	}
	defer lock.Unlock()
	h := held{&Workspace{Record: r, node: lock.Node}, m, lock}
	if err = h.save(); err == nil {
		err = fill(h)
	}
	if err == nil {
		// Once it can be entered, it must not pass for one that a retry may delete.
		// Nor must a power cut leave it with files that never reached the disk.
		err = h.settle(SettingUp, "")
	}
	if err == nil {
		err = h.boot(ctx, plan)
	}
	if err != nil {
		return nil, errors.Join(err, h.unmake(context.WithoutCancel(ctx)))
	}
	return h.Workspace, finish(h)
}

func (h held) unmake(ctx context.Context) error {
	if err := h.revoke(ctx); err != nil {
		return err
	}
	_, err := h.Engine.Remover.RemoveLocked(h.lock, discarding(true))
	return err
}

// revoke leaves alone a grant of the same name that belongs to another project.
func (h held) revoke(ctx context.Context) error {
	grant, err := project.NewStore(h.root, nil, "").Grant(h.Name)
	if project.IsMissing(err) || (err == nil && h.damage == nil && grant.Project != h.ProjectName) {
		return nil
	}
	return h.Controller.Revoke(ctx, h.Name)
}

// clone writes the checkout from the host, which is safe only now: no box has had the folder.
func (w *Workspace) clone(ctx context.Context, root Root) error {
	if err := os.MkdirAll(w.path(filesName), 0o755); err != nil {
		return err
	}
	const firstOrdinaryID = 1000 // the user's, in most images
	owner := userns.Owner{UID: firstOrdinaryID, GID: firstOrdinaryID}
	clone := clone.Clone{URL: w.rootURL(), Branch: root.Ref, Commit: root.Commit, Owner: owner}
	return root.bare().CloneTo(ctx, w.path(filesName, filepath.Base(projectPath)), clone)
}

func (h held) pullLargeFiles(ctx context.Context, root Root) {
	if _, err := os.Stat(filepath.Join(root.GitDir, "lfs", "objects")); filetree.Absent(err) {
		return
	}
	command := driver.Command{Argv: []string{"sh", "-c", "git lfs install --local >/dev/null 2>&1 && git lfs pull"}}
	if status, err := h.Exec(ctx, h.Workspace, command, driver.Streams{Out: h.Output, Err: h.Output}); err != nil || status != 0 {
		h.Engine.Note("Git LFS files are left as pointers: install git-lfs in the workspace's image, and run git lfs pull")
	}
}

// Fork copies a workspace with everything that it has installed and written.
// The copy has credentials of its own.
func (m *Manager) Fork(ctx context.Context, name, newName string, allowUnreviewed bool) (fork *Workspace, err error) {
	if err := project.CheckName("workspace name", newName); err != nil {
		return nil, err
	} else if _, err := m.find(newName); err == nil {
		return nil, refusal.New("workspace %s exists: choose another name", newName)
	}
	_, err = m.change(ctx, name, func(original held) error {
		root, err := m.Controller.Root(ctx, original.ProjectName)
		if err == nil {
			_, err = original.hooks(allowUnreviewed)
		}
		if err != nil {
			return err
		}
		// The Compose project keeps its name, so that its volumes carry over.
		r := original.Record
		r.ID, r.Name, r.Phase, r.Error, r.CreatedAt = uuid.NewString(), newName, Creating, "", time.Now().UTC()
		if r.GitUserName == defaultUserName(name) {
			r.GitUserName = defaultUserName(newName)
		}
		if r.GitUserEmail == defaultUserEmail(name) {
			r.GitUserEmail = defaultUserEmail(newName)
		}
		fork, err = m.make(ctx, r, root, func(h held) error {
			defer original.lock.Unlock()
			if err := m.Engine.Launcher.CopyPersistent(ctx, original.node, h.node, filesName, runName); err != nil {
				return fmt.Errorf("copy workspace %s: %w\nIf it is busy, stop it first", name, err)
			}
			return nil
		}, func(h held) error { return h.setUpOrRecord(ctx, allowUnreviewed) })
		return err
	})
	return fork, err
}
