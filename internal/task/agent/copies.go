package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/box/recipe"
	"paddock/internal/box/trust"
	"paddock/internal/driver/hostsystem"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// The most that one box gets of the user's files, which are copied at each boot.
const (
	mostFiles   = 10_000
	mostBytes   = 64 << 20
	largestFile = 8 << 20
)

// briefing is what every agent is told. It takes the name by which the user knows the box.
const briefing = `# Your box

You run in a confined box. The user reviews your work and lands it, so commit it, and do not push.

Network access is limited by policy. A refused host answers with a 403 from dabs, gives "connection refused" or does not resolve; pip may only say that it found no version. Do not retry or work around it: go on with what you can, and ask the user to run ` + "`dabs allow %s HOST`" + ` on their machine.
`

// addCopies gives the box read-only copies of the user's instructions and skills.
func (f *furnisher) addCopies() error {
	c := copier{furnisher: f, wholes: []string{state.RealPathOrSame(f.usersHome)}}
	c.writer = trust.In(f.engine.Dir).Writers()
	for _, folder := range f.Folders {
		c.wholes = append(c.wholes, state.RealPathOrSame(f.onHost(folder.Path)))
	}
	if f.Login != nil {
		c.login, _ = os.Stat(f.onHost(f.Login.File))
	}
	for _, written := range f.toCopy() {
		target := filepath.Join(f.copies, belowHome(written))
		if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
			return err
		}
		if err := c.copy(f.onHost(written), target, nil); err != nil {
			return err
		}
		if written == f.Instructions {
			if err := f.addBriefing(target); err != nil {
				return err
			}
		}
		if filetree.Exists(target) {
			if err := f.mountCopy(target, written); err != nil {
				return err
			}
		}
	}
	f.noteSome("left out of the box, as credentials", c.credentials)
	f.noteSome("left out of the box, as a repository or a box made the link", c.othersLinks)
	f.noteSome("copied without the keys in them", c.masked)
	f.noteSome(fmt.Sprintf("left out of the box, which takes %d files of %d MiB each and %d MiB in all", mostFiles, largestFile>>20, mostBytes>>20), c.excess)
	f.noteSome("left out of the box, as they cannot be read", c.unreadable)
	return nil
}

// toCopy returns the paths that the recipe's patterns stand for, with its instructions first.
func (f *furnisher) toCopy() (paths []string) {
	if f.Instructions != "" {
		paths = append(paths, f.Instructions)
	}
	for _, pattern := range f.Copy {
		for _, written := range f.matches(pattern) {
			isSeeded := slices.ContainsFunc(f.Settings, func(s recipe.AgentSettings) bool { return s.File == written })
			holdsFolder := slices.ContainsFunc(f.Folders, func(folder recipe.AgentFolder) bool { return state.Within(folder.Path, written) })
			if !isSeeded && !holdsFolder && !slices.Contains(paths, written) {
				paths = append(paths, written)
			}
		}
	}
	return paths
}

// matches returns the paths of the user's that a pattern names, in the recipe's spelling.
func (f *furnisher) matches(pattern string) (paths []string) {
	first := strings.IndexAny(pattern, `*?[\`)
	if first < 0 {
		return []string{pattern}
	}
	folder := pattern[:strings.LastIndex(pattern[:first], "/")+1]
	found, _ := fs.Glob(os.DirFS(f.onHost(folder)), strings.TrimPrefix(pattern, folder))
	for _, name := range found {
		paths = append(paths, path.Join(folder, name))
	}
	return paths
}

func (f *furnisher) addBriefing(instructions string) error {
	name := f.Box.ID
	if f.isTask {
		name = f.Place.ID
	}
	text, err := os.ReadFile(instructions)
	if err == nil {
		text = append(text, "\n\n"...)
	}
	return os.WriteFile(instructions, fmt.Appendf(text, briefing, name), 0o644)
}

func (f *furnisher) noteSome(what string, paths []string) {
	const mostNamed = 3
	if len(paths) > mostNamed {
		paths = append(paths[:mostNamed:mostNamed], fmt.Sprintf("and %d more", len(paths)-mostNamed))
	}
	if len(paths) > 0 {
		f.engine.Note(what + ": " + strings.Join(paths, ", "))
	}
}

// A copier follows the user's links, and lists the files that it could not copy as they are.
type copier struct {
	*furnisher
	login                                                fs.FileInfo // the user's own, under whatever name
	wholes                                               []string    // see isPrivate
	files, bytes                                         int64
	credentials, othersLinks, masked, excess, unreadable []string
	// writer names the box that could have made a file's last change.
	writer func(path string, changed int64) string
}

// copy copies a file or folder, if there is one. Above are the folders that lead to it.
func (c *copier) copy(source, target string, above []string) error {
	// The links that lead to its folder have been judged.
	reached := source
	if len(above) > 0 {
		reached = filepath.Join(above[len(above)-1], filepath.Base(source))
	}
	resolved, err := c.follow(reached)
	var info fs.FileInfo
	if err == nil {
		info, err = os.Stat(resolved)
	}
	isCredential := func(path string) bool { return hostsystem.IsPersonalCredential(path, info.IsDir()) }
	switch {
	case errors.Is(err, fs.ErrNotExist), filepath.Base(source) == ".git", slices.Contains(above, resolved):
	case errors.Is(err, errOthersLink):
		c.othersLinks = append(c.othersLinks, source)
	case err != nil:
		c.unreadable = append(c.unreadable, source)
	case isCredential(source), isCredential(resolved), os.SameFile(info, c.login), c.isPrivate(resolved):
		c.credentials = append(c.credentials, source)
	case c.files >= mostFiles || info.Size() > largestFile || c.bytes+info.Size() > mostBytes:
		c.excess = append(c.excess, source)
	case info.IsDir():
		return c.copyFolder(source, target, append(above, resolved))
	case info.Mode().IsRegular():
		return c.copyFile(source, resolved, target, info.Mode())
	}
	return nil
}

// isPrivate knows where a link must not lead: to the whole home or the whole of an
// agent's folder, with their logins and history, or into Paddock's state.
func (c *copier) isPrivate(resolved string) bool {
	return state.Within(resolved, c.engine.Dir) || slices.ContainsFunc(c.wholes, func(whole string) bool { return state.Within(whole, resolved) })
}

func (c *copier) copyFolder(source, target string, above []string) error {
	entries, err := os.ReadDir(source)
	if err != nil {
		c.unreadable = append(c.unreadable, source)
		return nil
	}
	c.files++
	if err := os.MkdirAll(target, 0o755); err != nil {
		return err
	}
	for _, entry := range entries {
		if err := c.copy(filepath.Join(source, entry.Name()), filepath.Join(target, entry.Name()), above); err != nil {
			return err
		}
	}
	return nil
}

func (c *copier) copyFile(source, resolved, target string, mode fs.FileMode) error {
	// A link that has taken its place since is not followed.
	content, err := filetree.ReadBelow("/", resolved[1:], largestFile)
	if err != nil {
		c.unreadable = append(c.unreadable, source)
		return nil
	}
	c.files++
	c.bytes += int64(len(content))
	shown, safe := hostsystem.MaskCredentials(string(content))
	if !safe {
		c.credentials = append(c.credentials, source)
		return nil
	}
	for _, s := range c.Spec.Network.Secrets {
		shown = strings.ReplaceAll(shown, s.Value, s.Placeholder)
	}
	if shown != string(content) {
		c.masked = append(c.masked, source)
	}
	return os.WriteFile(target, []byte(shown), 0o644|mode&0o111)
}
