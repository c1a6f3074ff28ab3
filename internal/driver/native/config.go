//go:build linux

package native

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"paddock/internal/driver"
	"paddock/internal/driver/hostsystem"
	"paddock/internal/guest"
	"paddock/internal/guest/accounts"
	"paddock/internal/guest/rootfs"
	"paddock/internal/net/policy"
	"paddock/internal/net/secret"
	"paddock/internal/sys/state"
	"paddock/internal/sys/userns"
	"paddock/internal/sys/wire"
)

// A bootConfig is a guest.Config that is being made.
type bootConfig struct {
	guest.Config
	archive   *os.File         // holds the contents of its certificates
	authority secret.Authority // zero for a box whose network needs none
}

// configFor spells out a Spec, so that init only has to follow.
func configFor(ctx context.Context, spec driver.Spec, user boxUser) (p *bootConfig, err error) {
	const longestHostname = 64
	hostname := spec.Instance[max(0, len(spec.Instance)-longestHostname):]
	p = &bootConfig{Config: guest.Config{
		Hostname: hostname, Network: spec.Network.ForBox(), Account: user.account, HasRange: userns.HasRange(), Exact: spec.Image.Exact,
	}}
	p.Layout = rootfs.Layout{
		Dir: wire.Text(spec.Dir), Volatile: !spec.Persistent, Workdir: wire.Text(cmp.Or(spec.Workdir, "/")),
		RootIsOther: p.HasRange && p.Account.Owner != userns.Root, WholeProc: spec.Nested != "",
		Above: append([]rootfs.Entry{
			rootfs.Folder("/proc", 0o555), rootfs.Folder("/sys", 0o555), rootfs.Folder("/dev", 0o755),
			rootfs.File("/etc/hostname", hostname+"\n"),
			rootfs.File("/etc/hosts", spec.Network.HostsFile(hostname, namesOf(spec.Containers)...)),
			rootfs.File("/etc/resolv.conf", policy.ResolvConf()),
		}, user.files...),
	}
	p.Below = append(p.Below, rootfs.Entry{Path: p.Workdir, Mode: fs.ModeDir | 0o755, UsersOwn: true})
	if spec.GitConfig != "" {
		p.Below = append(p.Below, rootfs.File(driver.GitConfigPath, spec.GitConfig))
	}
	searchPath := driver.StandardPath
	if spec.Image.Host {
		searchPath, err = p.addHostSystem(spec)
		if err != nil {
			return p, err
		}
		spec.Env = append([]string{"SHELL=" + hostsystem.Shell()}, spec.Env...)
	}
	if spec.Image.Host && spec.GitConfig != "" {
		// A Git that is installed under another prefix would look for the file there.
		spec.Env = append([]string{"GIT_CONFIG_SYSTEM=" + driver.GitConfigPath}, spec.Env...)
	}
	p.Env = wire.Texts(driver.ResolvePath(spec.Env, searchPath))
	for _, layer := range spec.Image.Layers {
		layer, err := layerFor(ctx, layer, user.account.Owner)
		if err != nil {
			return p, err
		}
		p.Layers = append(p.Layers, wire.Text(layer))
	}
	p.Layers = append(p.Layers, wire.Texts(spec.Image.Warm)...)
	p.Above = slices.Concat(p.Above, temporaryFoldersOver(spec.Links), p.foldersOnTheWay(spec))
	for _, link := range spec.Links {
		p.Above = append(p.Above, rootfs.Link(link.Path, link.Target))
	}
	for _, mount := range spec.Mounts {
		if mount.Target == "/" || state.Within(mount.Target, "/proc") {
			return p, fmt.Errorf("cannot mount %s at %s, which the box needs for itself: choose another path", mount.Source, mount.Target)
		}
		b := rootfs.Bind{Source: wire.Text(mount.Source), Target: wire.Text(mount.Target), ReadOnly: mount.ReadOnly}
		p.Binds = append(p.Binds, b)
		if spec.UsersFolders && !b.ReadOnly && b.Source != "" {
			p.UsersFolders = append(p.UsersFolders, b)
		}
	}
	slices.SortStableFunc(p.Binds, func(a, b rootfs.Bind) int {
		return strings.Count(string(a.Target), "/") - strings.Count(string(b.Target), "/")
	})
	p.addContainers(spec.Containers)
	for _, socket := range spec.Sockets {
		p.Sockets = append(p.Sockets, wire.Text(socket.Target))
	}
	p.HomeFiles = driver.NeedsHomeFiles(spec.Mounts)
	if !spec.Image.Exact {
		// First, since a folder is root's if something inside it comes before it.
		p.Below = slices.Concat([]rootfs.Entry{rootfs.Folder("/tmp", fs.ModeSticky|0o777)}, p.HomeEntries(), p.Below)
	}
	p.addLocale(spec)
	p.Nested, p.ByRoot = spec.Nested, os.Geteuid() == 0
	if spec.Nested.IsEngine() {
		if err := p.AddEngine(spec.Nested); err != nil {
			return p, err
		}
	}
	if spec.Publish {
		if err := p.addPublishing(spec.Image); err != nil {
			return p, err
		}
	}
	if spec.Network.NeedsAuthority() {
		p.authority, err = secret.NewAuthority()
	}
	return p, err
}

