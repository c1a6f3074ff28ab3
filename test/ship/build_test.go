package ship

import (
	"debug/buildinfo"
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"paddock/test/harness"
)

// goCommand runs go at the top of the checkout. An empty cgo leaves the choice to Go.
func goCommand(t *testing.T, cgo string, args ...string) string {
	t.Helper()
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Env = repository, append(os.Environ(), "CGO_ENABLED="+cgo)
	return harness.Output(t, cmd)
}

func TestMakeAndAPlainBuildCompileTheSameFiles(t *testing.T) {
	t.Parallel()
	harness.NeedProgram(t, "make")
	recipe := harness.Output(t, exec.Command("make", "--dry-run", "--no-print-directory", "-C", repository, "build"))
	equal(t, recipe, "go build -o bin/ ./cmd/...\n")

	// All that make adds is CGO_ENABLED=0, and only the standard library may notice that.
	list := []string{"list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}} {{.GoFiles}} {{.CgoFiles}}{{end}}", "./cmd/..."}
	equal(t, goCommand(t, "1", list...), goCommand(t, "0", list...))
}

// With a C compiler on the machine, Go links a plain build to the C library.
func TestPlainBuildWorksOrRefuses(t *testing.T) {
	t.Parallel()
	harness.NeedProgram(t, "gcc")
	bin := t.TempDir()
	goCommand(t, "", "build", "-o", bin, "./cmd/...")
	for _, name := range []string{"dabs", "dim", "paddock-helper"} {
		info, err := buildinfo.ReadFile(filepath.Join(bin, name))
		if err != nil {
			t.Fatal(err)
		}
		if !regexp.MustCompile(`DefaultGODEBUG=.*netdns=go\b`).MatchString(info.String()) {
			t.Errorf("%s may look up names through the C library", name)
		}
	}
	program, err := elf.Open(filepath.Join(bin, "dabs"))
	if err != nil {
		t.Fatal(err)
	}
	defer program.Close()
	if !slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Skip("Go is set to build static programs here, as make does")
	}

	params := harness.WithController(harness.DabsScripts("testdata/plain"))
	setUp := params.Setup
	params.Setup = func(env *testscript.Env) error {
		env.Setenv("PATH", bin+string(filepath.ListSeparator)+env.Getenv("PATH"))
		return setUp(env)
	}
	testscript.Run(t, params)
}
