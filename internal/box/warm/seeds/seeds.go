// Package seeds copies out of the user's download caches what a lock file names, so that
// a setup needs no network for it.
//
// It only reads the caches, and runs nothing. Where a lock file has a package's hash, the
// cached one must match it, so that to know the name of a private package is not enough.
// A seed is only a help: whatever is missing or cannot be read is left for the setup to fetch.
package seeds

import (
	"bytes"
	"context"
	"fmt"
	"hash"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"paddock/internal/sys/filetree"
	"paddock/internal/sys/textfile"
)

// largestRecord is far above any file in which a cache describes a package.
const largestRecord = 64 << 20

// A Project is a folder of a commit, and the manager that installs its dependencies.
type Project struct {
	Manager string
	// File is the name of its lock file.
	File string
	// Read returns a file by its path from the folder, or nothing.
	Read func(name string) []byte
}

// Copy puts a project's seeds in subfolders of dir, each laid out as one manager's cache.
// It fails only if dir cannot be written.
func Copy(ctx context.Context, p Project, dir string) error {
	s := &seeder{Project: p, ctx: ctx, dir: dir}
	switch p.Manager {
	case "npm":
		s.npm()
	case "pnpm":
		s.pnpm()
	case "yarn":
		s.yarn()
	case "bun":
		s.bun()
	case "pip":
		s.pip()
	case "uv":
		s.uv()
	case "go":
		s.goModules()
	case "cargo":
		s.crates()
	case "maven":
		s.maven()
	case "gradle":
		s.gradleWrapper()
	}
	if s.failure != nil {
		return s.failure
	}
	return ctx.Err()
}

// A seeder copies for one project.
type seeder struct {
	Project
	ctx context.Context
	dir string

	failed  sync.Once
	failure error
}

func (s *seeder) fail(err error) {
	if err != nil {
		s.failed.Do(func() { s.failure = fmt.Errorf("copy from your %s cache: %w", s.Manager, err) })
	}
}

// text returns a file of the project with plain line ends.
func (s *seeder) text(name string) string {
	content := bytes.TrimPrefix(s.Read(name), []byte("\uFEFF"))
	return strings.ReplaceAll(string(content), "\r\n", "\n")
}

// A cache is a folder of the user's, and the seeds' folder for it. No link in it is followed,
// since a recipe may have let a box write there.
type cache struct {
	*seeder
	root *filetree.Dir
	into string
}

// from calls use with a cache, if the user has it.
func (s *seeder) from(folder, into string, use func(cache)) {
	real, err := filepath.EvalSymlinks(folder)
	if err != nil || !filepath.IsAbs(real) {
		return
	}
	root, err := filetree.Open(real)
	if err != nil {
		return
	}
	defer root.Close()
	use(cache{s, root, filepath.Join(s.dir, into)})
}

// each does the work for several items at once.
func each[T any](items []T, work func(T)) {
	const atOnce = 8
	var group errgroup.Group
	group.SetLimit(atOnce)
	for _, item := range items {
		group.Go(func() error { work(item); return nil })
	}
	_ = group.Wait() // none fails
}

// isPlain reports whether a path, which a lock file may have chosen, stays below its folder.
func isPlain(name string) bool { return filepath.IsLocal(name) && path.Clean(name) == name }

func (c cache) list(dir string) []filetree.Entry {
	if !isPlain(dir) {
		return nil
	}
	entries, _ := c.root.List(dir)
	return entries
}

// glob returns the paths that match a pattern of ours.
func (c cache) glob(pattern string) []string { return c.globBelow(".", pattern) }

func (c cache) globBelow(folder, pattern string) []string {
	found := []string{folder}
	for part := range strings.SplitSeq(pattern, "/") {
		var deeper []string
		for _, dir := range found {
			for _, entry := range c.list(dir) {
				if matches, _ := path.Match(part, entry.Name); matches {
					deeper = append(deeper, path.Join(dir, entry.Name))
				}
			}
		}
		found = deeper
	}
	return found
}

