//go:build backends

package agents_test

import (
	"crypto/rand"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"paddock/test/harness"
)

// terminal is a person's, played by a tmux of the script's own:
//
//	terminal open TEXT      start shell text in a new one, and show its exit status after it
//	terminal shows REGEXP   wait until the screen has it
//	terminal type TEXT      type it, wait until it is on the screen, and press Enter
//	terminal press KEY      as tmux names it
//	terminal confirm REGEXP press Enter until the screen has it
//	terminal kill now       end it, as when its window is closed
func terminal(ts *testscript.TestScript, _ bool, args []string) {
	verb, text := args[0], args[1]
	if verb == "open" {
		// Each has a server of its own, so that an earlier screen cannot pass for this one.
		ts.Setenv("TERMINAL_SOCKET", ts.Getenv("WORK")+"/"+rand.Text()[:6])
	}
	socket := ts.Getenv("TERMINAL_SOCKET")
	tmux := func(args ...string) error {
		return ts.Exec("tmux", append([]string{"-u", "-f", os.DevNull, "-S", socket}, args...)...)
	}
	meanwhile := func() {}
	await := func(pattern string) {
		var screen string
		shown := harness.Eventually(func() bool {
			meanwhile()
			time.Sleep(100 * time.Millisecond)
			screen, _ = harness.Stdout(exec.Command("tmux", "-u", "-S", socket, "capture-pane", "-p"))
			return regexp.MustCompile("(?m)" + pattern).MatchString(screen)
		})
		ts.Logf("%s", strings.TrimSpace(screen))
		if !shown {
			ts.Fatalf("the terminal never showed %s", pattern)
		}
	}
	switch verb {
	case "open":
		ts.Check(tmux("new-session", "-d", "-x", "120", "-y", "40", "sh", "-c", text+`; echo "exit status $?"; read -r _`))
		ts.Defer(func() { _ = exec.Command("tmux", "-S", socket, "kill-server").Run() })
	case "shows":
		await(text)
	case "type":
		ts.Check(tmux("send-keys", "-l", text))
		await(regexp.QuoteMeta(text))
		// An Enter that comes at once is taken for a part of pasted text.
		time.Sleep(300 * time.Millisecond)
		ts.Check(tmux("send-keys", "Enter"))
	case "press":
		ts.Check(tmux("send-keys", text))
	case "confirm":
		// A dialog ignores keys for a moment after it opens.
		meanwhile = func() { _ = tmux("send-keys", "Enter") }
		await(text)
	case "kill":
		ts.Check(tmux("kill-server"))
	default:
		ts.Fatalf("a terminal cannot %s", verb)
	}
}
