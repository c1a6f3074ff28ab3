// Package programs tests that what is installed on a machine works in a box, and
// that the machine's credentials stay outside.
package programs

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"paddock/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m, "dabs") }

// scripts trust their recipes, and have two more commands:
//
//	install FOLDER...        fill in @HOME@ and @WORK@ in their files, and let their scripts run
//	machine PROGRAM ARG...   run it on a machine whose /etc, /opt, /usr/local, /run and /nix
//	                         are the folders of those names under $WORK/machine
func scripts(dir string) testscript.Params {
	params := harness.DabsScripts(dir)
	setUp := params.Setup
	params.Setup = func(env *testscript.Env) error {
		env.Setenv("DABS_TRUST", "all")
		return setUp(env)
	}
	params.Cmds["machine"] = func(ts *testscript.TestScript, negate bool, args []string) {
		harness.Exec(ts, negate, "sh", append([]string{"-ec", onMachine, "sh"}, args...)...)
	}
	params.Cmds["install"] = func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Check(ts.Exec("sh", append([]string{"-ec", install, "sh"}, args...)...))
	}
	return params
}

const install = `
find "$@" -type f | while read -r file; do
  sed -i "s|@HOME@|$HOME|g; s|@WORK@|$WORK|g" "$file"
  if [ "$(head -c 2 "$file")" = '#!' ]; then chmod 755 "$file"; else chmod 644 "$file"; fi
done
find "$@" -type d -exec chmod 755 {} +
chmod 700 "$HOME"`

const onMachine = `
cd "$WORK/machine"
mkdir -p etc opt usr/local run nix
cd "$WORK/project"
for dir in /bin /sbin /lib /lib64; do
  if [ -L $dir ]; then set -- --symlink "$(readlink $dir)" $dir "$@"; elif [ -d $dir ]; then set -- --ro-bind $dir $dir "$@"; fi
done
for dir in /etc /opt /usr/local /run /nix; do set -- --bind "$WORK/machine$dir" $dir "$@"; done
exec bwrap --ro-bind /usr /usr --dev-bind /dev /dev --bind /proc /proc --bind /sys /sys --dir /tmp \
  --bind "$WORK" "$WORK" --ro-bind "$PADDOCK_TEST_BIN" "$PADDOCK_TEST_BIN" "$@"`

func TestScripts(t *testing.T) { testscript.Run(t, scripts("testdata/scripts")) }

func TestOrdinaryUser(t *testing.T) {
	harness.RerunAsOrdinaryUser(t, harness.WithRange, "TestScripts")
}
