package check

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestAnExcerptHasTheFirstFailureAndTheEnd(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		lines := rapid.SliceOfN(rapid.SampledFrom([]string{"ok", "ok", "ok", "10%\r\x1b[32mok\x1b[0m", "not ok later", "bell\a"}), 0, 200).Draw(t, "lines")
		passes := strings.Repeat("ok\n", rapid.IntRange(0, 100).Draw(t, "passes"))
		excerpt := Result{Log: passes + "not ok first\r\n" + strings.Join(append(lines, "the end"), "\n")}.Excerpt(5)
		if strings.Count(excerpt, "not ok first") != 1 || !strings.HasSuffix(excerpt, "the end") || strings.Count(excerpt, "\n") > 55 || strings.ContainsAny(excerpt, "\x1b\r\a%") {
			t.Fatalf("the excerpt is %q", excerpt)
		}
	})
}
