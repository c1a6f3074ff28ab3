package doctor

import (
	"errors"
	"strings"
	"testing"

	"github.com/moby/sys/user"
)

func TestKernels(t *testing.T) {
	for release, want := range map[string]Verdict{
		"4.19.0-27-amd64": Fail, "5.4.0": Fail, "5.10.0-33": Fail, "5.15.167.4-microsoft-standard-WSL2": Warn, "6.0": Warn,
		"6.1.0-61-cloud-amd64": OK, "6.10-rc1": OK, "10.0.0": OK,
	} {
		got := OK
		_, err := judgeKernel("Linux", release)
		if _, minor := errors.AsType[warning](err); minor {
			got = Warn
		} else if err != nil {
			got = Fail
		}
		if got != want {
			t.Errorf("%s: %s, want %s", release, got, want)
		}
	}
}

func TestRangeFixOverlapsNobody(t *testing.T) {
	others := []user.SubID{{Name: "bob", SubID: 165536, Count: 65536}, {Name: "eve", SubID: 100000, Count: 65536}}
	debian := system{family: "debian"}
	own := []user.SubID{{Name: "1000", SubID: 100000, Count: 65536}}
	for want, got := range map[string]string{
		"sudo usermod --add-subuids 231072-296607 --add-subgids 231072-296607 ann":                            debian.rangeFixFor("ann", 1000, others, nil, true),
		"sudo apt install uidmap && sudo usermod --add-subuids 100000-165535 --add-subgids 100000-165535 ann": debian.rangeFixFor("ann", 1000, nil, nil, false),
		"sudo apt install uidmap": debian.rangeFixFor("ann", 1000, own, own, false),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAdviceFitsTheSystem(t *testing.T) {
	for _, c := range []struct{ osRelease, kernel, git, ids, modules string }{
		{"ID=linuxmint\nID_LIKE=ubuntu\n", "6.8.0", "apt install git", "apt install uidmap", "modprobe"},
		{"ID=\"rocky\"\nID_LIKE=\"rhel centos fedora\"\n", "6.12.0", "dnf install git", "dnf install shadow-utils", "modprobe"},
		{"ID=opensuse-tumbleweed\nID_LIKE='opensuse suse'", "6.12.0", "zypper install git", "zypper install shadow", "modprobe"},
		{"ID=manjaro\nID_LIKE=arch\n", "6.12.0", "pacman -S git", "pacman -S shadow", "reboot"},
		{"VERSION_ID=3.22\nID=alpine\n", "6.12.0", "apk add git", "shadow-subids", "modprobe"},
		{"ID=nixos\nID_LIKE=\"\"\n", "6.12.0", "programs.git.enable", `users.users."ann".autoSubUidGidRange`, `[ "nf_tables" "nft_tproxy"`},
		{"ID=ubuntu\nID_LIKE=debian\n", "6.6.87.2-microsoft-standard-WSL2", "apt install git", "apt install uidmap", "wsl --update"},
		{"", "6.12.0", "your package manager", "package that has newuidmap", "modprobe"},
	} {
		s := systemOf(c.osRelease, c.kernel)
		for got, want := range map[string]string{s.installGit(): c.git, s.rangeFixFor("ann", 1000, nil, nil, false): c.ids, s.loadModules(): c.modules} {
			if !strings.Contains(got, want) {
				t.Errorf("for %q, %q lacks %q", c.osRelease, got, want)
			}
		}
	}
}
