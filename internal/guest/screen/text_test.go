package screen

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// readable makes text of the parts of a log, with a pause after each if it is followed.
func readable(size Size, isFollowed bool, parts ...string) string {
	var out strings.Builder
	text := NewText(&out)
	text.screen.play(string(SizeMark(size)))
	for _, part := range parts {
		text.screen.play(part)
		if isFollowed {
			_ = text.Flush()
		}
	}
	_ = text.Close()
	return out.String()
}

func TestPlainLinesComeOutExactly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		lines := rapid.SliceOf(rapid.StringOfN(rapid.RuneFrom([]rune("ab \t世é")), 0, 40, -1)).Draw(t, "lines")
		var want string
		var parts []string
		for _, line := range lines {
			want += line + "\n"
			parts = append(parts, "\x1b[32m"+line, "\x1b[m\r\n", string(SizeMark(sizes().Draw(t, "size"))))
		}
		if got := readable(sizes().Draw(t, "size"), rapid.Bool().Draw(t, "followed"), parts...); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func repeated(count int, frame func(i int) string) []string {
	frames := make([]string, count)
	for i := range frames {
		frames[i] = frame(i)
	}
	return frames
}

// chapters are lines that differ in more than their numbers.
func chapters(from, to int) string {
	return strings.Join(repeated(to-from, func(i int) string {
		return fmt.Sprintf("chapter %c%c\n", 'a'+(from+i)/26, 'a'+(from+i)%26)
	}), "")
}

func TestRedrawsLeaveTheirLastState(t *testing.T) {
	const clear = "\x1b[2J\x1b[3J\x1b[H"
	onTerminal := strings.NewReplacer("\n", "\x1b[K\r\n").Replace
	for name, c := range map[string]struct {
		parts []string
		want  string
	}{
		"a progress bar": {repeated(101, func(i int) string { return fmt.Sprintf("\rfetching %d%%", i) }), "fetching 100%\n"},
		"a live part below finished lines": {repeated(30, func(i int) string {
			return choose(i > 0, "\x1b[2A\x1b[J", "") + onTerminal(chapters(i, i+1)+fmt.Sprintf("thinking %ds\n> \n", i))
		}), chapters(0, 30) + "thinking 29s\n>\n"},
		"a cleared screen": {repeated(200, func(i int) string {
			return clear + onTerminal(fmt.Sprintf("Every 2s: date\n\n12:%03d\n", i))
		}), "Every 2s: date\n\n12:199\n"},
		"a transcript that is printed again and again": {repeated(200, func(i int) string {
			return clear + onTerminal(chapters(0, 20+i/10)+fmt.Sprintf("thinking %ds\n", i))
		}), chapters(0, 39) + "thinking 199s\n"},
		"different screens":             {[]string{"one\r\ntwo\r\n", clear, "three\r\n"}, "one\ntwo\nthree\n"},
		"an editor":                     {[]string{"$ vi\r\n\x1b[?1049h\x1b[Hdraft", "\x1b[Hfinal\x1b[?1049l$ exit\r\n"}, "$ vi\nfinal\n$ exit\n"},
		"a screen that is mostly empty": {[]string{"\x1b[?1049h\x1b[Hanswer\x1b[4H~\r\n~\r\n~\x1b[8H>"}, "answer\n\n~\n\n>\n"},
		"a full-screen chat that scrolls": {repeated(30, func(i int) string {
			return "\x1b[?1049h\x1b[?2026h\x1b[H" + onTerminal(chapters(i, i+6)) + fmt.Sprintf("%d tokens\x1b[?2026l", i)
		}), chapters(0, 35) + "29 tokens\n"},
	} {
		if got := readable(sized(40, 8), false, c.parts...); got != c.want {
			t.Errorf("%s gives %q, want %q", name, got, c.want)
		}
		// Someone who follows may also get the first frame, which nothing tells from finished lines.
		got := readable(sized(40, 8), true, c.parts...)
		for line := range strings.Lines(c.want) {
			if !strings.Contains(got, strings.TrimSpace(line)) || strings.Count(got, "\n") > strings.Count(c.want, "\n")+4 {
				t.Errorf("%s, followed, gives %q, want little more than %q", name, got, c.want)
				break
			}
		}
	}
}

func TestAFollowerGetsEachFinishedLineAtOnce(t *testing.T) {
	var out strings.Builder
	text := NewText(&out)
	_, _ = text.Write([]byte("first\r\nsecond"))
	if err := text.Flush(); err != nil || out.String() != "first\n" {
		t.Errorf("got %q, %v", &out, err)
	}
}
