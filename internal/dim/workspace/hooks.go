package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"paddock/internal/dim/forge"
	"paddock/internal/driver"
	"paddock/internal/place/clone"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/state"
	"paddock/internal/sys/textfile"
)

const (
	setupHook      = "setup.sh"
	entrypointHook = "entrypoint.sh"
	teardownHook   = "teardown.sh"
	composeFile    = "docker-compose.yml"
)

// reviewedName, in the run folder, has a folder for the reviewed commit: its
// .dim as Git checks it out and, beside that, each hook as sh needs it.
const reviewedName = "reviewed"

// largestLog bounds what a setup can make the host keep.
const largestLog = 16 << 20

// saveHooks copies out the hooks of a reviewed commit. They count once it is the RootCommit.
func (w *Workspace) saveHooks(ctx context.Context, root Root) error {
	final := w.path(runName, reviewedName, root.Commit)
	if _, err := os.Lstat(final); err == nil {
		return nil
	}
	pending := final + ".new"
	if err := os.RemoveAll(pending); err != nil {
		return err
	}
	if err := os.MkdirAll(pending, 0o755); err != nil {
		return err
	}
	defer os.RemoveAll(pending)
	if err := root.exportHooks(ctx, pending); err != nil {
		return err
	}
	// Without this, a power cut could leave empty hooks under the final name.
	if err := filetree.SyncTree(pending); err != nil {
		return err
	}
	return os.Rename(pending, final)
}

// exportHooks fills dir as reviewedName describes, if the commit has a .dim.
func (r Root) exportHooks(ctx context.Context, dir string) error {
	listing, err := r.bare().Git().Run(ctx, "ls-tree", "-d", r.Commit, "--", hooksFolder)
	if err != nil || listing == "" {
		return err
	}
	index := filepath.Join(dir, "index")
	defer os.Remove(index)
	if err := r.bare().Export(ctx, r.Commit+":"+hooksFolder, filepath.Join(dir, hooksFolder), index); err != nil {
		return err
	}
	return prepareHooks(dir)
}

