//go:build linux

package native

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	"golang.org/x/sys/unix"

	"paddock/internal/network/secret"
)

// Where systems keep the authorities that they trust. An image with none gets the first.
const systemBundles = "/etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt /etc/ssl/ca-bundle.pem /etc/ssl/cert.pem"

// authorityMark starts our part of a bundle, so that a box that boots again replaces it.
const authorityMark = "\n# The authority of this box's supervisor\n"

// addAuthority gives the box the certificate that its secrets' hosts will seem to have.
func (p *plan) addAuthority(certificate string, hostSystem bool) {
	p.Authority = certificate
	p.Above = append(p.Above, fileEntry(secret.AuthorityPath, certificate))
	if !hostSystem {
		// So that update-ca-certificates keeps it.
		p.Above = append(p.Above, fileEntry("/usr/local/share/ca-certificates/paddock.crt", certificate))
	}
}

// trustAuthority adds a certificate to the system's store. It runs in the box's root.
func trustAuthority(certificate string) error {
	if certificate == "" {
		return nil
	}
	var bundles []string
	for path := range strings.FieldsSeq(systemBundles) {
		resolved, err := securejoin.SecureJoin("/", path)
		if info, statErr := os.Stat(resolved); err == nil && statErr == nil && info.Mode().IsRegular() && !slices.Contains(bundles, resolved) {
			bundles = append(bundles, resolved)
		}
	}
	var failures error
	if len(bundles) == 0 {
		first, err := securejoin.SecureJoin("/", strings.Fields(systemBundles)[0])
		bundles, failures = []string{first}, errors.Join(err, graft{}.createMountPoint(first))
	}
	for _, bundle := range bundles {
		failures = errors.Join(failures, extendBundle(bundle, certificate))
	}
	// A link, so that it follows when the box installs more authorities.
	_ = os.Remove(secret.BundlePath)
	if err := errors.Join(failures, os.MkdirAll(secret.PublicDir, 0o755), os.Symlink(bundles[0], secret.BundlePath)); err != nil {
		return fmt.Errorf("add the box's authority to its certificates: %w", err)
	}
	return nil
}

func extendBundle(path, certificate string) error {
	if !onRootMount(path) {
		return coverBundle(path, certificate)
	}
	old, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	others, _, _ := bytes.Cut(old, []byte(authorityMark))
	return os.WriteFile(path, append(others, authorityMark+certificate...), 0o644)
}

// coverBundle mounts a longer copy over a file that is the host's.
func coverBundle(path, certificate string) error {
	original, err := os.Open(path)
	if err != nil {
		return err
	}
	defer original.Close()
	inMemory := filepath.Join("/dev", ".bundle")
	cover, err := os.OpenFile(inMemory, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	defer os.Remove(inMemory)
	_, copyErr := io.Copy(cover, original)
	_, writeErr := cover.WriteString(authorityMark + certificate)
	if err := errors.Join(copyErr, writeErr, cover.Close()); err != nil {
		return err
	}
	return unix.Mount(inMemory, path, "", unix.MS_BIND, "")
}

func onRootMount(path string) bool {
	var root, file unix.Statx_t
	return unix.Statx(unix.AT_FDCWD, "/", 0, unix.STATX_MNT_ID, &root) == nil &&
		unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_MNT_ID, &file) == nil && root.Mnt_id == file.Mnt_id
}
