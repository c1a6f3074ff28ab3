package screen

import (
	"bytes"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func shown(s *Screen) string { return strings.TrimRight(strings.Join(s.Lines(), "|"), "|") }

func TestDrawing(t *testing.T) {
	for output, want := range map[string]string{
		"abcdefgh":                         "abcdef|gh",
		"abcdef\r\ng":                      "abcdef|g",
		"abcde世":                           "abcde|世",
		"世界\x1b[2Gx":                       " x界",
		"e\u0301x\x1b[2Gy":                 "e\u0301y",
		"👩\u200d💻x\x1b[3Gy":                "👩\u200d💻y",
		"\x1b]0;✳ title\aok":               "ok",
		"1\r\n2\r\n3\r\n4":                 "2|3|4",
		"1\r\n2\r\n3\x1b[1;2r\x1b[2H\nx":   "2|x|3",
		"1\r\n2\x1b[H\x1bM0":               "0|1|2",
		"abcd\x1b[2G\x1b[P":                "acd",
		"abcdef\x1b[2G\x1b[2@":             "a  bcd",
		"x\x1b[3b":                         "xxxx",
		"\x1b(0lqk\x1b(Bq":                 "┌─┐q",
		"\x1b[?7labcdefgh":                 "abcdeh",
		"main\x1b[?1049h\x1b[Hother":       "other",
		"main\x1b[?1049hother\x1b[?1049l!": "main!",
	} {
		if got := shown(played(6, 3, output)); got != want {
			t.Errorf("%q shows %q, want %q", output, got, want)
		}
	}
}

func TestPreviewHasOnlyStyles(t *testing.T) {
	got := played(20, 1, "\x1b]8;;https://example.com\a\x1b[1;31mred\x1b[m plain").Preview()
	if want := "\x1b[0;1;31mred\x1b[0m plain"; got[0] != want {
		t.Errorf("got %q, want %q", got[0], want)
	}
}

func TestResizeWrapsLinesAnewAndLosesNone(t *testing.T) {
	s := played(6, 3, "one\r\ntwo\r\na long line\r\n$ ")
	for _, step := range []struct {
		size Size
		want string
	}{{sized(20, 5), "one|two|a long line|$ x"}, {sized(4, 3), "ine|$ xx|"}} {
		s.Resize(step.size)
		s.play("x")
		if got := shown(s); !strings.HasSuffix(got, strings.TrimSuffix(step.want, "|")) {
			t.Errorf("at %v it shows %q, want %q", step.size, got, step.want)
		}
	}
	s.Resize(sized(20, 5))
	if got, want := shown(s), "one|two|a long line|$ xx"; got != want {
		t.Errorf("it shows %q, want %q", got, want)
	}
}

func TestATerminalOfAnotherSizeGetsTheRowsAroundTheCursor(t *testing.T) {
	s := played(10, 5, "1\r\n2\r\n3\r\nabc世界\r\n$ ")
	for size, want := range map[Size]string{sized(4, 2): "abc|$ x", sized(30, 9): "1|2|3|abc世界|$ x"} {
		terminal, view := New(size, nil), s.NewView(size)
		terminal.play(string(view.Next()))
		s.play("\r$ x")
		terminal.play(string(view.Next()))
		if got := shown(terminal); got != want || len(view.Next()) > 0 {
			t.Errorf("at %v it shows %q, want %q and then no more", size, got, want)
		}
	}
}

func TestHistoryReachesTheTerminalOnce(t *testing.T) {
	s, terminal := played(10, 2, "1\r\n2\r\n3\r\n"), played(10, 2, "before\r\n")
	view := s.NewView(s.Size())
	terminal.play(string(view.Next()))
	s.play("4\r\n")
	terminal.play(string(view.Next()))
	s.play("5\r\n6\r\n")
	view.fallBehind()
	terminal.play(string(view.Next()))
	got := strings.Fields(string(terminal.history.since(0)) + shown(terminal))
	if want := strings.Fields("before 1 2 3 4 5 6"); !slices.Equal(got, want) {
		t.Errorf("the terminal has %q, want %q", got, want)
	}
}

func TestEventsAndAnswersComeInOrder(t *testing.T) {
	var got []Event
	s := New(sized(80, 24), func(event Event) { got = append(got, event) })
	s.SetTheme(Theme{Background: "rgb:ffff/ffff/eeee"})
	_, _ = s.Write([]byte("ab\x1b[6n\x1b]7501;?\a\x1b]11;?\a\x1b[?996n\x1b[>5u\x1b[?u\x1b[?2004$p\x1b[?69$p\x1b[c" +
		"\x1b]0;✳ Claude\a\a\x1b]9;done\a\x1b]9;4;1;50\a\x1b]777;notify;Build;ok\a\x1b]7501;state=done\x1b\\"))
	want := []Event{
		{Answer, "\x1b[1;3R"},
		{Answer, "\x1b]7501;?:states=idle,working,done,blocked,error:kinds=permission,question,auth\x1b\\"},
		{Answer, "\x1b]11;rgb:ffff/ffff/eeee\a"}, {Answer, "\x1b[?997;2n"}, {Answer, "\x1b[?5u"},
		{Answer, "\x1b[?2004;2$y"}, {Answer, "\x1b[?69;0$y"}, {Answer, "\x1b[?62;22c"},
		{Title, "✳ Claude"}, {Bell, ""}, {Notification, "done"}, {Notification, "Build: ok"}, {Report, "state=done"},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %#v, want %#v", got, want)
	}
	if !bytes.HasPrefix(s.passed, []byte("ab\x1b[>5u\x1b]0;")) {
		t.Errorf("questions were passed on: %q", s.passed)
	}
}

func TestMemoryIsBoundedWhateverIsPrinted(t *testing.T) {
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	before := heap()
	s := New(sized(120, 40), nil)
	s.NewView(s.Size()).Next() // and then it reads no more
	for i := range 30000 {
		s.play(fmt.Sprintf("\x1b[38;2;%d;%d;1m\x1b]8;;https://example.com/%0200d\a%c\u0301\x1b[>1u\x1b[22t\x1b[?%dh", i/256, i%256, i, 0x4e00+i%20000, i+3000))
	}
	s.play("x" + strings.Repeat("\u0301", 10000) + "\x1b]0;" + strings.Repeat("t", 2<<20) + "\a")
	_, _ = s.Write(nil)
	if grown := heap() - before; grown > 3<<20 {
		t.Errorf("the screen holds %d bytes", grown)
	}
	runtime.KeepAlive(s)
}

func BenchmarkWrite(b *testing.B) {
	for name, line := range map[string]string{
		"plain":    "the quick brown fox jumps over the lazy dog, and then does it all again\r\n",
		"coloured": "\x1b[32mok\x1b[0m the \x1b[1;34mquick brown\x1b[0m fox jumps over the \x1b[38;5;208mlazy dog\x1b[0m, and again\r\n",
		"wide":     "敏捷的棕色狐狸跳过了懒狗 and ✓ then ─── again\r\n",
	} {
		b.Run(name, func(b *testing.B) {
			s, output := New(sized(120, 40), nil), bytes.Repeat([]byte(line), 50)
			b.SetBytes(int64(len(output)))
			for b.Loop() {
				_, _ = s.Write(output)
			}
		})
	}
}