// prepareHooks writes each hook beside the exported folder, as UTF-8 with plain newlines.
func prepareHooks(dir string) error {
	hooks, err := os.OpenRoot(filepath.Join(dir, hooksFolder))
	if err != nil {
		return err
	}
	defer hooks.Close()
	for _, name := range []string{setupHook, entrypointHook, teardownHook, composeFile} {
		if _, err := hooks.Lstat(name); err != nil {
			continue
		}
		text, err := textfile.From(hooks.Open(name))
		if err != nil {
			return refusal.New("the hook %s/%s must be a text file, or a link to one within %[1]s: %[3]w", hooksFolder, name, err)
		}
		if err := os.WriteFile(filepath.Join(dir, name), text, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// useCommit makes a commit whose hooks were saved the workspace's reviewed one.
func (w *Workspace) useCommit(root Root) error {
	w.RootCommit = root.Commit
	if err := w.save(); err != nil {
		return err
	}
	all, err := os.ReadDir(w.path(runName, reviewedName))
	for _, other := range all {
		if other.Name() == root.Commit {
			continue
		}
		if err := os.RemoveAll(w.path(runName, reviewedName, other.Name())); err != nil {
			return err
		}
	}
	return err
}

// unreviewed lists the tracked files under .dim that differ from the reviewed
// commit. It asks no program in the workspace, and runs no Git.
func (w *Workspace) unreviewed() (paths []string, err error) {
	tree, err := filetree.Open(w.path(filesName))
	if err != nil {
		return nil, err
	}
	defer tree.Close()
	if tree, err = tree.Sub(filepath.Base(ProjectPath)); err != nil {
		return nil, refusal.New("workspace %s has no checkout at %s: put it back, or discard the workspace", w.Name, ProjectPath)
	}
	defer tree.Close()
	// An index that cannot be read hides only added files, which no reviewed hook names.
	added, _ := clone.Tracked(tree, hooksFolder, len(w.RootCommit)/2)
	reviewed := w.path(runName, reviewedName, w.RootCommit)
	if _, err := os.Stat(reviewed); err != nil {
		return nil, refusal.New("the reviewed hooks of workspace %s are lost: `dim workspace update %[1]s` takes them again", w.Name)
	}
	err = filepath.WalkDir(filepath.Join(reviewed, hooksFolder), func(file string, entry fs.DirEntry, err error) error {
		path := strings.TrimPrefix(file, reviewed+"/")
		added = slices.DeleteFunc(added, func(other string) bool { return other == path })
		if err == nil && !entry.IsDir() && !sameFile(file, tree, path) {
			paths = append(paths, path)
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return slices.Compact(slices.Sorted(slices.Values(append(paths, added...)))), err
}

// sameFile allows for the line endings that the project's attributes ask for.
func sameFile(reviewed string, tree *filetree.Dir, path string) bool {
	if target, err := os.Readlink(reviewed); err == nil {
		var theirs string
		return tree.At(path, func(parent *filetree.Dir, name string) (err error) {
			theirs, err = parent.Readlink(name)
			return err
		}) == nil && theirs == target
	}
	ours, err := os.ReadFile(reviewed)
	theirs, _, theirErr := tree.ReadFile(path, 2*int64(len(ours)))
	plain := func(text []byte) []byte { return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")) }
	return err == nil && theirErr == nil && bytes.Equal(plain(ours), plain(theirs))
}

// hooks says where a workspace's hooks are, as seen from the host and from its box.
type hooks struct {
	host, inside string
}

// hooks returns the reviewed ones. If the checkout's differ it refuses, or,
// where the person on the host allows it, returns the checkout's.
func (w *Workspace) hooks(allowUnreviewed bool) (hooks, error) {
	changed, err := w.unreviewed()
	switch {
	case err != nil:
		return hooks{}, err
	case len(changed) == 0:
		return hooks{w.path(runName, reviewedName, w.RootCommit), runPath + "/" + reviewedName + "/" + w.RootCommit}, nil
	case allowUnreviewed:
		return hooks{w.path(filesName, filepath.Base(ProjectPath), hooksFolder), ProjectPath + "/" + hooksFolder}, nil
	}
	const most = 20
	if len(changed) > most {
		changed = append(changed[:most], fmt.Sprintf("and %d more", len(changed)-most))
	}
	return hooks{}, refusal.New("these files of workspace %s differ from the reviewed commit %s:\n  %s\n"+
		"Get them merged and run `dim workspace update %[1]s`, undo the changes, or pass --allow-unreviewed to run them as they are",
		w.Name, forge.Abbrev(w.RootCommit), strings.Join(changed, "\n  "))
}

func (h hooks) has(name string) bool {
	return filetree.Exists(filepath.Join(h.host, name))
}

// script runs a hook under the name that it has in the checkout, so that it
// finds its neighbours by $0.
func (h hooks) script(name string, args ...string) []string {
	return append([]string{"sh", "-c", ". " + h.inside + "/" + name, hooksFolder + "/" + name}, args...)
}

func (h hooks) compose(project string, args ...string) []string {
	return append([]string{"sh", "-c", `exec "${DIM_NESTED_ENGINE:-docker}" compose "$@"`, "dim",
		"--project-name", project, "--project-directory", hooksFolder, "--file", h.inside + "/" + composeFile}, args...)
}

func (h hooks) composeDown(project string) []string {
	return h.compose(project, "--profile", "*", "down", "--remove-orphans")
}

func (r Record) profileFlags() (flags []string) {
	for _, profile := range r.Profiles {
		flags = append(flags, "--profile", profile)
	}
	return flags
}

// RunCommand returns the command for the words of dim workspace run: through the entrypoint, if there is one.
func (m *Manager) RunCommand(w *Workspace, words []string, allowUnreviewed bool) ([]string, error) {
	if _, err := m.Live(w); err != nil {
		return nil, err
	}
	if phase := m.correctedStatus(w).Phase; phase != Ready {
		return nil, refusal.New("workspace %s is in phase %s, not ready: see `dim workspace logs %[1]s`, retry with `dim workspace setup %[1]s`, or enter it with `dim exec`", w.Name, phase)
	}
	found, err := w.hooks(allowUnreviewed)
	if err != nil || !found.has(entrypointHook) {
		return words, err
	}
	return found.script(entrypointHook, words...), nil
}

// setUp runs the setup of a running workspace, and records how it went.
func (l locked) setUp(ctx context.Context, found hooks) error {
	var steps [][]string
	if found.has(setupHook) {
		steps = append(steps, found.script(setupHook, l.profileFlags()...))
	} else if found.has(composeFile) {
		if l.LastSetup != nil && !slices.Equal(l.Profiles, l.ComposeProfiles) {
			steps = append(steps, found.composeDown(l.ComposeProject))
		}
		steps = append(steps, found.compose(l.ComposeProject, append(l.profileFlags(), "up", "--detach", "--build")...))
	}
	l.LastSetup = &Setup{StartedAt: time.Now().UTC()}
	_ = os.Remove(l.LogPath())
	status, err := l.runLogged(ctx, steps)
	l.LastSetup.CompletedAt, l.LastSetup.ExitCode = time.Now().UTC(), &status
	switch {
	case ctx.Err() != nil:
		err = errors.New("it was interrupted")
	case err == nil && status != 0:
		err = fmt.Errorf("it exited with status %d", status)
	case err == nil:
		l.ComposeProfiles = l.Profiles
		return l.commitPhase(Ready, "")
	}
	saveErr := l.commitPhase(SetupError, "setup failed: "+err.Error())
	return errors.Join(saveErr, refusal.New("the setup of workspace %s failed: %w\n"+
		"See `dim workspace logs %[1]s`, look around with `dim exec %[1]s -- sh`, and retry with `dim workspace setup %[1]s`", l.Name, err))
}

// LogPath holds the output of the last setup.
func (w *Workspace) LogPath() string { return w.path(logName) }

func (l locked) runLogged(ctx context.Context, steps [][]string) (status int, err error) {
	if len(steps) == 0 {
		return 0, nil
	}
	file, err := os.OpenFile(l.LogPath(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, state.FileMode)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	if err := l.setPhase(SettingUp, ""); err != nil {
		return 0, err
	}
	output := &setupOutput{shown: l.Output, kept: file}
	for _, argv := range steps {
		status, err = l.Exec(ctx, l.Workspace, driver.Command{Argv: argv}, driver.Streams{Out: output, Err: output})
		if err != nil || status != 0 {
			break
		}
	}
	return status, err
}

// setupOutput never fails: a caller that stops reading must not break a setup.
type setupOutput struct {
	shown, kept io.Writer
	size        int
}

func (o *setupOutput) Write(data []byte) (int, error) {
	_, _ = o.shown.Write(data)
	if o.size <= largestLog {
		_, _ = o.kept.Write(data)
		o.size += len(data)
		if o.size > largestLog {
			_, _ = fmt.Fprintf(o.kept, "\n(the log ends here, at %d MiB)\n", largestLog>>20)
		}
	}
	return len(data), nil
}

// setUpOrRecord runs the setup of a workspace that has just booted or changed. If
// its hooks may not run, it records that as a failed setup.
func (l locked) setUpOrRecord(ctx context.Context, allowUnreviewed bool) error {
	found, err := l.hooks(allowUnreviewed)
	if err != nil {
		saveErr := l.commitPhase(SetupError, "setup did not run: the hooks differ from the reviewed commit")
		return errors.Join(err, saveErr)
	}
	return l.setUp(ctx, found)
}

// tearDown runs the teardown, if there is one and it is reviewed. Its failure stops nothing.
func (l locked) tearDown(ctx context.Context) error {
	found, err := l.hooks(false)
	if err != nil {
		return errors.New("files under .dim differ from the reviewed commit")
	}
	var argv []string
	switch {
	case found.has(teardownHook):
		argv = found.script(teardownHook, l.profileFlags()...)
	case found.has(composeFile):
		argv = found.composeDown(l.ComposeProject)
	default:
		return nil
	}
	if err := l.bootIfStopped(ctx); err != nil {
		return err
	}
	_, err = l.Exec(ctx, l.Workspace, driver.Command{Argv: argv}, driver.Streams{Out: l.Output, Err: l.Output})
	return err
}
