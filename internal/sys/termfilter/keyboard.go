package termfilter

import (
	"strconv"
	"strings"
	"sync"
	"time"

	"paddock/internal/sys/escapes"
)

// ClipboardWindow is how long after a key press the clipboard may be written.
const ClipboardWindow = time.Second

const escape = 0x1b

type inputState int

const (
	betweenKeys      inputState = iota
	afterEscape                 // the Escape key, Alt with a key, or a sequence
	afterStringStart            // ESC ] and its like: a reply, or keys that look like one
	inReply
	inKeyOrReport // after ESC [
	inMouseReport // the three bytes after ESC [ M
)

// A Keyboard watches what a terminal sends, and knows when its user last
// pressed a key or a mouse button. What the terminal sends by itself does not
// count, because a box can bring that about by asking a question.
//
// It never gives up on an unfinished reply after a while: by not reading its
// input, a box can delay the rest of a reply for as long as it likes.
type Keyboard struct {
	mutex   sync.Mutex
	state   inputState
	pending []byte
	pressed time.Time
}

// Write takes the terminal's input, in pieces of any size, and never fails. It
// must see the input before the box does.
func (k *Keyboard) Write(input []byte) (int, error) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	pressed := false
	for _, b := range input {
		if k.completesPress(b) {
			pressed = true
		}
	}
	if pressed {
		k.pressed = time.Now()
	}
	return len(input), nil
}

func (k *Keyboard) justUsed() bool {
	if k == nil {
		return false
	}
	k.mutex.Lock()
	defer k.mutex.Unlock()
	return time.Since(k.pressed) <= ClipboardWindow
}

func (k *Keyboard) completesPress(b byte) bool {
	if b == escape {
		k.state, k.pending = afterEscape, k.pending[:0]
		return false
	}
	switch k.state {
	case afterEscape:
		return k.takeAfterEscape(b)
	case afterStringStart:
		if strings.ContainsRune(digits+">!GlL", rune(b)) {
			k.state = inReply
			return false
		}
	case inReply:
		// No reply has a control character, so one ends keys that were taken for a reply.
		if b < ' ' {
			k.state = betweenKeys
		}
		return false
	case inKeyOrReport:
		return k.takeKeyOrReport(b)
	case inMouseReport:
		return k.takeMouseReport(b)
	}
	k.state = betweenKeys
	// Beyond ASCII, the first byte of a character stands for it.
	return b < 0x80 || b >= 0xc0
}

func (k *Keyboard) takeAfterEscape(b byte) (pressed bool) {
	switch b {
	case escapes.ControlSequence:
		k.state = inKeyOrReport
		return false
	case escapes.SystemCommand, escapes.DeviceControl, escapes.ApplicationCommand:
		k.state = afterStringStart
		return false
	}
	k.state = betweenKeys
	return b != '\\' // which ends a reply
}

func (k *Keyboard) takeKeyOrReport(b byte) (pressed bool) {
	if b < '@' {
		if len(k.pending) < escapes.LongestFunction {
			k.pending = append(k.pending, b)
		}
		return false
	}
	parameters := string(k.pending)
	k.state = betweenKeys
	switch {
	case b == 'M' && parameters == "":
		k.state = inMouseReport
		return false
	case (b == 'M' || b == 'm') && strings.HasPrefix(parameters, "<"):
		button, _, _ := strings.Cut(parameters[1:], ";")
		code, err := strconv.Atoi(button)
		return err == nil && isClick(code)
	}
	// F3 is left out: it ends in R, as does the report of the cursor's place.
	isKey := strings.ContainsRune("ABCDEFHPQSZ~u_", rune(b)) && consistsOf(parameters, digits+":;")
	return isKey && !isRelease(parameters)
}

// isRelease reads the kind of event in kitty's keyboard protocol: KEY;MODIFIERS:EVENT.
func isRelease(parameters string) bool {
	fields := strings.Split(parameters, ";")
	return len(fields) > 1 && strings.HasSuffix(fields[1], ":3")
}

func (k *Keyboard) takeMouseReport(b byte) (pressed bool) {
	const size, offset = 3, 32
	k.pending = append(k.pending, b)
	if len(k.pending) < size {
		return false
	}
	k.state = betweenKeys
	return isClick(int(k.pending[0]) - offset)
}

// isClick is true for a button going down or up, with which tmux and others copy a selection.
func isClick(code int) bool {
	const firstMotionOrWheel = 32
	return code >= 0 && code < firstMotionOrWheel
}
