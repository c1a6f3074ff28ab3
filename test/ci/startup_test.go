package ci_test

import (
	"os/exec"
	"strings"
	"testing"
)

// Act and its Docker client do much work at start, which every dim command would
// wait for. Only paddock-helper may link them.
func TestDimDoesNotLinkAct(t *testing.T) {
	cmd := exec.Command("dim", "--version")
	cmd.Env = []string{"GODEBUG=inittrace=1"}
	output, err := cmd.CombinedOutput()
	trace := string(output)
	if err != nil || !strings.Contains(trace, "init runtime") {
		t.Fatalf("%v\n%s", err, trace)
	}
	for _, library := range []string{"nektos/act", "actionlint", "go-git/go-git", "jsonschema", "moby/moby/client"} {
		if strings.Contains(trace, library) {
			t.Errorf("dim links %s:\n%s", library, trace)
		}
	}
}
