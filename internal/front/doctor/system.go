package doctor

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/sys/user"

	"paddock/internal/net/gateway"
)

// A system is the kind of machine that advice is for.
type system struct {
	// family is the distribution whose tools this one has, or empty if we know none of them.
	family string
	onWSL  bool
}

const (
	macOS = "macos"
	nixOS = "nixos"
)

// An installer is how a family installs packages.
type installer struct {
	command string
	mapper  string // the packages with newuidmap and usermod
}

func installers() map[string]installer {
	return map[string]installer{
		"debian": {"sudo apt install", "uidmap"},
		"fedora": {"sudo dnf install", "shadow-utils"},
		"suse":   {"sudo zypper install", "shadow"},
		"arch":   {"sudo pacman -S", "shadow"},
		"alpine": {"sudo apk add", "shadow shadow-subids"},
		"void":   {"sudo xbps-install", "shadow"},
	}
}

func thisSystem() system {
	if runtime.GOOS == "darwin" {
		return system{family: macOS}
	}
	osRelease, err := os.ReadFile("/etc/os-release")
	if err != nil {
		osRelease, _ = os.ReadFile("/usr/lib/os-release")
	}
	kernel, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	return systemOf(string(osRelease), string(kernel))
}

// systemOf reads an os-release file and the kernel's release.
func systemOf(osRelease, kernel string) system {
	fields := map[string]string{}
	for line := range strings.Lines(osRelease) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		fields[name] = strings.Trim(value, `"'`)
	}
	s := system{onWSL: strings.Contains(strings.ToLower(kernel), "microsoft")}
	// Its own name, and then those that it derives from, closest first.
	for id := range strings.FieldsSeq(fields["ID"] + " " + fields["ID_LIKE"]) {
		if id == "ubuntu" {
			id = "debian" // some derivatives of Ubuntu do not name Debian
		}
		if _, known := installers()[id]; known || id == nixOS {
			s.family = id
			break
		}
	}
	return s
}

// inNixOS says how to apply a setting there, where commands that change the system do not last.
func inNixOS(setting string) string {
	return "add `" + setting + "` to configuration.nix, and run: sudo nixos-rebuild switch"
}

func (s system) installGit() string {
	packages, known := installers()[s.family]
	switch {
	case known:
		return packages.command + " git"
	case s.family == nixOS:
		return inNixOS("programs.git.enable = true;")
	case s.family == macOS:
		return "xcode-select --install"
	}
	return "your package manager, from the package git"
}

func (s system) installMapper() string {
	if packages, known := installers()[s.family]; known {
		return packages.command + " " + packages.mapper
	}
	return "(install the package that has newuidmap)"
}

func (s system) loadModules() string {
	switch {
	case s.onWSL:
		return "WSL's kernel comes from Windows; update it there with:\n  wsl --update && wsl --shutdown"
	case s.family == nixOS:
		list := `"` + strings.ReplaceAll(gateway.Modules, " ", `" "`) + `"`
		return inNixOS(fmt.Sprintf("boot.kernelModules = [ %s ];", list))
	case s.family == "arch":
		return "an upgrade removes the running kernel's modules, so reboot if there was one; or load them with:\n  sudo modprobe -a " + gateway.Modules
	}
	return "load the modules with:\n  sudo modprobe -a " + gateway.Modules
}

// rangeFix is the command that gives this account a subordinate ID range.
func rangeFix() string {
	account, _ := user.CurrentUser()
	uids, _ := user.ParseSubIDFile("/etc/subuid")
	gids, _ := user.ParseSubIDFile("/etc/subgid")
	_, missing := exec.LookPath("newuidmap")
	return thisSystem().rangeFixFor(cmp.Or(account.Name, os.Getenv("USER")), os.Geteuid(), uids, gids, missing == nil)
}

// rangeFixFor picks a range above all that are given out: accounts whose
// ranges overlap can read each other's boxes.
func (s system) rangeFixFor(name string, uid int, uids, gids []user.SubID, hasMapper bool) string {
	if s.family == nixOS {
		return inNixOS(fmt.Sprintf("users.users.%q.autoSubUidGidRange = true;", name))
	}
	const size = 65536
	first := int64(100000)
	for _, span := range slices.Concat(uids, gids) {
		first = max(first, span.SubID+span.Count)
	}
	isOurs := func(span user.SubID) bool { return span.Name == name || span.Name == strconv.Itoa(uid) }
	listed := slices.ContainsFunc(uids, isOurs) && slices.ContainsFunc(gids, isOurs)
	var steps []string
	if !hasMapper || listed {
		steps = append(steps, s.installMapper())
	}
	if !listed {
		steps = append(steps, fmt.Sprintf("sudo usermod --add-subuids %d-%d --add-subgids %[1]d-%[2]d %s", first, first+size-1, name))
	}
	return strings.Join(steps, " && ")
}
