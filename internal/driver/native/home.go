//go:build linux

package native

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"paddock/internal/driver"
	"paddock/internal/sys/state"
)

// homeEntries are the user's home, with the folders in it that mounts need, its default settings, and the links into it.
func (p *plan) homeEntries() []entry {
	if p.Account.Home == "" {
		return nil
	}
	home := driver.HomeIn(convert[string](p.Env), string(p.Account.Home))
	paths := append(convert[string](p.Sockets), string(p.Workdir))
	for _, b := range p.Binds {
		paths = append(paths, string(b.Target))
	}
	var files []entry
	if p.HomeFiles {
		for _, file := range driver.HomeFiles(home) {
			paths = append(paths, file.Path)
			files = append(files, entry{Path: text(file.Path), Mode: 0o644, Content: text(file.Content), UsersOwn: true})
		}
	}
	entries := []entry{{Path: p.Account.Home, Mode: fs.ModeDir | 0o700, UsersOwn: true}}
	for _, dir := range driver.FoldersInHome(home, paths) {
		entries = append(entries, entry{Path: text(dir), Mode: fs.ModeDir | 0o755, UsersOwn: true})
	}
	return slices.Concat(entries, files, p.linksFromHostHome(home, append(paths, home)))
}

// linksFromHostHome give what is mounted from ~ to the same place under ~ its
// path on the host as well. Installers write that path into links and #! lines.
// No link takes the place of one of the paths that the box uses.
func (p *plan) linksFromHostHome(home string, used []string) []entry {
	hostHome := os.Getenv("HOME")
	if !filepath.IsAbs(hostHome) {
		return nil
	}
	var links []entry
	for _, b := range p.Binds {
		rest, err := filepath.Rel(home, string(b.Target))
		if err != nil || !filepath.IsLocal(rest) {
			continue
		}
		written := filepath.Join(hostHome, rest)
		real, err := filepath.EvalSymlinks(written)
		if err != nil || (string(b.Source) != real && string(b.Source) != written) {
			continue
		}
		for _, onHost := range slices.Compact([]string{written, real}) {
			inTheWay := slices.ContainsFunc(used, func(path string) bool { return state.Within(path, onHost) })
			if !inTheWay {
				links = append(links, entry{Path: text(onHost), Mode: fs.ModeSymlink, Content: b.Target})
			}
		}
	}
	return links
}
