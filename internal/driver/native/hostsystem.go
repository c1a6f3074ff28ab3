//go:build linux

package native

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/state"
)

// What the shell image shows of this machine: its programs, and the parts of
// /etc that they need. Those are listed one by one, because /etc also holds keys
// and passwords.
const (
	hostPrograms = "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /nix/store"
	hostSettings = "alternatives ld.so.cache ld-musl-x86_64.path ld-musl-aarch64.path localtime os-release " +
		"protocols services fonts terminfo crypto-policies ssl/certs ssl/cert.pem ssl/ca-bundle.pem " +
		"ca-certificates/extracted pki/ca-trust pki/tls/certs pki/tls/cert.pem"
)

// Debian's Java and Maven keep files that they cannot start without in /etc.
func versionedSettings() []string {
	jvms, _ := os.ReadDir("/usr/lib/jvm")
	settings := []string{"maven/m2.conf", "maven/logging"}
	for _, jvm := range jvms {
		if version, _, ok := strings.Cut(jvm.Name(), "-openjdk-"); ok && jvm.IsDir() {
			settings = append(settings, version+"-openjdk")
		}
	}
	return settings
}

// addHostSystem lays out the shell image and returns its PATH.
func (p *plan) addHostSystem() string {
	p.Below = append(p.Below,
		dirEntry("/home", 0o755), dirEntry("/root", 0o700), dirEntry("/run", 0o755),
		dirEntry("/var/tmp", fs.ModeSticky|0o777),
		entry{Path: "/var/run", Mode: fs.ModeSymlink, Content: "/run"},
		// Bash's own prompt does not say which box it is in.
		fileEntry("/etc/bash.bashrc", `case $PS1 in '\s-\v\$ ') PS1='\h:\w\$ ' ;; esac`+"\n"),
		fileEntry("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n"))
	programs := strings.Fields(hostPrograms)
	for _, path := range programs {
		p.showHostPath(path)
	}
	for _, name := range append(strings.Fields(hostSettings), versionedSettings()...) {
		p.showHostPath("/etc/" + name)
	}
	// Where homes lie under /usr, a new folder takes their place.
	if home, err := filepath.EvalSymlinks(os.Getenv("HOME")); err == nil && isShown(home) && !slices.Contains(programs, home) {
		p.Binds = append(p.Binds, bind{Target: text(home), ReadOnly: true})
	}
	return HostSearchPath()
}

func isShown(dir string) bool {
	return slices.ContainsFunc(strings.Fields(hostPrograms), func(root string) bool { return state.Within(dir, root) })
}

// HostSearchPath is the PATH of the shell image.
func HostSearchPath() string {
	var search []string
	for _, dir := range filepath.SplitList(os.Getenv("PATH") + ":" + standardPath) {
		if isShown(dir) && !slices.Contains(search, dir) {
			search = append(search, dir)
		}
	}
	return strings.Join(search, ":")
}

func (p *plan) showHostPath(path string) {
	info, err := os.Lstat(path)
	switch {
	case err != nil:
	case info.Mode().IsRegular():
		// A copy, since a bind falls off when the host replaces the file.
		if info.Mode().Perm()&0o004 != 0 {
			p.Below = append(p.Below, entry{Path: text(path), Mode: 0o644, CopyOf: text(path)})
		}
	case info.IsDir():
		if source, err := filepath.EvalSymlinks(path); err == nil {
			p.Binds = append(p.Binds, bind{text(source), text(path), true})
		}
	default:
		if target, err := os.Readlink(path); err == nil {
			p.Below = append(p.Below, entry{Path: text(path), Mode: fs.ModeSymlink, Content: text(target)})
		}
	}
}
