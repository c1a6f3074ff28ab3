// Package agents_test has the scripts for recipes with an agent block: a small
// fake agent's in testdata/scripts, and the real clients' in testdata/real.
package agents_test

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"regexp"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"paddock/test/harness"
	"paddock/test/testnet"
)

// realKey is what no box may see.
const realKey = "sk-real-0123456789abcdefghijklmnopqrstuv"

func TestMain(m *testing.M) { testnet.Main(m, "dabs") }

func TestScripts(t *testing.T) { testscript.Run(t, scripts("testdata/scripts")) }

func TestOrdinaryUser(t *testing.T) { harness.RerunAsOrdinaryUser(t, harness.WithRange, "TestScripts") }

// scripts sets $REAL_KEY, and $FAKE to the folder of the fake agent. It adds:
//
//	fake                  make a repository, and the fake agent's recipe one of the user's own
//	serve-key             serve HTTPS at $PORT, and say whether the header Key is the real one
//	refused KEYS REGEXP   expect that error from a recipe whose agent block has those keys
func scripts(dir string) testscript.Params {
	params := harness.TaskScripts(dir)
	setup := params.Setup
	params.Setup = func(env *testscript.Env) error {
		env.Setenv("REAL_KEY", realKey)
		env.Setenv("SSL_CERT_FILE", testnet.Authority())
		env.Setenv("FAKE", env.WorkDir+"/fake")
		if err := os.CopyFS(env.Getenv("FAKE"), os.DirFS("testdata/fake")); err != nil {
			return err
		}
		return setup(env)
	}
	params.Cmds["fake"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		params.Cmds["repository"](ts, false, nil)
		harness.Exec(ts, false, "sh", "-ec", `mkdir -p -m 700 "$HOME/.dabs"; cp "$FAKE/recipes.yaml" "$HOME/.dabs"`)
	}
	params.Cmds["serve-key"] = serveKey
	params.Cmds["refused"] = refused
	return params
}

func serveKey(ts *testscript.TestScript, _ bool, _ []string) {
	listener, err := testnet.Listen(":0")
	ts.Check(err)
	ts.Defer(func() { _ = listener.Close() })
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	ts.Setenv("PORT", port)
	go testnet.ServeTLS(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Key") == realKey {
			fmt.Fprintln(w, "the real key")
		} else {
			fmt.Fprintln(w, "another key")
		}
	}))
}

func refused(ts *testscript.TestScript, _ bool, args []string) {
	text := "recipes:\n  bad:\n    image: shell\n    command: [sh]\n    agent: {" + args[0] + "}\n"
	ts.Check(os.WriteFile(ts.MkAbs("dabs.yaml"), []byte(text), 0o644))
	harness.Exec(ts, true, "dabs", "recipe", "bad")
	if message := ts.ReadFile("stderr"); !regexp.MustCompile(`dabs.yaml:5: .*` + args[1]).MatchString(message) {
		ts.Fatalf("the refusal does not have line 5 and %s", args[1])
	}
}
