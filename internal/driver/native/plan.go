//go:build linux

package native

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"paddock/internal/driver"
	"paddock/internal/driver/hostsystem"
	"paddock/internal/net/policy"
	"paddock/internal/sys/state"
	"paddock/internal/sys/userns"
)

func dirEntry(path string, mode fs.FileMode) entry {
	return entry{Path: text(path), Mode: fs.ModeDir | mode}
}

func fileEntry(path, content string) entry {
	return entry{Path: text(path), Mode: 0o644, Content: text(content)}
}

// planFor spells out a Spec, so that init only has to follow.
func planFor(ctx context.Context, spec driver.Spec, accounts boxUser) (plan, error) {
	const longestHostname = 64
	hostname := spec.Instance[max(0, len(spec.Instance)-longestHostname):]
	p := plan{
		Dir: text(spec.Dir), Hostname: hostname, Volatile: !spec.Persistent, Network: spec.Network.ForBox(),
		Workdir: text(spec.Workdir), Account: accounts.user, HasRange: userns.HasRange(), Exact: spec.Image.Exact,
		Above: append([]entry{
			dirEntry("/proc", 0o555), dirEntry("/sys", 0o555), dirEntry("/dev", 0o755),
			fileEntry("/etc/hostname", hostname+"\n"),
			fileEntry("/etc/hosts", spec.Network.HostsFile(hostname)),
			fileEntry("/etc/resolv.conf", policy.ResolvConf()),
		}, accounts.files...),
	}
	if p.Workdir == "" {
		p.Workdir = "/"
	}
	p.Below = append(p.Below, entry{Path: p.Workdir, Mode: fs.ModeDir | 0o755, UsersOwn: true})
	if spec.GitConfig != "" {
		p.Below = append(p.Below, fileEntry(driver.GitConfigPath, spec.GitConfig))
	}
	searchPath := driver.StandardPath
	if spec.Image.Host {
		var err error
		if searchPath, err = p.addHostSystem(spec); err != nil {
			return p, err
		}
	}
	if spec.Image.Host {
		spec.Env = append([]string{"SHELL=" + hostsystem.Shell()}, spec.Env...)
	}
	if spec.Image.Host && spec.GitConfig != "" {
		// A Git that is installed under another prefix would look for the file there.
		spec.Env = append([]string{"GIT_CONFIG_SYSTEM=" + driver.GitConfigPath}, spec.Env...)
	}
	p.Env = convert[text](driver.SettlePath(spec.Env, searchPath))
	for _, layer := range spec.Image.Layers {
		layer, err := layerFor(ctx, layer, accounts.user.Owner)
		if err != nil {
			return p, err
		}
		p.Layers = append(p.Layers, text(layer))
	}
	for _, link := range spec.Links {
		p.Above = append(p.Above, entry{Path: text(link.Path), Mode: fs.ModeSymlink, Content: text(link.Target)})
	}
	for _, mount := range spec.Mounts {
		if mount.Target == "/" || state.Within(mount.Target, "/proc") {
			return p, fmt.Errorf("cannot mount %s at %s, which the box needs for itself: choose another path", mount.Source, mount.Target)
		}
		b := bind{Source: text(mount.Source), Target: text(mount.Target), ReadOnly: mount.ReadOnly}
		p.Binds = append(p.Binds, b)
		if spec.UsersFolders && !b.ReadOnly && b.Source != "" {
			p.UsersFolders = append(p.UsersFolders, b)
		}
	}
	slices.SortStableFunc(p.Binds, func(a, b bind) int {
		return strings.Count(string(a.Target), "/") - strings.Count(string(b.Target), "/")
	})
	for _, socket := range spec.Sockets {
		p.Sockets = append(p.Sockets, text(socket.Target))
	}
	p.HomeFiles = driver.NeedsHomeFiles(spec.Mounts)
	if !spec.Image.Exact {
		// First, since a folder is root's if something inside it comes before it.
		p.Below = slices.Concat([]entry{dirEntry("/tmp", fs.ModeSticky|0o777)}, p.homeEntries(), p.Below)
	}
	p.addLocale(spec)
	p.Nested, p.ByRoot = spec.Nested, os.Geteuid() == 0
	if spec.Nested.IsEngine() {
		if err := p.addEngine(spec.Nested); err != nil {
			return p, err
		}
	}
	if spec.Publish {
		if err := p.addDoor(spec.Image); err != nil {
			return p, err
		}
	}
	return p, nil
}
