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
		}
		if !slices.Contains(profiles, name) {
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
	// All that is wrong with the request is reported at once.
	var profilesErr, limitsErr, imageErr, backendErr error
	r.Profiles, profilesErr = CheckProfiles(q.Profiles)
	r.Limits.Variables, limitsErr = cgroup.LimitsFromEnv("DIM_WORKSPACE")
	r.Image, imageErr = ChosenImage()
	r.Backend, backendErr = ConfiguredBackend()
	variablesErr := checkRuntimeVariables()
	return r, refusal.Wrap(errors.Join(profilesErr, limitsErr, imageErr, backendErr, variablesErr))
}

func defaultUserName(workspace string) string  { return "dim/" + workspace }
func defaultUserEmail(workspace string) string { return workspace + "@dim.invalid" }

// Create makes a workspace and sets it up, or finishes one that the same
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
	}
	if err == nil {
		// An earlier create was cut short before anyone could work there.
		err = h.undoCreate(ctx)
		h.lock.Unlock()
	}
	if err != nil && !project.IsMissing(err) {
		return nil, err
	}
	h, err = m.createAndBoot(ctx, r, root, func(h held) error { return h.fillFromRoot(ctx, root) })
	if err != nil {
		return nil, err
	}
	defer h.lock.Unlock()
	h.pullLargeFiles(ctx, root)
	return h.Workspace, h.setUpOrRecord(ctx, false)
}

// isMade is false only if nothing can have run in the workspace, so that it holds no work.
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

// createAndBoot claims a name, has fill provide the files, and boots. The caller
// unlocks the workspace. A failure leaves nothing of it.
func (m *Manager) createAndBoot(ctx context.Context, r Record, root Root, fill func(held) error) (held, error) {
	plan, err := m.prepare(ctx, r, root)
	if err != nil {
		return held{}, err
	}
	defer plan.Release()
	record := node.Record{ID: r.Name, Kind: node.Box, Persistent: true, Instance: node.NewInstance(strings.ReplaceAll(r.Name, ".", "-"))}
	record.Target = targets.RecordedName(r.Backend)
	lock, err := m.Engine.Nodes.Create(record)
	if errors.Is(err, node.ErrTaken) {
		return held{}, refusal.New("workspace %s exists: choose another name", r.Name)
	} else if err != nil {
		return held{}, err
	}
	h := held{&Workspace{Record: r, node: lock.Node}, m, lock}
	err = h.save()
	if err == nil {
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
		defer lock.Unlock()
		return held{}, errors.Join(err, h.undoCreate(context.WithoutCancel(ctx)))
	}
	return h, nil
}

func (h held) undoCreate(ctx context.Context) error {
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

// fillFromRoot gives a new workspace its hooks and checkout. Git may write the checkout
// from the host only now, before any box has had the folder.
func (h held) fillFromRoot(ctx context.Context, root Root) error {
	if err := h.takeHooks(ctx, root); err != nil {
		return err
	}
	if err := os.MkdirAll(h.path(filesName), 0o755); err != nil {
		return err
	}
	const firstOrdinaryID = 1000 // the user's, in most images
	err := root.bare().CloneTo(ctx, h.path(filesName, filepath.Base(projectPath)), clone.Clone{
		URL: h.rootURL(), Branch: root.Ref, Commit: root.Commit,
		Owner: userns.Owner{UID: firstOrdinaryID, GID: firstOrdinaryID},
	})
	if err != nil || root.ProtectionPhase == project.ProtectionApplied {
		return err
	}
	return h.Controller.Protect(ctx, forge.Repo{Project: h.ProjectName, Alias: root.Alias})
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
	}
	if _, err := m.find(newName); err == nil {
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
		made, err := m.createAndBoot(ctx, original.forkedAs(newName), root, func(h held) error {
			// The original is free again while the fork boots.
			defer original.lock.Unlock()
			if err := m.Engine.Launcher.CopyPersistent(ctx, original.node, h.node, filesName, runName); err != nil {
				return fmt.Errorf("copy workspace %s: %w\nIf it is busy, stop it first", name, err)
			}
			return nil
		})
		if err != nil {
			return err
		}
		defer made.lock.Unlock()
		fork = made.Workspace
		return made.setUpOrRecord(ctx, allowUnreviewed)
	})
	return fork, err
}

// forkedAs keeps the name of the Compose project, so that its volumes carry over.
func (r Record) forkedAs(name string) Record {
	if r.GitUserName == defaultUserName(r.Name) {
		r.GitUserName = defaultUserName(name)
	}
	if r.GitUserEmail == defaultUserEmail(r.Name) {
		r.GitUserEmail = defaultUserEmail(name)
	}
	r.ID, r.Name, r.CreatedAt = uuid.NewString(), name, time.Now().UTC()
	r.Phase, r.Error = Creating, ""
	return r
}
