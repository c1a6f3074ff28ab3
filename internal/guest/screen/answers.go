package screen

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// The screen answers every question itself, and passes none on. So each gets one
// answer, in the order asked, however many terminals are attached or come and go.
// No answer holds text that the program chose, or anything that the screen shows.

// answerFunction reports whether the function was a question that we answer.
func (s *Screen) answerFunction(f *function) bool {
	answer := s.answerTo(f)
	if answer != "" {
		s.emit(Answer, answer)
	}
	return answer != ""
}

func (s *Screen) answerTo(f *function) string {
	type question struct {
		name  string
		value int
	}
	switch f.name() {
	case "?$p":
		return csi("?", "$y", f.values[0], s.privateModeState(f.values[0]))
	case "$p":
		state := map[int]int{insertMode: modeState(s.inserting), newLineMode: modeState(s.newLine)}
		return csi("", "$y", f.values[0], state[f.values[0]])
	}
	row := s.y + 1
	if s.relative {
		row -= s.top
	}
	switch (question{f.name(), f.values[0]}) {
	case question{"c", 0}:
		return csi("?", "c", 62, 22) // a VT220 with colour
	case question{">c", 0}:
		return csi(">", "c", 1, 10, 0)
	case question{"=c", 0}:
		return "\x1bP!|00000000" + terminator
	case question{">q", 0}:
		return "\x1bP>|Paddock" + terminator
	case question{"n", 5}:
		return csi("", "n", 0)
	case question{"n", 6}:
		return csi("", "R", row, s.x+1)
	case question{"?n", 6}:
		return csi("?", "R", row, s.x+1)
	case question{"?n", 996}:
		return s.themeNews()
	case question{"?u", 0}:
		return csi("?", "u", s.page.keys.flags)
	case question{"?m", 4}:
		return csi(">", "m", 4, s.otherKeys)
	case question{"t", 14}:
		return csi("", "t", 4, int(s.size.Height), int(s.size.Width))
	case question{"t", 16}:
		return csi("", "t", 6, int(s.size.Height)/s.rows, int(s.size.Width)/s.columns)
	case question{"t", 18}:
		return csi("", "t", 8, s.rows, s.columns)
	}
	return ""
}

// modeState is 1 for set and 2 for reset. Zero stands for a mode that we lack.
func modeState(isSet bool) int {
	if isSet {
		return 1
	}
	return 2
}

func (s *Screen) privateModeState(mode int) int {
	isSet, isNamed := s.modes[mode]
	switch {
	case mode == relativeRows:
		return modeState(s.relative)
	case mode == autoWrap:
		return modeState(!s.noWrap)
	case mode == 47 || mode == 1047 || mode == 1049:
		return modeState(s.isAlternate())
	case mode == visibleCursor && !isNamed:
		return modeState(true)
	case mode == wholeFrame || isKeptMode(mode):
		return modeState(isSet)
	}
	return 0
}

// answerDeviceControl answers questions about a setting, and says that we have no terminfo entry to quote.
func (s *Screen) answerDeviceControl(body string) {
	var answer string
	switch {
	case body == "$qm":
		answer = "1$r" + string(s.pen.appendCodes(nil)) + "m"
	case body == "$qr":
		answer = fmt.Sprintf("1$r%d;%dr", s.top+1, s.bottom+1)
	case body == "$q q":
		answer = fmt.Sprintf("1$r%d q", s.cursorShape)
	case strings.HasPrefix(body, "$q"):
		answer = "0$r"
	case strings.HasPrefix(body, "+q"):
		answer = "0+r"
	default:
		return
	}
	s.emit(Answer, "\x1bP"+answer+terminator)
}

// colourNamed takes "10" for the text, "11" for the background, "12" for the cursor, or "4;INDEX".
func (s *Screen) colourNamed(name string) string {
	if set := s.colours[name]; IsColour(set) {
		return set
	}
	if index, isPalette := strings.CutPrefix(name, "4;"); isPalette {
		number, _ := strconv.Atoi(index)
		return paletteEntry(number)
	}
	if name == "11" {
		return cmp.Or(s.theme.Background, paletteEntry(0))
	}
	return cmp.Or(s.theme.Foreground, paletteEntry(7))
}

// IsColour reports whether text has the form in which terminals name a colour: rgb:RRRR/GGGG/BBBB.
func IsColour(text string) bool {
	_, isValid := brightness(text)
	return isValid
}

// brightness goes from 0 to 1.
func brightness(colour string) (_ float64, isValid bool) {
	channels, hasPrefix := strings.CutPrefix(colour, "rgb:")
	parts := strings.Split(channels, "/")
	if !hasPrefix || len(parts) != 3 {
		return 0, false
	}
	sum := 0.0
	for i, weight := range []float64{0.299, 0.587, 0.114} {
		value, err := strconv.ParseUint(parts[i], 16, 16)
		if err != nil || len(parts[i]) > 4 {
			return 0, false
		}
		sum += weight * float64(value) / float64(int(1)<<(4*len(parts[i]))-1)
	}
	return sum, true
}

func (s *Screen) themeNews() string {
	const dark, light = 1, 2
	if level, _ := brightness(s.colourNamed("11")); level > 0.5 {
		return csi("?", "n", 997, light)
	}
	return csi("?", "n", 997, dark)
}

// paletteEntry gives xterm's colours: 16 named ones, a cube of 216, and 24 greys.
func paletteEntry(index int) string {
	var rgb int
	switch {
	case index < 16:
		rgb = [16]int{
			0x000000, 0xcd0000, 0x00cd00, 0xcdcd00, 0x0000ee, 0xcd00cd, 0x00cdcd, 0xe5e5e5,
			0x7f7f7f, 0xff0000, 0x00ff00, 0xffff00, 0x5c5cff, 0xff00ff, 0x00ffff, 0xffffff,
		}[index]
	case index < 232:
		levels, place := [6]int{0, 95, 135, 175, 215, 255}, index-16
		rgb = levels[place/36]<<16 | levels[place/6%6]<<8 | levels[place%6]
	default:
		rgb = (8 + 10*(index-232)) * 0x010101
	}
	return fmt.Sprintf("rgb:%04x/%04x/%04x", rgb>>16*0x101, rgb>>8&0xff*0x101, rgb&0xff*0x101)
}

// A Theme is the colours of the user's terminal, in the form of IsColour. Either may be empty.
type Theme struct{ Foreground, Background string }

// SetTheme changes the answers about colours, which are grey on black until then.
func (s *Screen) SetTheme(theme Theme) {
	before := s.themeNews()
	if IsColour(theme.Foreground) {
		s.theme.Foreground = theme.Foreground
	}
	if IsColour(theme.Background) {
		s.theme.Background = theme.Background
	}
	if now := s.themeNews(); now != before && s.modes[themeNews] {
		s.emit(Answer, now)
	}
}
