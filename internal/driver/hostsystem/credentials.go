package hostsystem

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strings"
	"unicode/utf8"
)

// WithoutCredentials returns what a box may see of a file, unless that is nothing.
//
// A file with one credential in a form that we know may hold others, so it is
// left out whole. A comment only loses its text: vendors' files are full of
// examples, but people also comment out a password that still works.
func WithoutCredentials(name string, content []byte) (shown []byte, safe bool) {
	if holdsPrivateKey(content) {
		return nil, false
	}
	if bytes.IndexByte(content, 0) >= 0 {
		return content, true // no text, such as the linker's cache
	}
	// OpenSSL ships this file with sample passwords that are not comments.
	hasSamples := name == "openssl.cnf"
	shown = make([]byte, 0, len(content))
	for line := range bytes.Lines(content) {
		switch {
		case isEncoded(line), !holdsCredential(string(line)):
			shown = append(shown, line...)
		case hasSamples && !strings.HasPrefix(string(line), "challengePassword"), isComment(line):
			shown = append(shown, '\n')
		case hasSamples:
			shown = append(shown, line...) // the text of a prompt, which openssl req needs
		default:
			return nil, false
		}
	}
	return shown, true
}

func holdsPrivateKey(content []byte) bool {
	return bytes.Contains(content, []byte("PRIVATE KEY-----")) || bytes.Contains(content, []byte("PRIVATE KEY BLOCK-----"))
}

// isEncoded knows a full line of a certificate. Those are most of the text in /etc, and costly to read word by word.
func isEncoded(line []byte) bool {
	const width = 64
	return len(line) == width+1 && !bytes.ContainsAny(line, " \t=:>_-")
}

func isComment(line []byte) bool {
	line = bytes.TrimSpace(line)
	// Without a space, // starts a registry's line in npm's settings.
	return bytes.HasPrefix(line, []byte("#")) || bytes.HasPrefix(line, []byte(";")) || bytes.HasPrefix(line, []byte("// "))
}

// holdsCredential reports whether a line gives a credential's name a value, or
// has a word that is a credential whatever it is called.
func holdsCredential(line string) bool {
	if hasLoginInURL(line) || isBundlerLogin(line) {
		return true
	}
	for rest := line; rest != ""; {
		var word string
		word, rest = cutWord(rest)
		if isToken(word) {
			return true
		}
		lower := strings.ToLower(word)
		switch {
		case lower == "bearer":
			if value, _ := cutWord(rest); isUnreadable(value) {
				return true
			}
		case lower == "basic":
			if isEncodedLogin(firstValue(rest)) {
				return true
			}
		case namesCredential(lower):
			if value := valueAfter(line, word, rest); value != "" && !isPlainValue(value) {
				return true
			}
		case strings.HasSuffix(lower, "key") || strings.HasSuffix(lower, "auth"):
			// Keys are of many kinds, and so is what a program calls auth.
			value := valueAfter(line, word, rest)
			if isEncodedLogin(value) || isUnreadable(value) && !isPlainValue(value) {
				return true
			}
		}
	}
	return false
}

func isWordRune(r rune) bool {
	return r == '_' || r == '-' || r == '.' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}

// cutWord returns the first word of a text, and what follows it.
func cutWord(text string) (word, rest string) {
	text = strings.TrimLeftFunc(text, func(r rune) bool { return !isWordRune(r) })
	rest = strings.TrimLeftFunc(text, isWordRune)
	return text[:len(text)-len(rest)], rest
}

func namesCredential(word string) bool {
	endings := [...]string{
		"password", "passwd", "passphrase", "_pass", ".pass", "-pass", "_pwd", "bindpw", "rootpw", "requirepass", "psk", "secret", "token",
		"credential", "credentials", "authorization", "apikey", "api_key", "api-key", "access_key", "secret_key", "key-data",
		"dockerconfigjson",
	}
	hasEnding := slices.ContainsFunc(endings[:], func(ending string) bool { return strings.HasSuffix(word, ending) })
	return hasEnding || word == "_auth" || word == "pass"
}

const quotes, blank = `"'`, " \t\r\n"

