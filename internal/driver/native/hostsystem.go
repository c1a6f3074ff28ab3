//go:build linux

package native

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"paddock/internal/driver"
	"paddock/internal/driver/hostsystem"
	"paddock/internal/guest/rootfs"
	"paddock/internal/sys/wire"
)

// addHostSystem lays out the shell image and returns its PATH.
func (p *bootConfig) addHostSystem(spec driver.Spec) (string, error) {
	view, err := hostsystem.Prepare(spec)
	if err != nil {
		return "", err
	}
	p.Layers = append(p.Layers, wire.Text(view.Layer))
	p.Below = append(p.Below,
		rootfs.Folder("/home", 0o755), rootfs.Folder("/root", 0o700), rootfs.Folder("/run", 0o755),
		rootfs.Folder("/var/tmp", fs.ModeSticky|0o777),
		rootfs.Link("/var/run", "/run"),
		// Bash's own prompt does not say which box it is in.
		rootfs.File("/etc/bash.bashrc", `case $PS1 in '\s-\v\$ ') PS1='\h:\w\$ ' ;; esac`+"\n"),
		rootfs.File("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n"))
	programs := hostsystem.ProgramFolders()
	for _, path := range programs {
		p.showHostPath(path)
	}
	// NixOS's programs find each other through this link into its store.
	const nixSystem = "/run/current-system"
	if target, err := os.Readlink(nixSystem); err == nil {
		p.Below = append(p.Below, rootfs.Link(nixSystem, target))
	}
	for _, mount := range view.Mounts {
		p.Binds = append(p.Binds, rootfs.Bind{Source: wire.Text(mount.Source), Target: wire.Text(mount.Target), ReadOnly: true})
	}
	// Where homes lie under /usr, a new folder takes their place.
	home, err := filepath.EvalSymlinks(os.Getenv("HOME"))
	if err == nil && hostsystem.InProgramFolders(home) && !slices.Contains(programs, home) && !driver.IsMounted(home, view.Mounts) {
		p.Binds = append(p.Binds, rootfs.Bind{Target: wire.Text(home), ReadOnly: true})
	}
	return view.SearchPath, nil
}

// showHostPath mounts a folder of the host at its own path, or copies the link that stands for it.
func (p *bootConfig) showHostPath(path string) {
	if target, err := os.Readlink(path); err == nil {
		p.Below = append(p.Below, rootfs.Link(path, target))
	} else if source, err := filepath.EvalSymlinks(path); err == nil {
		p.Binds = append(p.Binds, rootfs.Bind{Source: wire.Text(source), Target: wire.Text(path), ReadOnly: true})
	}
}
