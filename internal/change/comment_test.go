package change

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestTextCannotPoseAsAnotherComment(t *testing.T) {
	pieces := []string{"\n", "\r", "\r\n", "\x1b[201~", "\x03", "\u202e", "\u2028", "On a:1:", "  > ", "word", "/exit", "\xff"}
	random := rand.New(rand.NewPCG(1, 2))
	text := func() string {
		var made strings.Builder
		for range 1 + random.IntN(8) {
			made.WriteString(pieces[random.IntN(len(pieces))])
		}
		return made.String()
	}
	for range 500 {
		message := FormatComments(text(), []LineComment{{Path: text(), Line: 1, Code: text(), Text: text()}})
		headings := 0
		for line := range strings.Lines(message) {
			if line != "\n" && !strings.HasPrefix(line, "  | ") && !strings.HasPrefix(line, "  > ") {
				headings++
			}
		}
		if headings != 1 || strings.ContainsAny(message, "\r\x1b\x03\u202e") {
			t.Fatalf("the message is %q", message)
		}
	}
}

func TestBadBatchesAreRefused(t *testing.T) {
	for why, batch := range map[string][]LineComment{
		"the limit is 200":     make([]LineComment, MaxLineComments+1),
		"needs the path":       {{Line: 1, Text: "x"}},
		"unknown side":         {{Path: "a", Side: "left", Line: 1, Text: "x"}},
		"a line from 1 up":     {{Path: "a", Text: "x"}},
		"ends after it starts": {{Path: "a", Line: 2, EndLine: 1, Text: "x"}},
		"a:1 is empty":         {{Path: "a", Line: 1, Text: " \n"}},
		"quotes over 2 KiB":    {{Path: "a", Line: 1, Text: "x", Code: strings.Repeat("x", MaxQuote+1)}},
		"64 KiB together":      {{Path: "a", Line: 1, Text: "x"}, {Path: "a", Line: 2, Text: strings.Repeat("x", MaxBatchText)}},
	} {
		if err := CheckComments(batch); err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("got %v, want an error that says %q", err, why)
		}
	}
}
