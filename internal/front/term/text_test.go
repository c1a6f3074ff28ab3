package term

import (
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"paddock/test/harness"
)

func TestQuoteIsWhatAShellReads(t *testing.T) {
	harness.NeedProgram(t, "bash")
	word := rapid.StringMatching(`[ -~\n\t\x1bé]{0,8}`)
	rapid.Check(t, func(t *rapid.T) {
		argv := rapid.SliceOfN(word, 1, 8).Draw(t, "argv")
		quoted := Quote(argv...)
		read, err := exec.Command("bash", "-c", `printf '%s\0' `+quoted).Output()
		if want := strings.Join(argv, "\x00") + "\x00"; string(read) != want || quoted != Line(quoted) {
			t.Fatalf("%s reads as %q, want %q: %v", quoted, read, want, err)
		}
	})
}
