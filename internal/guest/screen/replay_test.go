package screen

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// play is Write without the net that catches a panic.
func (s *Screen) play(output string) {
	s.passed = s.passed[:0]
	s.scanner.Scan([]byte(output))
	for _, view := range s.views {
		view.add(s.passed)
	}
}

func sized(columns, rows int) Size { return Size{Columns: uint16(columns), Rows: uint16(rows)} }

func played(columns, rows int, output string) *Screen {
	s := New(sized(columns, rows), nil)
	s.play(output)
	return s
}

// describe has all that a user can see of a screen, and all that decides how it takes keys and more output.
func describe(s *Screen) string {
	var text strings.Builder
	for _, p := range []*page{&s.main, s.page} {
		for _, r := range p.rows {
			fmt.Fprintf(&text, "%q\n", trimSpaces(s.appendStyled(nil, r.cells, withLinks)))
		}
		fmt.Fprintln(&text, "keys", p.keys.flags, p.keys.stack)
	}
	drawing := s.drawing
	drawing.last = 0
	fmt.Fprintf(&text, "%+v %+v %q %d %d %v\n", drawing, s.Modes(), s.title, s.otherKeys, s.cursorShape, s.colours)
	for _, mode := range []int{1, 25, 66, 1000, 1002, 1003, 1004, 1006, 1015} {
		fmt.Fprint(&text, s.privateModeState(mode))
	}
	for x := range s.columns {
		text.WriteString(choose(s.isTabStop(x), "T", "."))
	}
	return text.String()
}

// outputs are mixes of all that the screen knows.
func outputs() *rapid.Generator[string] {
	fixed := rapid.SampledFrom([]string{
		"a", "word ", "a line that is long enough to wrap", "世界", "e\u0301", "😀", "👩\u200d💻", "✳", "qx", "\xff",
		"\r\n", "\r\n", "\n", "\r", "\b", "\t", "\x0e", "\x0f", "\x1b(0", "\x1b(B", "\x1b)0",
		"\x1b7", "\x1b8", "\x1bM", "\x1bE", "\x1bH", "\x1b=", "\x1b>", "\x1b[3g", "\x1b[r",
		"\x1b[m", "\x1b[1;31m", "\x1b[44m", "\x1b[7;93m", "\x1b[38;5;200m", "\x1b[48;2;1;2;3m", "\x1b[4:3;58:2::9:8:7m", "\x1b[22;49m",
		"\x1b]8;;https://example.com\a", "\x1b]8;;\a", "\x1b]0;✳ title\a", "\x1b]11;#102030\a", "\x1b]111\a", "\x1b[22t", "\x1b[23t",
		"\x1b[>1u", "\x1b[>15u", "\x1b[<u", "\x1b[=3;2u", "\x1b[>4;2m", "\x1b[>4m", "\x1b[5 q", "\x1b[4h", "\x1b[4l", "\x1b[6n", "\x1b[c",
	})
	function := rapid.Custom(func(t *rapid.T) string {
		final := rapid.SampledFrom(strings.Split("ABCDEFGHJKLMPSTXZ@dr", "")).Draw(t, "final")
		return csi("", final, rapid.SliceOfN(rapid.IntRange(0, 9), 0, 2).Draw(t, "values")...)
	})
	mode := rapid.Custom(func(t *rapid.T) string {
		mode := rapid.SampledFrom([]int{1, 6, 7, 25, 1049, 1049, 1000, 1002, 1003, 1004, 1006, 1015, 2004}).Draw(t, "mode")
		return csi("?", choose(rapid.Bool().Draw(t, "set"), "h", "l"), mode)
	})
	return rapid.Map(rapid.SliceOfN(rapid.OneOf(fixed, fixed, fixed, function, mode), 0, 80), func(pieces []string) string {
		return strings.Join(pieces, "")
	})
}

func sizes() *rapid.Generator[Size] {
	return rapid.Custom(func(t *rapid.T) Size {
		return sized(rapid.IntRange(2, 14).Draw(t, "columns"), rapid.IntRange(2, 7).Draw(t, "rows"))
	})
}

func expectSame(t interface{ Fatalf(string, ...any) }, got, want *Screen) {
	if describe(got) != describe(want) {
		t.Fatalf("the terminal has\n%s\nbut the screen\n%s", describe(got), describe(want))
	}
}

// The output is cut at any bytes. The terminal attaches at any cut, and may fall behind at others.
func TestAnAttachedTerminalShowsTheScreen(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size, output := sizes().Draw(t, "size"), outputs().Draw(t, "output")
		whole, s := New(size, nil), New(size, nil)
		whole.play(output)
		terminal := New(size, func(event Event) {
			if event.Kind == Answer {
				t.Fatalf("the terminal was asked a question, and answered %q", event.Text)
			}
		})
		terminal.play("$ dabs attach\r\n")
		var view *View
		for view == nil || output != "" {
			length := rapid.IntRange(min(1, len(output)), len(output)).Draw(t, "length")
			s.play(output[:length])
			output = output[length:]
			if view == nil {
				view = s.NewView(size)
			} else if rapid.IntRange(0, 3).Draw(t, "falls behind") == 0 && !strings.Contains(string(view.backlog), "\x1b]111") {
				view.fallBehind()
			}
			terminal.play(string(view.Next()))
			expectSame(t, terminal, s)
		}
		expectSame(t, s, whole)
	})
}

func TestAReplayAfterAResizeShowsTheScreen(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := New(sizes().Draw(t, "size"), nil)
		for range 3 {
			s.play(outputs().Draw(t, "output"))
			s.Resize(sizes().Draw(t, "size"))
			terminal := New(s.Size(), nil)
			terminal.play(string(s.Replay()))
			expectSame(t, terminal, s)
		}
	})
}

func FuzzScreen(f *testing.F) {
	for seed := range 20 {
		f.Add(outputs().Example(seed), uint8(seed), uint8(seed*7), uint16(seed*31))
	}
	f.Add("\x1b[8;1;2t世\t\x1b[65535b\x1b[65535@\x1b[38;2m\x1b[38:5m\x1bP$qm\x1b\\\x1b]4;255;?\a\x1bc\x1b[!p", uint8(0), uint8(0), uint16(9))
	f.Fuzz(func(t *testing.T, output string, columns, rows uint8, at uint16) {
		size, cut := sized(int(columns%40), int(rows%12)), int(at)%(len(output)+1)
		whole, s := New(size, nil), New(size, nil)
		whole.play(output)
		s.play(output[:cut])
		s.play(output[cut:])
		expectSame(t, s, whole)

		view := s.NewView(sized(int(rows%40), int(columns%12)))
		view.Next()
		s.Resize(sized(int(at%50), int(at%7)))
		s.play(output)
		view.Next()
		s.Replay()

		var readable strings.Builder
		text := NewText(&readable)
		text.screen.play(string(SizeMark(size)) + output[:cut])
		_ = text.Flush()
		text.screen.play(output[cut:])
		_ = text.Close()
		if strings.ContainsAny(readable.String()+strings.Join(s.Lines(), ""), "\x1b\a\r\b\x00\u009b") {
			t.Fatalf("there is a control character in %q or %q", &readable, s.Lines())
		}
	})
}
