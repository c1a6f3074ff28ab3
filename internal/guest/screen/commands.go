package screen

import (
	"encoding/base64"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"paddock/internal/sys/escapes"
)

const terminator = "\x1b\\"

// osc spells a system command.
func osc(body string) string { return "\x1b]" + body + terminator }

// String drops the sequences of other kinds. They are pictures, which no replay could
// show and each terminal would acknowledge, or are meant for another multiplexer.
func (s interpreter) String(sequence, body []byte) {
	switch sequence[1] {
	case escapes.SystemCommand:
		text := string(body)
		if !s.command(text, string(sequence[2+len(body):])) {
			return
		}
		s.pass(sequence)
		if number, _, _ := strings.Cut(text, ";"); slices.Contains([]string{"9", "52", "99", "777", "7501"}, number) {
			s.announce(sequence)
		}
	case escapes.DeviceControl:
		s.answerDeviceControl(string(body))
	}
}

// command acts on an OSC, and reports whether to pass it on. Answers end as the question did.
func (s *Screen) command(body, ending string) bool {
	number, argument, _ := strings.Cut(body, ";")
	switch number {
	case "0", "2":
		s.title = shortText(argument)
		s.emit(Title, s.title)
	case "4", "10", "11", "12":
		s.colourCommand(number, strings.Split(argument, ";"), ending)
		return false
	case "104", "110", "111", "112":
		s.resetColours(number[1:], argument)
	case "8":
		s.pen.link = ""
		if _, address, _ := strings.Cut(argument, ";"); address != "" && shortText(argument) == argument {
			s.pen.link = argument
		}
	case "9":
		// A number first makes it one of ConEmu's commands, such as progress.
		first, _, _ := strings.Cut(argument, ";")
		if _, err := strconv.Atoi(first); err != nil {
			s.emit(Notification, shortText(argument))
		}
	case "99":
		return s.kittyNotification(argument)
	case "777":
		if message, isNotification := strings.CutPrefix(argument, "notify;"); isNotification {
			s.emit(Notification, shortText(strings.Trim(strings.Replace(message, ";", ": ", 1), ": ")))
		}
	case "7501":
		if strings.HasPrefix(argument, "?") {
			s.emit(Answer, osc("7501;?:states=idle,working,done,blocked,error:kinds=permission,question,auth"))
			return false
		}
		s.emit(Report, shortText(argument))
	case "17", "19", "22", "52":
		return !strings.Contains(argument, "?") // a question that only a real terminal could answer
	}
	return true
}

// shortText bounds a program's text, and takes out its control characters.
func shortText(text string) string {
	text = strings.ToValidUTF8(text[:min(len(text), longestText)], "")
	return strings.Clone(strings.Join(strings.FieldsFunc(text, unicode.IsControl), " "))
}

func (s *Screen) kittyNotification(argument string) bool {
	keys, message, _ := strings.Cut(argument, ";")
	keys = ":" + keys + ":"
	if strings.Contains(keys, ":p=") && !strings.Contains(keys, ":p=title:") && !strings.Contains(keys, ":p=body:") {
		return false
	}
	if decoded, err := base64.StdEncoding.DecodeString(message); err == nil && strings.Contains(keys, ":e=1:") {
		message = string(decoded)
	}
	s.emit(Notification, shortText(message))
	return true
}

// colourCommand sets colours or asks for them. OSC 4 takes pairs of an index and a
// value. The others take values for their own number and those after it.
func (s *Screen) colourCommand(number string, arguments []string, ending string) {
	if number != "4" {
		first, _ := strconv.Atoi(number)
		for i, value := range arguments[:min(len(arguments), 13-first)] {
			s.useColour(strconv.Itoa(first+i), value, ending)
		}
		return
	}
	for ; len(arguments) >= 2; arguments = arguments[2:] {
		if index, err := strconv.ParseUint(arguments[0], 10, 8); err == nil {
			s.useColour("4;"+strconv.Itoa(int(index)), arguments[1], ending)
		}
	}
}

func (s *Screen) useColour(name, value, ending string) {
	const longestValue = 32
	switch {
	case value == "?":
		s.emit(Answer, "\x1b]"+name+";"+s.colourNamed(name)+ending)
	case len(value) <= longestValue && !strings.Contains(value, "?"):
		s.colours[name] = shortText(value)
		s.pass([]byte(osc(name + ";" + s.colours[name])))
	}
}

func (s *Screen) resetColours(number, indexes string) {
	delete(s.colours, number)
	for name := range s.colours {
		index, isPalette := strings.CutPrefix(name, "4;")
		if number == "04" && isPalette && (indexes == "" || strings.Contains(";"+indexes+";", ";"+index+";")) {
			delete(s.colours, name)
		}
	}
}
