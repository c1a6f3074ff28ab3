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

	"paddock/internal/box"
	"paddock/internal/box/node"
	"paddock/internal/box/warm"
	"paddock/internal/dim/forge"
	"paddock/internal/dim/project"
	"paddock/internal/driver"
	"paddock/internal/driver/targets"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/refusal"
)

// A Request asks for a workspace. Empty fields take their defaults.
type Request struct {
	Project, Name             string
	Profiles                  []string
	Limits                    cgroup.Limits
	GitUserName, GitUserEmail string
	// Fresh runs the setup of the settings from nothing, although there may be a warm state.
	Fresh bool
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
	l, err := m.lock(ctx, q.Name)
	if err == nil && l.isCreated() {
		defer l.lock.Unlock()
		if q.Fresh {
			return nil, refusal.New("workspace %s exists, and keeps its warm state: choose another name", q.Name)
		}
		return l.Workspace, l.createAgain(ctx, r)
	}
	if err == nil {
		// An earlier create was cut short before anyone could work there.
		err = l.undoCreate(ctx)
		l.lock.Unlock()
	}
	if err != nil && !project.IsMissing(err) {
		return nil, err
	}
	l, err = m.createAndBoot(ctx, r, root, func(l locked, plan bootPlan, gathered *box.Gathered) error {
		source := plan.WarmSource(m.Engine)
		source.Fresh = q.Fresh
		state, err := gathered.WarmUp(ctx, source)
		if err != nil {
			return err
		}
		return l.fillFromRoot(ctx, root, state)
	})
	if err != nil {
		return nil, err
	}
	defer l.lock.Unlock()
	l.pullLargeFiles(ctx, root)
	return l.Workspace, l.setUpOrRecord(ctx, false)
}

// isCreated is false only if nothing can have run in the workspace, so that it holds no work.
func (w *Workspace) isCreated() bool {
	_, noFiles := os.Lstat(w.path(filesName))
	return w.Phase != Creating && (noFiles == nil || !errors.Is(w.damage, fs.ErrNotExist))
}

func (l locked) createAgain(ctx context.Context, wanted Record) error {
	if err := l.checkCreated(); err != nil {
		return err
	}
	if l.ProjectName != wanted.ProjectName || l.Backend != wanted.Backend || l.Limits.Flags != wanted.Limits.Flags || !slices.Equal(l.Profiles, wanted.Profiles) {
		return refusal.New("workspace %s exists, with another project, profiles, backend or limits: see `dim workspace show %[1]s`, or choose another name", l.Name)
	}
	l.Engine.Note(fmt.Sprintf("workspace %s exists: setting it up again", l.Name))
	if err := l.bootIfStopped(ctx); err != nil {
		return err
	}
	return l.setUpOrRecord(ctx, false)
}

// A filler provides a new workspace's files, once its image is made.
type filler func(locked, bootPlan, *box.Gathered) error

// createAndBoot claims a name, has fill provide the files, and boots. The caller
// unlocks the workspace. A failure leaves nothing of it.
func (m *Manager) createAndBoot(ctx context.Context, r Record, root Root, fill filler) (locked, error) {
	plan, err := m.prepare(ctx, r, root)
	if err != nil {
		return locked{}, err
	}
	defer plan.Release()
	record := node.Record{ID: r.Name, Kind: node.Box, Persistent: true, Instance: node.NewInstance(strings.ReplaceAll(r.Name, ".", "-"))}
	record.Target = targets.RecordedName(r.Backend)
	lock, err := m.Engine.Nodes.Create(record)
	if errors.Is(err, node.ErrTaken) {
		return locked{}, refusal.New("workspace %s exists: choose another name", r.Name)
	} else if err != nil {
		return locked{}, err
	}
	l := locked{&Workspace{Record: r, node: lock.Node}, m, lock}
	if err := l.fillAndBoot(ctx, plan, fill); err != nil {
		defer lock.Unlock()
		return locked{}, errors.Join(err, l.undoCreate(context.WithoutCancel(ctx)))
	}
	return l, nil
}

