package userns

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"
)

func hostID(spans []span, id int) (found []int) {
	for _, s := range spans {
		if id >= s.inside && id < s.inside+s.count {
			found = append(found, s.outside+id-s.inside)
		}
	}
	return found
}

func TestSwapExchangesOnlyRootAndTheUser(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		spans, next := []span{{0, 5000, 1}}, 1
		for i, count := range rapid.SliceOfN(rapid.IntRange(1, 20), 0, 3).Draw(t, "ranges") {
			spans = append(spans, span{next, 100_000 * (i + 1), count})
			next += count
		}
		user := rapid.IntRange(0, 70).Draw(t, "user")
		swapped := swap(spans, user)
		for id := range 80 {
			original := map[int]int{0: user, user: 0}
			was, traded := original[id]
			if !traded {
				was = id
			}
			if got, want := hostID(swapped, id), hostID(spans, was); fmt.Sprint(got) != fmt.Sprint(want) {
				t.Fatalf("%d maps to %v in %v, want %v", id, got, swapped, want)
			}
		}
	})
}

func TestExplain(t *testing.T) {
	for _, c := range []struct {
		err          error
		sysctl, want string
	}{
		{unix.EPERM, "kernel/apparmor_restrict_unprivileged_userns=1", "AppArmor"},
		{unix.EACCES, "kernel/apparmor_restrict_unprivileged_userns=1", "apparmor_parser"},
		{unix.EPERM, "kernel/unprivileged_userns_clone=0", "kernel.unprivileged_userns_clone=1"},
		{unix.EPERM, "", "--privileged"},
		{unix.ENOSPC, "", "user.max_user_namespaces"},
	} {
		got := explain(c.err, 1000, "/opt/dabs", func(name string) string { return strings.TrimPrefix(c.sysctl, name+"=") })
		if !strings.Contains(got.Error(), c.want) {
			t.Errorf("%v with %q: %q lacks %q", c.err, c.sysctl, got, c.want)
		}
	}
}

func TestProfileCommandQuotesThePath(t *testing.T) {
	printing, _, _ := strings.Cut(installProfile("/home/o'neil/$(x) y/dabs"), " | sudo")
	profile, err := exec.Command("sh", "-c", printing).Output()
	if want := ` "/home/o'neil/$(x) y/dabs" flags=(unconfined) { userns, }`; !strings.Contains(string(profile), want) {
		t.Fatalf("the profile is %q: %v", profile, err)
	}
}

func TestEachBinaryHasItsOwnProfile(t *testing.T) {
	_, forDabs, _ := strings.Cut(installProfile("/opt/dabs"), "tee")
	if _, forDim, _ := strings.Cut(installProfile("/opt/dim"), "tee"); forDabs == forDim {
		t.Fatalf("both are written by tee%s", forDim)
	}
}

func TestOneProfileServesEveryBuildOfAnAgent(t *testing.T) {
	const dir = "/home/ann/.dabs/remote/bin/"
	first, second := installProfile(dir+"dabs-0.1.0-a1-b2"), installProfile(dir+"dabs-0.2.0-c3-d4")
	if first != second || !strings.Contains(first, `"`+dir+`dabs-*"`) {
		t.Fatalf("the commands are\n%s\n%s", first, second)
	}
}

func TestAJobsRefusalNamesAppArmorOnlyWhereThatApplies(t *testing.T) {
	for _, c := range []struct {
		said             string
		restricted, want bool
	}{
		{`entry "etc/shadow": operation not permitted`, true, true},
		{"cp: cannot open 'x': Permission denied", true, true},
		{`entry "etc/shadow": operation not permitted`, false, false},
		{"no space left on device", true, false},
	} {
		got := jobFailure(c.said, c.restricted, "/opt/dabs").Error()
		if !strings.HasPrefix(got, c.said) || strings.Contains(got, "apparmor_parser") != c.want {
			t.Errorf("%+v: %s", c, got)
		}
	}
}
