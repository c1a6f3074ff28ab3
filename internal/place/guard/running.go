package guard

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/git"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// disarm deals with one folder while the box runs. Unlike Finish it leaves
// what Git in the box still needs and a Git on the host does not run by itself:
// a rebase's plan, borrowed objects, and pointers that lead nowhere here.
func (g *watcher) disarm(root, dir *filetree.Dir, at folder, entries []filetree.Entry, hasPointer bool) {
	if hasPointer {
		g.attempt(root, at.source, filepath.Join(at.path, ".git"), func(d *disarmer) error { return d.pointer(dir) })
	}
	if at.gitDir != "" {
		g.attempt(root, at.source, at.gitDir, func(d *disarmer) error { return d.insideGitDir(root, dir, at, entries) })
	}
	if !g.candidates[at] {
		return
	}
	g.attempt(root, at.source, at.path, func(d *disarmer) error {
		// Settings first, since git status is enough to run those. No failure stops the rest.
		var failures []error
		for _, name := range []string{"config", "config.worktree"} {
			if stat, err := dir.Stat(name); err == nil && !filetree.IsDir(&stat) && d.mayBeFromBox(dir, name) {
				failures = append(failures, d.config(g.ctx, dir, name))
			}
		}
		failures = append(failures, d.commonDir(dir))
		failures = append(failures, d.links(dir, entries))
		failures = append(failures, d.hooks(dir))
		return errors.Join(failures...)
	})
}

// attempt runs one step on the Git directory or pointer at path, and records what it moved.
func (g *watcher) attempt(root *filetree.Dir, source, path string, step func(*disarmer) error) {
	d := &disarmer{record: g.record, source: source, clean: g.clean}
	// Where the box has locked us out, the whole of it goes aside. Git itself
	// refuses a repository that is another user's.
	if err := step(d); errors.Is(err, fs.ErrPermission) && filepath.Base(path) == ".git" && isOurs(root, path) {
		_ = root.At(path, d.moveAside)
	}
	if len(d.moved) > 0 {
		noteDisarmed(g.dir, filepath.Join(source, path), d.moved)
	}
}

// mayBeFromBox reports whether the box may have written an entry of a Git directory.
func (d *disarmer) mayBeFromBox(gitDir *filetree.Dir, name string) bool {
	return d.changed(gitDir, name) || d.isNew(gitDir)
}

func (d *disarmer) isNew(gitDir *filetree.Dir) bool {
	return d.becameRepository(gitDir) || gitDir.Name() == ".git" && d.changed(gitDir, "")
}

// commonDir allows only the pointer that git worktree add writes, which leads
// to a Git directory that the guard looks at too.
func (d *disarmer) commonDir(gitDir *filetree.Dir) error {
	text, _, err := gitDir.ReadFile("commondir", largestConfig)
	if errors.Is(err, fs.ErrNotExist) || !d.mayBeFromBox(gitDir, "commondir") {
		return nil
	}
	isLinked := filepath.Base(filepath.Dir(filepath.Clean(gitDir.Path))) == "worktrees"
	// It is empty for a moment while Git writes it.
	if err == nil && (len(text) == 0 || isLinked && string(text) == "../..\n") {
		return nil
	}
	return d.moveAside(gitDir, "commondir")
}

// links moves aside the new links in a folder. Through one, Git would write logs and objects anywhere.
func (d *disarmer) links(dir *filetree.Dir, entries []filetree.Entry) error {
	var failures []error
	for _, entry := range entries {
		// With such a link, git init finds out whether links work.
		isProbe := len(entry.Name) == len("tXXXXXX") && entry.Name[0] == 't' && !strings.Contains(entry.Name, ".")
		if entry.IsDir || isProbe && takenForGitDir(dir.Path, entries) || strings.HasSuffix(entry.Name, gitrepo.AsideSuffix) {
			continue
		}
		if stat, err := dir.Stat(entry.Name); err == nil && filetree.IsLink(&stat) && filestamp.Of(&stat).ChangedSince(d.record.Since) {
			failures = append(failures, d.moveAside(dir, entry.Name))
		}
	}
	return errors.Join(failures...)
}

func (d *disarmer) hooks(gitDir *filetree.Dir) error {
	var failures []error
	isNew := d.isNew(gitDir)
	if stat, err := gitDir.Stat("hooks"); err == nil && filetree.IsLink(&stat) && isNew {
		return d.moveAside(gitDir, "hooks")
	}
	hooks, err := gitDir.Sub("hooks")
	if filetree.Absent(err) {
		return nil
	} else if err != nil {
		return err
	}
	defer hooks.Close()
	entries, err := hooks.Read()
	failures = append(failures, err)
	for _, entry := range entries {
		if !entry.IsDir && isHookName(entry.Name) && (isNew || d.changed(hooks, entry.Name)) {
			failures = append(failures, d.disable(hooks, entry.Name))
		}
	}
	return errors.Join(failures...)
}

