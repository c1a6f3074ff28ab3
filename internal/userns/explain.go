package userns

import (
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// Explain adds the likely cause and its fix to a failure to get or use a user
// namespace. Other errors pass unchanged.
func Explain(err error) error {
	self, _ := os.Executable()
	return explain(err, os.Geteuid(), self, func(name string) string {
		value, _ := os.ReadFile("/proc/sys/" + name)
		return strings.TrimSpace(string(value))
	})
}

func explain(err error, uid int, self string, sysctl func(name string) string) error {
	denied := errors.Is(err, unix.EPERM) || errors.Is(err, unix.EACCES)
	var advice string
	switch {
	case errors.Is(err, unix.ENOSPC):
		advice = "the kernel's limit on namespaces is used up or zero; raise it with:\n" +
			"  sudo sysctl -w user.max_user_namespaces=15000 user.max_net_namespaces=15000"
	case denied && uid != 0 && sysctl("kernel/apparmor_restrict_unprivileged_userns") == "1":
		advice = "AppArmor gives this program no capabilities in a user namespace; install its profile with:\n  " + installProfile(self)
	case denied && uid != 0 && sysctl("kernel/unprivileged_userns_clone") == "0":
		advice = "this system keeps user namespaces from ordinary users; allow them with:\n" +
			"  sudo sysctl -w kernel.unprivileged_userns_clone=1"
	case denied:
		advice = "user namespaces are blocked here, as they are in most containers and in a box; " +
			"run on the host, or start the container with --privileged"
	default:
		return err
	}
	return fmt.Errorf("%w\n%s", err, advice)
}

// installProfile is one shell command that lets the binary use user namespaces.
func installProfile(self string) string {
	// A name for each path, or dim's profile would replace dabs's, or one user's another's.
	name := fmt.Sprintf("paddock-%08x", crc32.ChecksumIEEE([]byte(self)))
	profile := fmt.Sprintf("abi <abi/4.0>, profile %s %q flags=(unconfined) { userns, }", name, self)
	return "echo '" + strings.ReplaceAll(profile, "'", `'\''`) + "' | sudo tee /etc/apparmor.d/" + name + " | sudo apparmor_parser -r"
}
