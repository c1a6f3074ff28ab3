package ci_test

import (
	"os/exec"
	"strings"
	"testing"
)

// Act's Docker client compiles JSON schemas at start, which every dim command
// would wait for. The build tag WITHOUT_DOCKER leaves it out.
func TestStartUpSkipsActsDockerClient(t *testing.T) {
	cmd := exec.Command("dim", "--version")
	cmd.Env = []string{"GODEBUG=inittrace=1"}
	output, err := cmd.CombinedOutput()
	trace := string(output)
	if err != nil || !strings.Contains(trace, "nektos/act") || strings.Contains(trace, "jsonschema") || strings.Contains(trace, "moby/moby/client") {
		t.Fatalf("%v\n%s", err, trace)
	}
}
