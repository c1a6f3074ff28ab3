package userns

import (
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/shell"
)

// Explain adds the likely cause and its fix to a failure to get or use a user
// namespace. Other errors pass unchanged.
func Explain(err error) error {
	self, _ := os.Executable()
	return explain(err, os.Geteuid(), self, readSysctl)
}

func readSysctl(name string) string {
	value, _ := os.ReadFile("/proc/sys/" + name)
	return strings.TrimSpace(string(value))
}

const appArmorSysctl = "kernel/apparmor_restrict_unprivileged_userns"

// explainJob makes an error of what a job said as it failed. The job did get
// its namespace, so a refusal is about its files, unless AppArmor left it no
// capabilities there.
func explainJob(said string) error {
	self, _ := os.Executable()
	profile, _ := os.ReadFile("/proc/self/attr/current")
	restricted := readSysctl(appArmorSysctl) == "1" && !strings.HasPrefix(string(profile), "paddock")
	return jobFailure(said, restricted, self)
}

func jobFailure(said string, restricted bool, self string) error {
	// As text, since that is all that comes back, and some of it is cp's.
	lower := strings.ToLower(said)
	denied := strings.Contains(lower, unix.EPERM.Error()) || strings.Contains(lower, unix.EACCES.Error())
	if denied && restricted {
		return fmt.Errorf("%s\n%s", said, appArmorAdvice(self))
	}
	return errors.New(said)
}

func appArmorAdvice(self string) string {
	return "AppArmor gives this program no capabilities in a user namespace; install its profile with:\n  " + installProfile(self)
}

func explain(err error, uid int, self string, sysctl func(name string) string) error {
	denied := errors.Is(err, unix.EPERM) || errors.Is(err, unix.EACCES)
	var advice string
	switch {
	case errors.Is(err, unix.ENOSPC):
		advice = "the kernel's limit on namespaces is used up or zero; raise it with:\n" +
			"  sudo sysctl -w user.max_user_namespaces=15000 user.max_net_namespaces=15000"
	case denied && uid != 0 && sysctl(appArmorSysctl) == "1":
		advice = appArmorAdvice(self)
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
	// A server keeps each build of the agent under a name of its own, and one profile is to serve them all.
	dir, file := filepath.Split(self)
	if strings.HasSuffix(dir, "/remote/bin/") && strings.HasPrefix(file, "dabs-") {
		self = dir + "dabs-*"
	}
	// A name for each path, or dim's profile would replace dabs's, or one user's another's.
	name := fmt.Sprintf("paddock-%08x", crc32.ChecksumIEEE([]byte(self)))
	profile := fmt.Sprintf("abi <abi/4.0>, profile %s %q flags=(unconfined) { userns, }", name, self)
	return "echo " + shell.Quote(profile) + " | sudo tee /etc/apparmor.d/" + name + " | sudo apparmor_parser -r"
}
