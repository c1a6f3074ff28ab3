package manual

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/rogpeppe/go-internal/testscript"

	"paddock/internal/sys/userns"
	"paddock/test/harness"
)

// TestExamples runs scripts that set the scene for examples and check what they
// did. A block is named by its page and a piece of its text. Scripts have:
//
//	example PAGE TEXT [OLD NEW]...   run the block on a terminal, and say yes to its questions
//	save PAGE TEXT FILE              write the block to a file
//	repository                       commit the current folder
//
// $TYPED is typed into each shell that an example opens, before "exit".
func TestExamples(t *testing.T) {
	pages, params := readPages(t), harness.DabsScripts("testdata")
	top, err := filepath.Abs(repository)
	if err != nil {
		t.Fatal(err)
	}
	setUp := params.Setup
	params.Setup = func(env *testscript.Env) error {
		env.Setenv("DIM_GITEA_PORT", "0")
		env.Setenv("REPOSITORY", top)
		env.Defer(func() { endWorkspaces(env) })
		return setUp(env)
	}
	params.Cmds["example"] = func(ts *testscript.TestScript, _ bool, args []string) {
		b, err := findBlock(pages, args[0], args[1])
		ts.Check(err)
		ts.Check(runOnTerminal(ts, strings.NewReplacer(args[2:]...).Replace(b.script())))
	}
	params.Cmds["save"] = func(ts *testscript.TestScript, _ bool, args []string) {
		b, err := findBlock(pages, args[0], args[1])
		ts.Check(err)
		if b.language == "console" {
			b.text = b.script()
		}
		path := ts.MkAbs(args[2])
		ts.Check(errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(b.text), 0o644)))
	}
	params.Cmds["repository"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		ts.Check(ts.Exec("sh", "-c", "git init -q && git add -A && git commit -q --allow-empty -m Start"))
	}
	testscript.Run(t, params)
}

// An example that calls dabs or dim is run, or not-run.list says why not.
func TestEveryExampleIsAccountedFor(t *testing.T) {
	pages, named := readPages(t), map[string]bool{}
	files, _ := filepath.Glob("testdata/*")
	for _, file := range files {
		for _, match := range regexp.MustCompile(`(?m)^(?:example|save|skip) (\S+) '([^']*)'`).FindAllStringSubmatch(read(t, file), -1) {
			b, err := findBlock(pages, match[1], match[2])
			if named[b.text] = true; err != nil {
				t.Errorf("%s: %v", file, err)
			}
		}
	}
	for _, p := range pages {
		for _, b := range p.blocks {
			calls, _ := callsIn(b.script())
			ours := slices.ContainsFunc(calls, func(words []string) bool { command, _ := find(words); return command != nil })
			if ours && !named[b.text] {
				t.Errorf("%s: run this example in a script of test/manual/testdata, or say in not-run.list there why it cannot be", b.where)
			}
		}
	}
}

// findBlock returns the first block of a page that has the piece.
func findBlock(pages map[string]page, name, piece string) (block, error) {
	i := slices.IndexFunc(pages[name].blocks, func(b block) bool { return strings.Contains(b.text, piece) })
	if i < 0 {
		return block{}, fmt.Errorf("%s has no block with %q", name, piece)
	}
	return pages[name].blocks[i], nil
}

var shellPrompt = regexp.MustCompile(`[#$] $`)

func runOnTerminal(ts *testscript.TestScript, script string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 4*harness.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-ec", script)
	cmd.Dir, cmd.Env = ts.MkAbs("."), []string{"TERM=dumb", "GIT_PAGER=cat", "GIT_TERMINAL_PROMPT=0"}
	for _, name := range []string{"PATH", "HOME", "TMPDIR", "DIM_GITEA_PORT", "GIT_CONFIG_NOSYSTEM"} {
		cmd.Env = append(cmd.Env, name+"="+ts.Getenv(name))
	}
	terminal, err := pty.Start(cmd)
	if err != nil {
		return err
	}
	defer terminal.Close()
	var screen []byte
	for chunk, answered := make([]byte, 4096), 0; ; {
		n, err := terminal.Read(chunk)
		if screen = append(screen, chunk[:n]...); err != nil {
			break
		}
		switch {
		case bytes.HasSuffix(screen[answered:], []byte("[y/N] ")):
			_, _ = terminal.WriteString("y\n")
			answered = len(screen)
		case shellPrompt.Match(screen[answered:]):
			// On one line, so that there is no second prompt.
			_, _ = fmt.Fprintf(terminal, "%s; exit\n", cmp.Or(ts.Getenv("TYPED"), "true"))
			answered = len(screen)
		}
	}
	_, _ = ts.Stdout().Write(bytes.ReplaceAll(screen, []byte("\r\n"), []byte("\n")))
	return cmd.Wait()
}

func endWorkspaces(env *testscript.Env) {
	dim := func(args ...string) {
		cmd := exec.Command("dim", args...)
		cmd.Env = env.Vars
		_ = cmd.Run()
	}
	root := filepath.Join(env.Getenv("HOME"), ".local", "state", "dim")
	left, _ := os.ReadDir(filepath.Join(root, "workspaces"))
	for _, w := range left {
		dim("workspace", "stop", w.Name())
	}
	dim("controller", "stop")
	_ = userns.RemoveAll(root)
}
