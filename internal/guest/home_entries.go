//go:build linux

package guest

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"paddock/internal/guest/rootfs"
	"paddock/internal/sys/state"
	"paddock/internal/sys/wire"
)

// HomeEntries are the user's home, with the folders in it that mounts need, its default settings, and the links into it.
func (p *Config) HomeEntries() []rootfs.Entry {
	if p.Account.Home == "" {
		return nil
	}
	home := HomeIn(wire.Strings(p.Env), p.Account.Home)
	paths := append(wire.Strings(p.Sockets), string(p.Workdir))
	for _, b := range p.Binds {
		paths = append(paths, string(b.Target))
	}
	var files []rootfs.Entry
	if p.HomeFiles {
		for _, file := range HomeFiles(home) {
			paths = append(paths, file.Path)
			files = append(files, rootfs.Entry{Path: wire.Text(file.Path), Mode: 0o644, Content: wire.Text(file.Content), UsersOwn: true})
		}
	}
	entries := []rootfs.Entry{{Path: wire.Text(p.Account.Home), Mode: fs.ModeDir | 0o700, UsersOwn: true}}
	for _, dir := range FoldersInHome(home, paths) {
		entries = append(entries, rootfs.Entry{Path: wire.Text(dir), Mode: fs.ModeDir | 0o755, UsersOwn: true})
	}
	return slices.Concat(entries, files, p.linksFromHostHome(home, append(paths, home)))
}

// linksFromHostHome give what is mounted from ~ to the same place under ~ its
// path on the host as well. Installers write that path into links and #! lines.
// No link takes the place of one of the paths that the box uses.
func (p *Config) linksFromHostHome(home string, used []string) []rootfs.Entry {
	hostHome := os.Getenv("HOME")
	if !filepath.IsAbs(hostHome) {
		return nil
	}
	var links []rootfs.Entry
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
				links = append(links, rootfs.Link(onHost, string(b.Target)))
			}
		}
	}
	return links
}
