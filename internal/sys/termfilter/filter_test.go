package termfilter

import (
	"bytes"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"paddock/internal/sys/escapes"

	"github.com/creack/pty"
	"pgregory.net/rapid"
)

const clipboardWrite = "\x1b]52;c;aGk=\a"

var drawing = []string{
	"plain\r\n\t\b\a", "é ✳ 漢 🙂", "\x1b7", "\x1b8", "\x1b=", "\x1bM", "\x1b(0", "\x1b(B", "\x0e\x0f", "\x1bc",
	"\x1b[H", "\x1b[2J", "\x1b[1;24r", "\x1b[m", "\x1b[38:2::1:2:3;4:3m", "\x1b[5 q", "\x1b[!p", "\x1b[4l",
	"\x1b[?1049h", "\x1b[?1006;1000h", "\x1b[?2004l", "\x1b[?2026$p", "\x1b[>4;2m", "\x1b[>1u", "\x1b[<u", "\x1b[?u",
	"\x1b[c", "\x1b[>c", "\x1b[>0q", "\x1b[6n", "\x1b[22;0;0t", "\x1b[14t",
	"\x1b]0;✳ title\a", "\x1bkname\x1b\\", "\x1b]11;?\x1b\\", "\x1b]4;1;rgb:ff/00/00\a", "\x1b]112\a",
	"\x1b]8;id=1;https://example.com/a;b\x1b\\", "\x1b]8;;\x1b\\", "\x1b]133;A\a", "\x1b]7501;?\a",
	"\x1b]9;done\a", "\x1b]9;3 tests failed\a", "\x1b]9;4;1;50\a", "\x1b]777;notify;a;b\a", "\x1b]99;i=1:d=0:p=title;hi\x1b\\",
	"\x1bP$q q\x1b\\", "\x1bP+q436f;6b75\x1b\\", "\x1bP0;1q\"1;1;2;2#0~~\n-\x1b\\", "\x1b_Ga=T,f=100,t=d;AAAA\x1b\\",
}

var forbidden = []string{
	clipboardWrite, "\x1b]52;c;?\a", "\x1b]052;c;?\x1b\\", "\x1b]5522;type=read;\x1b\\", "\x1b[?5522h", // the clipboard
	"\x1b]1337;File=name=YQ==:AAAA\a", "\x1b]5113;ac=send\x1b\\", "\x1b_Gt=f;L2V0Yw==\x1b\\", "\x1b_Ga=q,t=d,t=t;AA\x1b\\", // files
	"\x1bP@kitty-cmd{}\x1b\\", "\x1bP1000p\x1b\\", "\x1b]9;7;calc\a", "\x1b]9;12\a", "\x1b]777;perl;x\a", "\x1b[5i", // control
	"\x1bPtmux;\x1b\x1b]0;inner\a\x1b\x1b[1m\x1b\\", "\x1bPtmux;\x1b\x1b]52;c;aGk=\x1b\x1b\\\x1b\\", // passthrough
	"\x1b[21t", "\x1b[1;1;1;1;1;1*y", "\x1bP$qecho hi\x1b\\", "\x1b]50;?\a", "\x05", "\x1b]99;i=x:p=?;\x1b\\", // answers
	"\x1b[8;1;1t", "\x1b]7;file:///tmp\a", "\x1b]8;;ssh://host\a", "\x1b^note\x1b\\", "\x1bXnote\x1b\\",
	"\x1b%@", "\x1b G", "\x1b[?2l", "\x1b[62;0\"p", "\u009b", "\u009d", "\x18", // other ways of parsing
	"\x1b]0;a\nb\a", "\x1b]0;a\u009cb\a", "\x1b]R", "\x1b]P1ff0000", "\x1b[1?m",
}

func filtered(keyboard *Keyboard, writes ...string) string {
	var screen strings.Builder
	filter := New(&screen, keyboard)
	for _, write := range writes {
		_, _ = io.WriteString(filter, write)
	}
	return screen.String()
}

func byteByByte(text string) (pieces []string) {
	for i := range len(text) {
		pieces = append(pieces, text[i:i+1])
	}
	return pieces
}

func inPieces(t *rapid.T, text string) (pieces []string) {
	for text != "" {
		size := rapid.IntRange(1, len(text)).Draw(t, "size")
		pieces = append(pieces, text[:size])
		text = text[size:]
	}
	return pieces
}

func TestOnlyDrawingPasses(t *testing.T) {
	for _, sequence := range drawing {
		if got := filtered(nil, byteByByte(sequence)...); got != sequence {
			t.Errorf("%q became %q", sequence, got)
		}
	}
	for _, sequence := range forbidden {
		if got := filtered(nil, byteByByte("<"+sequence+">")...); got != "<>" {
			t.Errorf("%q became %q", sequence, got)
		}
	}
}

func TestOddOutput(t *testing.T) {
	for output, want := range map[string]string{
		"\x1b[?25;5522;7h":       "\x1b[?25;7h",
		"\x1b[1\r;2H":            "\r\x1b[1;2H",
		"\x1b]0;cut\x1b[1mx":     "\x1b[1mx",
		"\x1b\x1b[5i]52;c;?\a":   "]52;c;?\a",
		"\x9d52;c;?\a":           "\ufffd52;c;?\a",
		"\xc2\x05\x9d":           "\xc2\ufffd",
		"caf\xe9 \xe2\x1b[m":     "caf\xe9 \xe2\x1b[m",
		"unfinished\x1b]52;c;aG": "unfinished",

		"\x1b[" + strings.Repeat("1;", escapes.LongestFunction) + "mx": "x",
		"\x1b]0;" + strings.Repeat("a", longestString) + "\ax":         "x",
	} {
		if got := filtered(nil, output); got != want {
			t.Errorf("%.40q became %.40q, want %q", output, got, want)
		}
	}
}

