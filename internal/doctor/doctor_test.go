package doctor

import (
	"errors"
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
	own := []user.SubID{{Name: "1000", SubID: 100000, Count: 65536}}
	for want, got := range map[string]string{
		"sudo usermod --add-subuids 231072-296607 --add-subgids 231072-296607 ann":                            spellRangeFix("ann", 1000, others, nil, true),
		"sudo apt install uidmap && sudo usermod --add-subuids 100000-165535 --add-subgids 100000-165535 ann": spellRangeFix("ann", 1000, nil, nil, false),
		"sudo apt install uidmap": spellRangeFix("ann", 1000, own, own, false),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