func (l locked) fillAndBoot(ctx context.Context, plan bootPlan, fill filler) error {
	if err := l.save(); err != nil {
		return err
	}
	gathered, err := l.gather(ctx, plan)
	if err != nil {
		return err
	}
	defer gathered.Close()
	if err := fill(l, plan, gathered); err != nil {
		return err
	}
	// Once it can be entered, it must not pass for one that a retry may delete.
	// Nor must a power cut leave it with files that never reached the disk.
	if err := l.commitPhase(SettingUp, ""); err != nil {
		return err
	}
	return l.boot(ctx, plan, gathered)
}

func (l locked) undoCreate(ctx context.Context) error {
	if err := l.revokeWorkspaceGrant(ctx); err != nil {
		return err
	}
	_, err := l.Engine.Remover.RemoveLocked(l.lock, discarding(true))
	return err
}

// revokeWorkspaceGrant leaves alone a workspace grant of the same name that belongs to another project.
func (l locked) revokeWorkspaceGrant(ctx context.Context) error {
	grant, err := project.NewStore(l.root, nil, "").WorkspaceGrant(l.Name)
	if project.IsMissing(err) || (err == nil && l.damage == nil && grant.Project != l.ProjectName) {
		return nil
	}
	return l.Controller.Revoke(ctx, l.Name)
}

// fillFromRoot gives a new workspace its hooks, checkout and warm state, which may be nil.
// Git may write the checkout from the host only now, before any box has had the folder.
func (l locked) fillFromRoot(ctx context.Context, root Root, state *warm.State) error {
	if err := l.saveHooks(ctx, root); err != nil {
		return err
	}
	if err := os.MkdirAll(l.path(filesName), 0o755); err != nil {
		return err
	}
	tree := l.path(filesName, filepath.Base(ProjectPath))
	if err := root.bare().CloneTo(ctx, tree, root.cloneAt(root.Commit)); err != nil {
		return err
	}
	if state != nil {
		if err := root.bare().GiveWarm(ctx, state.Tree(), tree, root.Commit); err != nil {
			return err
		}
	}
	if err := l.holdWarm(state); err != nil || root.ProtectionPhase == project.ProtectionApplied {
		return err
	}
	return l.Controller.Protect(ctx, forge.Repo{Project: l.ProjectName, Alias: root.Alias})
}

func (l locked) pullLargeFiles(ctx context.Context, root Root) {
	if _, err := os.Stat(filepath.Join(root.GitDir, "lfs", "objects")); filetree.Absent(err) {
		return
	}
	command := driver.Command{Argv: []string{"sh", "-c", "git lfs install --local >/dev/null 2>&1 && git lfs pull"}}
	if status, err := l.Exec(ctx, l.Workspace, command, driver.Streams{Out: l.Output, Err: l.Output}); err != nil || status != 0 {
		l.Engine.Note("Git LFS files are left as pointers: install git-lfs in the workspace's image, and run git lfs pull")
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
	_, err = m.change(ctx, name, func(original locked) error {
		root, err := m.Controller.Root(ctx, original.ProjectName)
		if err == nil {
			_, err = original.hooks(allowUnreviewed)
		}
		if err != nil {
			return err
		}
		made, err := m.createAndBoot(ctx, original.forkedAs(newName), root, func(l locked, _ bootPlan, _ *box.Gathered) error {
			// The original is free again while the fork boots.
			defer original.lock.Unlock()
			if err := l.fillFromFork(ctx, original.Workspace); err != nil {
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

// fillFromFork gives a new workspace the place, the warm state and the reviewed hooks of another.
func (l locked) fillFromFork(ctx context.Context, original *Workspace) error {
	held, err := l.heldWarm(original)
	if err != nil {
		return err
	}
	defer held.Close()
	if err := l.holdWarm(held); err != nil {
		return err
	}
	if _, err := l.Clone(original).Fork(ctx, l.Clone(l.Workspace).Layout); err != nil {
		return err
	}
	return filetree.Copier{}.Tree(ctx, original.path(runName), l.path(runName))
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
