package terminal

import (
	"bytes"
	"encoding/json"
	"io"

	"paddock/internal/guest/screen"
)

// A Window is what an attached client says of its terminal. It travels among the
// client's keys, so it stays in order with them, and takes the same way on every target.
type Window struct {
	Size  Size
	Theme screen.Theme
}

const (
	// windowMark comes before a Window, as a line of JSON. It is not UTF-8, so no key sends it.
	windowMark    = "\xff\xfewindow"
	longestWindow = 512
)

func (w Window) encode() []byte {
	encoded, _ := json.Marshal(w)
	return append(append([]byte(windowMark), encoded...), '\n')
}

// ReadKeys takes apart what an attached client sends, until that ends.
func ReadKeys(from io.Reader, typed func(keys []byte), changed func(Window)) {
	buffer := make([]byte, 4096)
	held := 0
	for {
		length, err := from.Read(buffer[held:])
		rest := splitKeys(buffer[:held+length], typed, changed)
		if err != nil {
			if len(rest) > 0 {
				typed(rest)
			}
			return
		}
		held = copy(buffer, rest)
	}
}

// splitKeys returns the end of the input, if that may be the start of a Window.
func splitKeys(input []byte, typed func([]byte), changed func(Window)) []byte {
	for len(input) > 0 {
		rest, isMarked := bytes.CutPrefix(input, []byte(windowMark))
		encoded, rest, isWhole := bytes.Cut(rest, []byte("\n"))
		var window Window
		switch {
		case isMarked && isWhole && json.Unmarshal(encoded, &window) == nil:
			changed(window)
			input = rest
		case isMarked && !isWhole && len(input) < longestWindow, bytes.HasPrefix([]byte(windowMark), input):
			return input
		default:
			length := len(input)
			if next := bytes.IndexByte(input[1:], windowMark[0]); next >= 0 {
				length = 1 + next
			}
			typed(input[:length])
			input = input[length:]
		}
	}
	return nil
}
