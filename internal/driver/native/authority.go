//go:build linux

package native

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"paddock/internal/driver"
	"paddock/internal/sys/authority"
)

// The host's authorities reach a box in files that are worked out once for an
// image, and laid over it at each boot (see authoritypack.go). Only where that
// cannot be enough does init work them out again in the box's real root: over
// a persistent box's own changes, for a secret's authority in a mounted store,
// and in a guest.

// trust is the part of a plan that init carries out in the box's root.
type trust struct {
	Files   []packedFile       `json:",omitempty"`
	Request *authority.Request `json:",omitempty"`
}

func (p *plan) trustRequest(spec driver.Spec) authority.Request {
	request := authority.Request{HostSystem: spec.Image.Host, Build: spec.Image.Exact}
	for _, variable := range convert[string](p.Env) {
		if authority.Reads(variable) {
			request.Env = append(request.Env, variable)
		}
	}
	return request
}

// addAuthorities has a native box trust the host's authorities, and its secrets'.
// The caller must close the plan's pack.
func (p *plan) addAuthorities(spec driver.Spec) error {
	request := p.trustRequest(spec)
	own := spec.Network.Authority.Certificate
	if len(own) > 0 {
		request.Box = authority.StandIn()
	}
	pack, err := openPack(spec.AuthorityCache, p.imageOf(spec), request)
	if err == nil && len(own) > 0 {
		pack, err = pack.withAuthority(own)
	}
	if err != nil {
		return fmt.Errorf("prepare the box's certificates: %w", err)
	}
	p.pack = pack.file
	var bundle string
	mountsStore := mayMountJava(request.Env, spec.Mounts)
	for _, file := range pack.Files {
		if file.Link != "" {
			bundle = string(file.Link)
		}
		switch {
		case driver.IsMounted(string(file.Path), spec.Mounts):
			mountsStore = true
		case file.InScaffold:
			p.Above = append(p.Above, file.entry())
		default:
			p.Trust.Files = append(p.Trust.Files, file)
		}
	}
	if pack.Added.Size > 0 && !driver.IsMounted(bundle, spec.Mounts) {
		p.addTrustEnv(spec)
	}
	if !spec.Persistent && (len(own) == 0 || !mountsStore) {
		return nil
	}
	added, err := io.ReadAll(pack.Added.in(pack.file))
	request.Host.Added = authority.Parse(added)
	p.leaveToInit(request, spec)
	return err
}

// mayMountJava reports whether a box may find a JDK in one of its mounts.
func mayMountJava(env []string, mounts []driver.Mount) bool {
	for _, variable := range env {
		_, value, _ := strings.Cut(variable, "=")
		for _, dir := range filepath.SplitList(value) {
			if driver.IsMounted(dir, mounts) {
				return true
			}
		}
	}
	return false
}

// addAuthoritiesToGuest is addAuthorities for an image that only the guest can see.
func (p *plan) addAuthoritiesToGuest(spec driver.Spec) {
	request := p.trustRequest(spec)
	request.Host = authority.OfHost(func(string) {})
	if len(request.Host.Added) > 0 {
		p.addTrustEnv(spec)
	}
	p.leaveToInit(request, spec)
}

// addTrustEnv sets the variables that the image and the recipe leave unset.
func (p *plan) addTrustEnv(spec driver.Spec) {
	if !driver.IsMounted(authority.Dir, spec.Mounts) {
		p.Env = append(convert[text](authority.Env()), p.Env...)
	}
}

func (p *plan) leaveToInit(request authority.Request, spec driver.Spec) {
	request.Box = spec.Network.Authority.Certificate
	for _, mount := range spec.Mounts {
		request.Mounts = append(request.Mounts, mount.Target)
	}
	p.Trust.Request = &request
}

// settleTrust runs in the box's root, before any command.
func (p *plan) settleTrust() error {
	for _, file := range p.Trust.Files {
		content, err := io.ReadAll(file.Span.in(p.pack))
		if err != nil {
			return err
		}
		edit := authority.Edit{Path: string(file.Path), Content: content}
		if file.Link != "" {
			edit.Content, edit.IsLink = []byte(file.Link), true
		}
		if err := applyEdit(edit); err != nil {
			return err
		}
	}
	if p.Trust.Request == nil {
		return nil
	}
	for _, edit := range authority.Edits(ownRoot{}, *p.Trust.Request) {
		if err := applyEdit(edit); err != nil {
			return err
		}
	}
	return nil
}

// applyEdit never changes a file of the host's. What lies in a mount it covers, if it can.
func applyEdit(edit authority.Edit) error {
	nearest := edit.Path
	if edit.IsLink {
		nearest = filepath.Dir(nearest)
	}
	for unix.Access(nearest, unix.F_OK) != nil && nearest != "/" {
		nearest = filepath.Dir(nearest)
	}
	var err error
	switch {
	case edit.IsLink && onRootMount(nearest):
		err = replaceLink(edit.Path, string(edit.Content))
	case edit.IsLink:
	case onRootMount(nearest):
		err = writeWithFolders(edit.Path, edit.Content)
	case nearest == edit.Path:
		if err = cover(edit.Path, edit.Content); errors.Is(err, unix.EPERM) {
			return nil // a guest may not mount, so the recipe's own store stands
		}
	}
	if err != nil {
		return fmt.Errorf("add certificates to %s in the box: %w", edit.Path, err)
	}
	return nil
}

func replaceLink(path, target string) error {
	if present, _ := os.Readlink(path); present == target {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	_ = os.Remove(path)
	return os.Symlink(target, path)
}

func writeWithFolders(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o644)
}

// cover mounts a file in memory over another.
func cover(path string, content []byte) error {
	const inMemory = "/dev/.cover"
	if err := os.WriteFile(inMemory, content, 0o644); err != nil {
		return err
	}
	defer os.Remove(inMemory)
	return unix.Mount(inMemory, path, "", unix.MS_BIND, "")
}

func onRootMount(path string) bool {
	var root, file unix.Statx_t
	return unix.Statx(unix.AT_FDCWD, "/", 0, unix.STATX_MNT_ID, &root) == nil &&
		unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_MNT_ID, &file) == nil && root.Mnt_id == file.Mnt_id
}

// ownRoot is the filesystem of this process.
type ownRoot struct{}

func (ownRoot) Lstat(path string) (fs.FileInfo, error) { return os.Lstat(path) }
func (ownRoot) Readlink(path string) (string, error)   { return os.Readlink(path) }
func (ownRoot) Read(path string) []byte                { return authority.ReadStore(path) }

func (ownRoot) List(dir string) (names []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}
