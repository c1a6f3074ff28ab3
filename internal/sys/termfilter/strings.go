package termfilter

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"paddock/internal/sys/escapes"
)

// This file lists the allowed sequences that carry a string.

const (
	hexDigits    = digits + "abcdefABCDEF"
	alphanumeric = digits + "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	base64Digits = alphanumeric + "+/="
)

// isAllowedString takes the byte after ESC, and what lies between that and the terminator.
func isAllowedString(kind byte, body string, keyboard *Keyboard) bool {
	if kind == escapes.DeviceControl && isSixelPicture(body) {
		return true
	}
	if !isPlainText(body) {
		return false
	}
	switch kind {
	case escapes.SystemCommand:
		return isAllowedCommand(body, keyboard)
	case escapes.DeviceControl:
		return isAllowedDeviceControl(body)
	case escapes.ApplicationCommand:
		return isInlinePicture(body)
	}
	return kind == escapes.WindowName
}

func isPlainText(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}

// isAllowedCommand judges an OSC. The one that names the working directory is
// left out, since the terminal would open its next shell at that path of the host.
func isAllowedCommand(body string, keyboard *Keyboard) bool {
	number, argument, _ := strings.Cut(body, ";")
	switch number {
	case "0", "1", "2": // the title
		return true
	case "4", "10", "11", "12", "17", "19", "104", "110", "111", "112", "117", "119": // colours
		return consistsOf(argument, alphanumeric+"#:/;?. ")
	case "8":
		return isAllowedLink(argument)
	case "9": // a notification or progress; other numbers here are commands, one of which runs a program
		command, _, hasMore := strings.Cut(argument, ";")
		if command == "4" {
			return consistsOf(argument, digits+";")
		}
		startsWithDigit := strings.IndexAny(command, digits) == 0
		return !startsWithDigit || (!hasMore && strings.Contains(command, " "))
	case "22": // the shape of the pointer
		return consistsOf(argument, alphanumeric+"-_,<>=")
	case "52":
		return isClipboardWrite(argument) && keyboard.justUsed()
	case "66": // text in another size
		return true
	case "99":
		return isPlainNotification(argument)
	case "133": // where prompts and commands start
		mark, _, _ := strings.Cut(argument, ";")
		return isOneOf(mark, "A B C D")
	case "777":
		return strings.HasPrefix(argument, "notify;")
	case "7501": // whether an agent is working or waiting
		return true
	}
	return false
}

// isAllowedLink keeps to the web. With other schemes a click starts a program of
// the host's, or opens a file there.
func isAllowedLink(argument string) bool {
	_, address, found := strings.Cut(argument, ";")
	scheme, _, _ := strings.Cut(address, ":")
	endsLink := address == ""
	return found && (endsLink || isOneOf(strings.ToLower(scheme), "http https mailto"))
}

// isClipboardWrite is false for a read, which has "?" in place of the data.
func isClipboardWrite(argument string) bool {
	selections, data, found := strings.Cut(argument, ";")
	return found && consistsOf(selections, "cpqs01234567") && consistsOf(data, base64Digits)
}

// isPlainNotification accepts those of kitty's that ask for no answer and name no file.
func isPlainNotification(argument string) bool {
	settings, _, _ := strings.Cut(argument, ";")
	for setting := range strings.SplitSeq(settings, ":") {
		key, _, _ := strings.Cut(setting, "=")
		if setting != "" && !isOneOf(key, "i d e o u w") && !isOneOf(setting, "p=title p=body a=focus") {
			return false
		}
	}
	return true
}

func isAllowedDeviceControl(body string) bool {
	switch body {
	case "$qm", "$q q", "$qr", "$qs": // the current style, cursor and margins
		return true
	case "=1s", "=2s": // the start and end of a frame
		return true
	}
	capabilities, asksForCapabilities := strings.CutPrefix(body, "+q")
	return asksForCapabilities && consistsOf(capabilities, hexDigits+";")
}

func isSixelPicture(body string) bool {
	pixels, isSixel := strings.CutPrefix(strings.TrimLeft(body, digits+";"), "q")
	return isSixel && !strings.ContainsFunc(pixels, func(r rune) bool {
		return (r < ' ' || r > '~') && r != '\r' && r != '\n'
	})
}

// isInlinePicture accepts kitty's graphics when the data comes along. With any
// other medium (the key t), the terminal reads or deletes a file of the host.
func isInlinePicture(body string) bool {
	command, isGraphics := strings.CutPrefix(body, "G")
	settings, data, _ := strings.Cut(command, ";")
	if !isGraphics || !consistsOf(data, base64Digits) {
		return false
	}
	for setting := range strings.SplitSeq(settings, ",") {
		key, value, _ := strings.Cut(setting, "=")
		if len(key) > 1 || !consistsOf(key+value, alphanumeric+"-") || (key == "t" && value != "d") {
			return false
		}
	}
	return true
}