func TestMixedOutputInAnyPieces(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var output, want string
		for _, sequence := range rapid.SliceOf(rapid.SampledFrom(slices.Concat(drawing, forbidden))).Draw(t, "sequences") {
			output += sequence
			if slices.Contains(drawing, sequence) {
				want += sequence
			}
		}
		if got := filtered(nil, inPieces(t, output)...); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

// wholeSequence is a second, cruder statement of what may reach a terminal.
var wholeSequence = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-hj-x{-~]|[#%(-/][0-~]|[6-9DEHMNOcgno=>|}~]|` +
	`\](0|1|2|4|8|9|1[01279]|22|66|99|104|11[01279]|133|777|7501)(;[^\x00-\x1f]*)?(\x07|\x1b\\)|` +
	`(k|_G|P[0-9;]*q|P[$+]q|P=[12]s)[^\x1b]*\x1b\\)`)

func checkHarmless(fatalf func(string, ...any), output string, pieces []string) {
	shown := filtered(nil, output)
	if split := filtered(nil, pieces...); split != shown {
		fatalf("%q became %q whole, and %q in pieces", output, shown, split)
	}
	if again := filtered(nil, shown+"."); again != shown+"." {
		fatalf("%q became %q, and then %q", output, shown, again)
	}
	for text := wholeSequence.ReplaceAllString(shown, "."); text != ""; {
		character, size := utf8.DecodeRuneInString(text)
		if size == 1 {
			character = rune(text[0])
		}
		if character == escape || character == 0x18 || (character >= 0x80 && character < 0xa0) {
			fatalf("%q became %q, with a stray %#x", output, shown, character)
		}
		text = text[size:]
	}
}

func TestBrokenOutputStaysHarmless(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var output string
		for _, sequence := range rapid.SliceOf(rapid.SampledFrom(slices.Concat(drawing, forbidden))).Draw(t, "sequences") {
			output += rapid.SampledFrom(inPieces(t, sequence)).Draw(t, "fragment")
		}
		checkHarmless(t.Fatalf, output, inPieces(t, output))
	})
}

func FuzzFilter(f *testing.F) {
	for _, sequence := range slices.Concat(drawing, forbidden) {
		f.Add(sequence)
	}
	f.Fuzz(func(t *testing.T, output string) { checkHarmless(t.Fatalf, output, byteByByte(output)) })
}

var automaticInput = []string{
	"\x1b[12;40R", "\x1b[1;2R", "\x1b[?62;4c", "\x1b[>41;390;0c", "\x1b[0n", "\x1b[?997;1n", "\x1b[?2026;2$y", "\x1b[?1u", "\x1b[>4;2m",
	"\x1b[8;24;80t", "\x1b[?1;0;256S", "\x1b[I", "\x1b[O", "\x1b]11;rgb:0000/0000/0000\a", "\x1b]10;rgb:ff/ff/ff\x1b\\",
	"\x1bP>|XTerm(390)\x1b\\", "\x1bP1+r436f=323536\x1b\\", "\x1bP!|00000000\x1b\\", "\x1b_Gi=1;OK\x1b\\",
	"\x1b[<35;10;10M", "\x1b[<64;1;1M", "\x1b[MCab", "\x1b[13;1:3u",
}

var presses = []string{"y", "\r", "\x03", "é", "\x1bw", "\x1b[A", "\x1bOP", "\x1b[3~", "\x1b[121;5u", "\x1bPy", "\x1b[<0;5;5m", "\x1b[M#ab"}

func TestOnlyAPressOpensTheClipboard(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		keyboard := &Keyboard{}
		send := func(input string) {
			for _, piece := range inPieces(t, input) {
				_, _ = io.WriteString(keyboard, piece)
			}
		}
		send(strings.Join(rapid.SliceOf(rapid.SampledFrom(automaticInput)).Draw(t, "replies"), ""))
		if !keyboard.pressed.IsZero() {
			t.Fatal("a reply counted as a press")
		}
		send(rapid.SampledFrom(presses).Draw(t, "press"))
		if keyboard.pressed.IsZero() {
			t.Fatal("the press did not count")
		}
	})
}

func TestClipboardClosesAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		keyboard := &Keyboard{}
		_, _ = io.WriteString(keyboard, "y")
		if got := filtered(keyboard, clipboardWrite, "\x1b]52;c;?\a"); got != clipboardWrite {
			t.Errorf("just after a press, the terminal got %q", got)
		}
		var screen bytes.Buffer
		filter := New(&screen, keyboard)
		_, _ = io.WriteString(filter, strings.TrimSuffix(clipboardWrite, "\a"))
		time.Sleep(ClipboardWindow + time.Millisecond)
		_, _ = io.WriteString(filter, "\a"+clipboardWrite)
		if screen.Len() > 0 {
			t.Errorf("later, the terminal got %q", &screen)
		}
	})
}

func TestOnlyTerminalsAreFiltered(t *testing.T) {
	master, terminal, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer master.Close()
	defer terminal.Close()
	if _, isFilter := IfTerminal(terminal, nil).(*Filter); !isFilter {
		t.Error("a terminal is not filtered")
	}
	file, err := os.Create(t.TempDir() + "/log")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if IfTerminal(file, nil) != io.Writer(file) {
		t.Error("a file is filtered")
	}
}
