//go:build backends

package projects

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"paddock/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m, "dabs") }

// recipes have the shape of a bundled agent's, with and without a network, and the plainest one that there is.
const recipes = `recipes:
  plain: {image: shell, command: [sh, -ec], host_ports: [$PORT], sources: [{worktree: ., path: /work}]}
  online: {extends: plain, user: agent, tools: [toolchains], egress: {allow: [packages]}}
  offline: {image: shell, command: [sh, -ec], user: agent, tools: [toolchains], egress: none, sources: [{worktree: ., path: /work}]}
  claude: {extends: claude, host_ports: [$PORT]}
`

// Each script has a registry at $REGISTRY, to which its user's package managers are set, and:
//
//	sample NAME       unpack a sample into the current folder
//	tools FOLDER...   put these first on PATH
//	discreet          check that no warm state has the package $OTHER, or the user's login
func TestBackendProjects(t *testing.T) {
	params := harness.TaskScripts("testdata")
	setUp := params.Setup
	params.Setup = func(env *testscript.Env) error {
		if err := setUp(env); err != nil {
			return err
		}
		return addRegistry(env)
	}
	params.Cmds["sample"] = func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Check(registryOf(ts).Write(args[0], ts.MkAbs(".")))
	}
	params.Cmds["tools"] = func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Setenv("PATH", strings.Join(append(args, ts.Getenv("PATH")), ":"))
	}
	params.Cmds["discreet"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		harness.Exec(ts, false, "sh", "-ec", discreet)
	}
	testscript.Run(t, params)
}

// discreet first shows that the user's home has what the warm states must not.
const discreet = `cd "$HOME"
grep -rq --exclude-dir=.dabs "$OTHER" .
! { find .dabs/warm -name "*$OTHER*"; grep -rl -e "$OTHER" -e "$LOGIN" .dabs/warm; } | grep .`

type registryKey struct{}

func registryOf(ts *testscript.TestScript) *Registry { return ts.Value(registryKey{}).(*Registry) }

func addRegistry(env *testscript.Env) error {
	registry := NewRegistry(1)
	env.Defer(registry.Close)
	env.Values[registryKey{}] = registry
	goProgram, err := exec.LookPath("go")
	if err != nil {
		return err
	}
	// Version managers would look for their versions in the script's home.
	env.Setenv("PATH", env.Getenv("PADDOCK_TEST_BIN")+":/usr/bin:/bin")
	env.Setenv("GO_BIN", filepath.Dir(goProgram))
	env.Setenv("REAL_HOME", os.Getenv("HOME"))
	env.Setenv("MODULES", "/opt/paddock-npm/node_modules") // see .ci/install
	env.Setenv("REGISTRY", registry.URL)
	env.Setenv("OTHER", Other)
	env.Setenv("LOGIN", Login)
	home := env.Getenv("HOME")
	if err := registry.Write("home", home); err != nil {
		return err
	}
	if err := os.Mkdir(filepath.Join(home, ".dabs"), 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(home, ".dabs", "recipes.yaml"), []byte(strings.ReplaceAll(recipes, "$PORT", registry.Port())), 0o644)
}
