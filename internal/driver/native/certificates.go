//go:build linux

package native

import (
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"

	"paddock/internal/driver"
	"paddock/internal/sys/authority"
	"paddock/internal/sys/wire"
)

// The host's authorities reach a box in files that are worked out once for an
// image, and laid over it at each boot (see certcache.go). Only where that
// cannot be enough does init work them out again in the box's real root: over
// a persistent box's own changes, for a secret's authority in a mounted store,
// and in a container.

func (p *bootConfig) trustRequest(spec driver.Spec) authority.Request {
	request := authority.Request{HostSystem: spec.Image.Host, Build: spec.Image.Exact}
	for _, variable := range wire.Strings(p.Env) {
		if authority.Reads(variable) {
			request.Env = append(request.Env, variable)
		}
	}
	return request
}

// addAuthorities has a native box trust the host's authorities, and its secrets'.
// The caller must close the configuration's archive.
func (p *bootConfig) addAuthorities(spec driver.Spec) error {
	request := p.trustRequest(spec)
	own := p.authority.Certificate
	if len(own) > 0 {
		request.Box = authority.Placeholder()
	}
	files, err := openArchive(spec.AuthorityCache, p.imageOf(spec), request)
	if err == nil && len(own) > 0 {
		files, err = files.withAuthority(own)
	}
	if err != nil {
		return fmt.Errorf("prepare the box's certificates: %w", err)
	}
	p.archive = files.file
	var bundle string
	mountsStore := mayMountJava(request.Env, spec.Mounts)
	for _, file := range files.Files {
		if file.Mode&fs.ModeSymlink != 0 {
			bundle = string(file.Content)
		}
		switch {
		case driver.IsMounted(string(file.Path), spec.Mounts):
			mountsStore = true
		case file.InScaffold:
			p.Above = append(p.Above, file.Entry)
		default:
			p.TrustFiles = append(p.TrustFiles, file.Entry)
		}
	}
	if files.Added.Size > 0 && !driver.IsMounted(bundle, spec.Mounts) {
		p.addTrustEnv(spec)
	}
	if !spec.Persistent && (len(own) == 0 || !mountsStore) {
		return nil
	}
	added, err := io.ReadAll(files.Added.In(files.file))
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

// addAuthoritiesInContainer leaves all of the work to init, since only that can see a container's image.
func (p *bootConfig) addAuthoritiesInContainer(spec driver.Spec) {
	request := p.trustRequest(spec)
	request.Host = authority.OfHost(func(string) {})
	if len(request.Host.Added) > 0 {
		p.addTrustEnv(spec)
	}
	p.leaveToInit(request, spec)
}

// addTrustEnv sets the variables that the image and the recipe leave unset.
func (p *bootConfig) addTrustEnv(spec driver.Spec) {
	if !driver.IsMounted(authority.Dir, spec.Mounts) {
		p.Env = append(wire.Texts(authority.Env()), p.Env...)
	}
}

func (p *bootConfig) leaveToInit(request authority.Request, spec driver.Spec) {
	request.Box = p.authority.Certificate
	for _, mount := range spec.Mounts {
		request.Mounts = append(request.Mounts, mount.Target)
	}
	p.TrustRequest = &request
}