// open returns nil for what is no plain file of the cache.
func (c cache) open(name string) *os.File {
	if !isPlain(name) || c.ctx.Err() != nil {
		return nil
	}
	file, err := c.root.OpenFile(name)
	if err != nil {
		return nil
	}
	return file
}

func (c cache) read(name string) []byte {
	file := c.open(name)
	if file == nil {
		return nil
	}
	defer file.Close()
	content, _ := filetree.ReadOpen(file, largestRecord)
	return content
}

// digest returns a file's hash in hexadecimal, or nothing.
func (c cache) digest(name string, sum hash.Hash) string {
	file := c.open(name)
	if file == nil {
		return ""
	}
	defer file.Close()
	if _, err := io.Copy(sum, file); err != nil {
		return ""
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// copy makes a seed of a file, and reports whether the cache has it.
func (c cache) copy(name string) bool {
	file := c.open(name)
	if file == nil {
		return false
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return false
	}
	c.write(name, file, info.Mode()&0o100 != 0)
	return true
}

// copyRecord is copy for a manager's note on a download, unless that has a login in a URL.
func (c cache) copyRecord(name string) {
	if content := c.read(name); content != nil && !hasLogin(content) {
		c.write(name, bytes.NewReader(content), false)
	}
}

// copyFolder copies the plain files below a folder.
func (c cache) copyFolder(dir string) {
	for _, entry := range c.list(dir) {
		if name := path.Join(dir, entry.Name); entry.IsDir {
			c.copyFolder(name)
		} else {
			c.copy(name)
		}
	}
}

// write makes a seed that any user of a box can read. It is dated long ago, so that it never replaces what the box has.
func (c cache) write(name string, content io.Reader, isProgram bool) {
	target := filepath.Join(c.into, name)
	mode := os.FileMode(0o644)
	if isProgram {
		mode = 0o755
	}
	if err := makeFolder(filepath.Dir(target)); err != nil {
		c.fail(err)
		return
	}
	file, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if os.IsExist(err) {
		return // two packages share it
	} else if err != nil {
		c.fail(err)
		return
	}
	_, err = io.Copy(file, content)
	c.fail(err)
	c.fail(file.Chmod(mode))
	c.fail(file.Close())
	longAgo := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)
	c.fail(os.Chtimes(target, longAgo, longAgo))
}

// makeFolder is os.MkdirAll for folders that are open to all, whatever the umask.
func makeFolder(dir string) error {
	if filetree.IsRealDir(dir) {
		return nil
	}
	if err := makeFolder(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o755); err != nil && !os.IsExist(err) {
		return err
	}
	return os.Chmod(dir, 0o755)
}

// loginInURL also takes a query, as in a signed address.
var loginInURL = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)https?\\?://(?:[!-.0-~]+@|[!-~]*[?&][\w-]*(?:token|sig|signature|key|secret|password|credential)=)`)
})

func hasLogin(content []byte) bool { return loginInURL().Match(content) }

// found returns the groups of each match of a pattern, in which ^ and $ go by lines.
func found(pattern, text string) [][]string {
	matches := regexp.MustCompile("(?m)"+pattern).FindAllStringSubmatch(text, -1)
	for i := range matches {
		matches[i] = matches[i][1:]
	}
	return matches
}

// firstFolder returns the first absolute path. A relative one would be the project's choice.
func firstFolder(choices ...string) string {
	if i := slices.IndexFunc(choices, filepath.IsAbs); i >= 0 {
		return choices[i]
	}
	return ""
}

func atHome(name string) string { return filepath.Join(os.Getenv("HOME"), name) }

func amongCaches(name string) string {
	dir, _ := os.UserCacheDir() // without one, the path is relative and is not used
	return filepath.Join(dir, name)
}

// setting returns a value from a user's file with lines of NAME=VALUE.
func setting(file, name string) (value string) {
	content, _ := textfile.Read(file) // most are missing
	for line := range strings.Lines(string(content)) {
		if key, text, _ := strings.Cut(line, "="); strings.TrimSpace(key) == name {
			value = strings.Trim(text, " \t\r\n\"'")
		}
	}
	if rest, isAtHome := strings.CutPrefix(value, "~/"); isAtHome {
		return atHome(rest)
	}
	return value
}
