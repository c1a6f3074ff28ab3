package terminal

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"pgregory.net/rapid"

	"paddock/internal/guest/screen"
)

// press types each read on an attachment, and returns what the session makes of it.
func press(isAlternate bool, reads ...string) (typed string, windows []Window, isDetached bool) {
	a := &Attachment{detach: func() {}, haveReplies: func() {}, queue: &keyQueue{waiting: make(chan []byte, len(reads))}}
	a.isAlternate.Store(isAlternate)
	for _, read := range reads {
		_, _ = attachedKeys{a}.Write([]byte(read))
	}
	close(a.queue.waiting)
	var sent bytes.Buffer
	for keys := range a.queue.waiting {
		sent.Write(keys)
	}
	ReadKeys(iotest.OneByteReader(&sent), func(keys []byte) { typed += string(keys) }, func(w Window) { windows = append(windows, w) })
	return typed, windows, a.isDetached
}

func TestTheDetachKeyInEachEncoding(t *testing.T) {
	for _, key := range []string{"\x1c", "\x1b[92;5u", "\x1b[92;69:1u", "\x1b[1098::92;5u", "\x1b[27;5;92~", "\x1b[52;5u"} {
		if typed, _, isDetached := press(false, "a\x1b", "b"+key+"c"); typed != "a\x1bb" || !isDetached {
			t.Errorf("with %q, %q was typed and detached is %v", key, typed, isDetached)
		}
	}
}

func TestOtherKeysArriveUnchangedHoweverTheyAreSplit(t *testing.T) {
	keys := rapid.SampledFrom([]string{
		"a", "\\", "é", "\x1b", "\x1b]", "\x03", "\r", "\xff", "\x1b[A", "\x1b[92u", "\x1b[92;5:3u", "\x1b[92;7u", "\x1b[27;3;92~", "\x1b[<0;3;4M",
		pasteStart + "x\x1c\x1b[92;5u\x1b[?1c\x1b" + pasteEnd,
	})
	rapid.Check(t, func(t *rapid.T) {
		input := strings.Join(rapid.SliceOf(keys).Draw(t, "keys"), "") + "\r"
		var reads []string
		for read := range slices.Chunk([]byte(input+"\x1c"), rapid.IntRange(1, 9).Draw(t, "length")) {
			reads = append(reads, string(read))
		}
		if typed, _, isDetached := press(false, reads...); typed != input || !isDetached {
			t.Fatalf("%q became %q, and detached is %v", input, typed, isDetached)
		}
	})
}

func TestEscapeDoesNotWait(t *testing.T) {
	if typed, _, _ := press(false, "\x1b"); typed != "\x1b" {
		t.Errorf("got %q", typed)
	}
}

func TestVimKeepsItsPairs(t *testing.T) { synctest.Test(t, vimKeepsItsPairs) }

func vimKeepsItsPairs(t *testing.T) {
	for _, pair := range []string{"\x1c\x0e", "\x1b[92;5u\x1b[92;5:3u\x1b[110;5u"} {
		if typed, _, isDetached := press(true, pair); typed != pair || isDetached {
			t.Errorf("%q became %q, and detached is %v", pair, typed, isDetached)
		}
	}
	if typed, _, isDetached := press(true, "\x1c\x1c"); typed != "" || !isDetached {
		t.Errorf("the key twice typed %q, and detached is %v", typed, isDetached)
	}
}

func TestRepliesBecomeTheTheme(t *testing.T) {
	typed, windows, _ := press(false, "a\x1b]10;rgb:00/00/00\a\x1b]11;rg", "b:ffff/ffff/ffff\x1b", "\\\x1b[?62;4cb")
	want := []Window{{Theme: screen.Theme{Foreground: "rgb:00/00/00", Background: "rgb:ffff/ffff/ffff"}}}
	if typed != "ab" || !slices.Equal(windows, want) {
		t.Errorf("got %q and %v", typed, windows)
	}
}