// valueAfter returns the value that a line gives to one of its words, if any.
func valueAfter(line, word, rest string) string {
	before := strings.TrimSuffix(line, word+rest)
	rest = strings.TrimLeft(strings.TrimLeft(rest, quotes), blank)
	if isFirstArgument(before) && strings.HasPrefix(rest, ",") {
		return firstValue(rest[1:]) // as in define('NAME', 'value')
	}
	if strings.HasSuffix(strings.TrimRight(before, quotes), "[") && strings.HasPrefix(rest, "]") {
		rest = strings.TrimLeft(rest[1:], blank) // as in $settings['NAME'] = 'value'
	}
	// As in NAME=value, "NAME": "value", NAME => value and <NAME>value.
	value := strings.TrimLeft(rest, "=:>")
	if value == rest {
		// With only a space between, it could be prose, unless it is the whole line or a netrc's.
		fields := strings.Fields(strings.TrimLeft(line, "#;"+blank))
		if len(fields) == 3 && fields[0] == "define" {
			fields = fields[1:]
		}
		isSetting := len(fields) == 2 && fields[0] == word
		if !isSetting && (word != "password" || !slices.Contains(fields, "machine")) {
			return ""
		}
	}
	return firstValue(value)
}

// isFirstArgument reports whether a text ends where a call's first argument starts, in quotes.
func isFirstArgument(before string) bool {
	unquoted := strings.TrimRight(before, quotes)
	return unquoted != before && strings.HasSuffix(strings.TrimRight(unquoted, blank), "(")
}

// firstValue returns the value that a text starts with, without its quotes.
func firstValue(text string) string {
	text = strings.TrimLeft(text, blank)
	value := strings.TrimLeft(text, quotes)
	if skipped := text[:len(text)-len(value)]; skipped == `""` || skipped == `''` {
		return ""
	}
	if end := strings.IndexAny(value, quotes+blank+"<,;"); end >= 0 {
		return value[:end]
	}
	return value
}

// isEncodedLogin knows NAME:PASSWORD in Base64, as Docker, Podman and HTTP's Basic scheme have it.
func isEncodedLogin(value string) bool {
	login, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(value, "="))
	if err != nil || !utf8.Valid(login) {
		return false
	}
	return bytes.Contains(login, []byte(":"))
}

// isBundlerLogin knows the settings that Bundler names after a host, with two
// underscores for each dot. Their value is a login or a token.
func isBundlerLogin(line string) bool {
	_, setting, found := strings.Cut(line, "BUNDLE_")
	end := strings.IndexAny(setting, "="+blank)
	if !found || end < 0 {
		return false
	}
	name, value := setting[:end], firstValue(setting[end+1:])
	if value == "" || isPlainValue(value) {
		return false
	}
	// A few other settings have a dot in their name too.
	group, rest, hasDot := strings.Cut(name, "__")
	isOther := isListed(group, "BUILD LOCAL MIRROR PATH") || group == "GEM" && !strings.Contains(rest, "__")
	if hasDot && !isOther {
		return true
	}
	// Left are those, and hosts without a dot: only NAME:PASSWORD counts, and no list of groups or folders.
	return strings.Contains(value, ":") && !strings.Contains(value, "/") && !isListed(strings.TrimSuffix(name, ":"), "WITH WITHOUT ONLY")
}

func hasLoginInURL(line string) bool {
	for _, address := range strings.Split(line, "://")[1:] {
		if end := strings.IndexAny(address, "/ \t\"'"); end >= 0 {
			address = address[:end]
		}
		login, _, hasLogin := strings.Cut(address, "@")
		if hasLogin && (strings.Contains(login, ":") || isUnreadable(login)) {
			return true
		}
	}
	return false
}

// isToken knows the prefixes that services give to their tokens, so that a leak can be found.
func isToken(word string) bool {
	const prefixes = "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- sk- xoxb- xoxp- npm_ pypi- hf_ AKIA AGE-SECRET-KEY-"
	return isUnreadable(word) && startsWithListed(word, prefixes)
}

// isUnreadable tells random text from names and paths, roughly.
func isUnreadable(value string) bool {
	const shortest = 16
	return len(value) >= shortest && strings.ContainsAny(value, "0123456789")
}

// isPlainValue knows the values that only say whether there is a credential, or where it is.
func isPlainValue(value string) bool {
	if startsWithListed(value, "${ $( {{ %( /etc/ /usr/ /var/ /run/ ~/") {
		return true
	}
	variable, isVariable := strings.CutPrefix(value, "$")
	if isVariable && strings.Trim(variable, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") == "" {
		return true
	}
	if strings.HasSuffix(value, "/tcp") || strings.HasSuffix(value, "/udp") {
		return true // a line of /etc/services
	}
	return isListed(strings.ToLower(value), "# true false yes no on off none null 0 1 { } [ ] {} [] =")
}