func namesOf(containers []driver.Container) (names []string) {
	for _, container := range containers {
		names = append(names, container.Names...)
	}
	return names
}

func (p *bootConfig) addContainers(containers []driver.Container) {
	for _, container := range containers {
		added := rootfs.Container{Root: wire.Text(container.Root)}
		for _, mount := range container.Mounts {
			added.Binds = append(added.Binds, rootfs.Bind{Source: wire.Text(mount.Source), Target: wire.Text(mount.Target), ReadOnly: mount.ReadOnly})
		}
		p.Containers = append(p.Containers, added)
	}
}

// temporaryFoldersOver keeps those open to all that have links in them. The top layer decides a folder's mode.
func temporaryFoldersOver(links []driver.Link) (folders []rootfs.Entry) {
	for _, dir := range []string{"/tmp", "/var/tmp"} {
		if slices.ContainsFunc(links, func(link driver.Link) bool { return link.Path != dir && state.Within(link.Path, dir) }) {
			folders = append(folders, rootfs.Folder(dir, fs.ModeSticky|0o777))
		}
	}
	return folders
}

// foldersOnTheWay let the box's user reach the host's tools, and still write at home when links lie there.
func (p *bootConfig) foldersOnTheWay(spec driver.Spec) (folders []rootfs.Entry) {
	if len(spec.ToolFolders) == 0 {
		return nil
	}
	var links []string
	for _, link := range spec.Links {
		links = append(links, link.Path)
	}
	for _, dir := range guest.FoldersInHome(driver.HomeIn(spec.Env, p.Account.Home), links) {
		folders = append(folders, rootfs.Entry{Path: wire.Text(dir), Mode: fs.ModeDir | 0o755, UsersOwn: true})
	}
	inRootsHome := slices.ContainsFunc(spec.Mounts, func(mount driver.Mount) bool { return state.Within(mount.Target, "/root") })
	if inRootsHome && p.Account.UID != 0 {
		folders = append(folders, rootfs.Folder("/root", 0o755))
	}
	return folders
}

const highestID = 65535 // a usual subordinate range ends here

// A boxUser comes with the files that must be laid over the image for it to exist.
type boxUser struct {
	account accounts.Account
	files   []rootfs.Entry
}

func accountsOf(spec driver.Spec) (boxUser, error) {
	layers := spec.Image.AllLayers()
	image := accounts.Files{Passwd: accounts.ReadLayered(layers, "etc/passwd"), Group: accounts.ReadLayered(layers, "etc/group")}
	files := image
	if spec.Image.Host {
		files.Passwd = "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/nonexistent:/bin/false\n"
		files.Group = "root:x:0:\nnogroup:x:65534:\n"
	}
	files = files.With(spec.User)
	found, err := files.Find(spec.User)
	if err != nil {
		return boxUser{}, err
	}
	if !spec.Image.Exact {
		files = files.Naming(found)
		found, err = files.Find(spec.User)
		if err != nil {
			return boxUser{}, err
		}
	}
	if max(found.UID, found.GID) > highestID {
		return boxUser{}, fmt.Errorf("user %q has an ID above %d: set user: to a lower one", spec.User, highestID)
	}
	return boxUser{found, guest.AccountFiles(image, files)}, nil
}
