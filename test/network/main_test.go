package network_test

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/userns"
	"paddock/test/harness"
	"paddock/test/testnet"
)

func TestMain(m *testing.M) {
	becomeGoClient()
	userns.Become(userns.Role{Name: capturedRole, Main: runCaptured})
	testnet.Main(m, "dabs")
}

func TestScripts(t *testing.T) { testscript.Run(t, scripts("testdata/scripts")) }

func TestCertificates(t *testing.T) { testscript.Run(t, scripts("testdata/certificates")) }

// TestAlone has the scripts that change the host that the others share.
func TestAlone(t *testing.T) {
	t.Cleanup(func() { must(t, os.WriteFile("/etc/resolv.conf", []byte(testnet.ResolvConf), 0)) })
	testscript.Run(t, scripts("testdata/alone"))
}

func TestOrdinaryUser(t *testing.T) {
	harness.RerunAsOrdinaryUser(t, harness.WithRange, "TestScripts|TestAlone|TestCertificates/images")
}

func TestOrdinaryUserWithOneID(t *testing.T) {
	harness.RerunAsOrdinaryUser(t, harness.SingleID, "TestScripts/(open|secrets|ports)")
}

// scripts adds the condition [limits], for a user who can set them, and:
//
//	serve KIND VARIABLE         see serve
//	kill-supervisor BOX
//	absent-from-init BOX TEXT   search the memory of the box's first process
func scripts(dir string) testscript.Params {
	params := harness.DabsScripts(dir)
	setup, condition := params.Setup, params.Condition
	params.Setup = func(env *testscript.Env) error {
		env.Setenv("REAL_KEY", realKey)
		env.Setenv("QUESTIONS", testnet.Questions())
		env.Setenv("SSL_CERT_FILE", testnet.Authority())
		program, err := os.Executable()
		if err != nil {
			return err
		}
		env.Setenv("TEST_PROGRAM", program)
		return setup(env)
	}
	params.Condition = func(name string) (bool, error) {
		if name == "limits" {
			return cgroup.Check(cgroup.Limits{CPUs: 1, Memory: 1, Pids: 1}) == nil, nil
		}
		return condition(name)
	}
	params.Cmds["serve"] = serve
	params.Cmds["kill-supervisor"] = func(ts *testscript.TestScript, _ bool, args []string) {
		pid, err := testnet.Supervisor.PID(ts.Getenv("HOME"), args[0])
		ts.Check(err)
		ts.Check(syscall.Kill(pid, syscall.SIGKILL))
	}
	params.Cmds["absent-from-init"] = absentFromInit
	return params
}

func absentFromInit(ts *testscript.TestScript, _ bool, args []string) {
	pid, err := testnet.Init.PID(ts.Getenv("HOME"), args[0])
	ts.Check(err)
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", pid))
	ts.Check(err)
	defer memory.Close()
	sawPlan := false
	for line := range strings.Lines(ts.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))) {
		var start, end int64
		if _, err := fmt.Sscanf(line, "%x-%x rw", &start, &end); err != nil {
			continue
		}
		data := make([]byte, end-start)
		_, _ = memory.ReadAt(data, start)
		if bytes.Contains(data, []byte(args[1])) {
			ts.Fatalf("init's memory holds %s", args[1])
		}
		sawPlan = sawPlan || bytes.Contains(data, []byte("DABS_NAME="))
	}
	if !sawPlan {
		ts.Fatalf("the search missed init's heap")
	}
}
