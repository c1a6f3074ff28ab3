package boxes

import (
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// Every linked package initialises at each exec and twice in a boot. Bytes
// stand in for time here, because they do not change with the machine's load.
func TestStartUpStaysLight(t *testing.T) {
	const mostBytes = 400 << 10
	cmd := newUser(t, "").command("version")
	cmd.Env = append(cmd.Env, "GODEBUG=inittrace=1")
	trace, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatal(err)
	}
	total := 0
	for _, match := range regexp.MustCompile(`(\d+) bytes`).FindAllStringSubmatch(string(trace), -1) {
		bytes, _ := strconv.Atoi(match[1])
		total += bytes
	}
	if total == 0 || total > mostBytes {
		t.Fatalf("packages allocate %d bytes at start, want at most %d:\n%s", total, mostBytes, trace)
	}
}

func TestBinaryIsStatic(t *testing.T) {
	u := newUser(t, "")
	path, err := exec.LookPath("dabs")
	u.Check(err)
	u.Check(exec.Command("cp", path, u.Dir).Run())
	// An image with nothing in it can run only a program that needs nothing.
	u.Check(exec.Command("mkdir", "-p", u.Home+"/.dabs/images/empty/rootfs").Run())
	u.Write("dabs.yaml", "recipes: {e: {image: empty, command: [./dabs, version], sources: [{mount: ., path: /work}]}}")
	if got := u.dabs("recipe", "e"); !strings.HasPrefix(got, "dabs ") {
		t.Fatalf("it printed %q", got)
	}
}