// disable takes away a hook's right to run. It keeps its name if it can, since
// whatever installs it may not have finished. Finish moves it aside.
func (d *disarmer) disable(hooks *filetree.Dir, name string) error {
	const executable = 0o111
	stat, err := hooks.Stat(name)
	if err != nil || filetree.IsRegular(&stat) && stat.Mode&executable == 0 {
		return nil
	}
	file, err := hooks.OpenFile(name)
	if err == nil {
		defer file.Close()
		err = file.Chmod(fs.FileMode(stat.Mode).Perm() &^ executable)
	}
	if err != nil {
		return d.moveAside(hooks, name)
	}
	return nil
}

// insideGitDir deals with a folder below a Git directory. A bare one may be any
// folder of the user's, so only the folders that Git writes count.
func (d *disarmer) insideGitDir(root, dir *filetree.Dir, at folder, entries []filetree.Entry) error {
	inside, _ := filepath.Rel(at.gitDir, at.path)
	if inside == "hooks" {
		return root.In(at.gitDir, d.hooks)
	}
	top, _, _ := strings.Cut(inside, "/")
	if filepath.Base(at.gitDir) != ".git" && !git.OneOf(top, "logs refs reftable objects info worktrees modules") {
		return nil
	}
	return d.links(dir, entries)
}

// pointer deals with a .git that is no folder. Git in the box writes its own
// paths there, which mostly lead nowhere on the host.
func (d *disarmer) pointer(tree *filetree.Dir) error {
	if !d.changed(tree, ".git") && !d.changed(tree, "") {
		return nil
	}
	text, _, err := tree.ReadFile(".git", largestConfig)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil && d.leadsNowhereUnsafe(filepath.Join(d.source, tree.Path), string(text)) {
		return nil
	}
	return d.moveAside(tree, ".git")
}

func (d *disarmer) leadsNowhereUnsafe(tree, pointer string) bool {
	written, isPointer := strings.CutPrefix(strings.TrimRight(pointer, "\r\n"), "gitdir: ")
	if !isPointer {
		return true
	}
	// Git would stop reading at a NUL, and /proc/self means something else to each process.
	if strings.Contains(written, "\x00") || slices.ContainsFunc(strings.Split(written, "/"), func(part string) bool { return part == "proc" || part == "dev" }) {
		return false
	}
	if !filepath.IsAbs(written) {
		written = tree + "/" + written // not cleaned, as ".." after a link starts from its target
	}
	gitDir, err := filepath.EvalSymlinks(written)
	if err != nil {
		return filetree.Absent(err)
	}
	if d.record.Hides(gitDir) {
		return true // the user's own new submodule or worktree
	}
	if state.Within(gitDir, d.source) {
		// The guard looks there too.
		return slices.Contains(d.record.Deep, d.source) && !strings.Contains(gitDir, "/objects/") && !state.Within(gitDir, d.record.Store)
	}
	back, _ := gitrepo.ReadPointer(gitDir, "gitdir", "")
	return back == filepath.Join(tree, ".git") && filepath.Base(filepath.Dir(gitDir)) == "worktrees"
}

func isOurs(root *filetree.Dir, path string) bool {
	stat, err := root.Stat(path)
	return err == nil && int(stat.Uid) == os.Geteuid()
}

// disarmedName has what the guard has moved, for Finish to tell: pairs of a
// Git directory and a name, each ended by a NUL.
const disarmedName = "disarmed"

func noteDisarmed(dir, gitDir string, names []string) {
	const largest = 1 << 20
	file, err := os.OpenFile(filepath.Join(dir, disarmedName), os.O_WRONLY|os.O_APPEND|os.O_CREATE, state.FileMode)
	if err != nil {
		return
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || info.Size() > largest {
		return
	}
	for _, name := range names {
		_, _ = file.WriteString(gitDir + "\x00" + name + "\x00")
	}
}

func readDisarmed(dir string) map[string][]string {
	data, _ := os.ReadFile(filepath.Join(dir, disarmedName))
	moved := map[string][]string{}
	for all := git.SplitFields(data); len(all) >= 2; all = all[2:] {
		moved[all[0]] = append(moved[all[0]], all[1])
	}
	return moved
}
