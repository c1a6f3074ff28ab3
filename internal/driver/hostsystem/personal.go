package hostsystem

import (
	"path/filepath"
	"slices"
	"strings"
)

// This file is for what users write for their own agents: prose, scripts and a few
// settings. Those talk about tokens and passwords far more often than they hold one,
// so unlike the machine's settings they are not left out on suspicion.

// IsPersonalCredential reports whether a file or folder is a credential by its path.
func IsPersonalCredential(path string, isFolder bool) bool {
	parts := strings.Split(strings.ToLower(path), "/")
	if slices.ContainsFunc(parts, func(part string) bool {
		return isListed(part, ".ssh .gnupg .aws .azure .kube .docker .secrets .password-store")
	}) {
		return true
	}
	name := parts[len(parts)-1]
	if isFolder || isListed(filepath.Ext(name), ".md .mdx .py .sh .js .mjs .cjs .ts .tsx .go .rs .rb .html .css") {
		return false
	}
	return IsCredentialName(name) || name == ".claude.json"
}

// maskedValue takes the place of a credential in a text.
const maskedValue = "LEFT-OUT"

// MaskCredentials returns a text without the credentials in it, unless it holds a private key.
func MaskCredentials(text string) (shown string, safe bool) {
	if holdsPrivateKey([]byte(text)) {
		return "", false
	}
	if strings.ContainsRune(text, 0) {
		return text, true
	}
	var masked strings.Builder
	for line := range strings.Lines(text) {
		masked.WriteString(maskLine(line))
	}
	return masked.String(), true
}

// maskLine replaces the passwords in URLs, and the random words of a line that holds a credential.
func maskLine(line string) string {
	var passwords []string
	if hasLoginInURL(line) {
		for _, address := range strings.Split(line, "://")[1:] {
			host, _, _ := strings.Cut(address, "/")
			login, _, hasLogin := strings.Cut(host, "@")
			if _, password, found := strings.Cut(login, ":"); hasLogin && found && !isPlainValue(password) {
				passwords = append(passwords, ":"+password+"@", ":"+maskedValue+"@")
			}
		}
		line = strings.NewReplacer(passwords...).Replace(line)
	}
	// Random words are rare, and much quicker to look for.
	words := strings.FieldsFunc(line, func(r rune) bool { return !isWordRune(r) && r != '+' || r == '.' })
	words = slices.DeleteFunc(words, func(word string) bool { return !isUnreadable(word) })
	if len(words) == 0 || !holdsCredential(line) {
		return line
	}
	for _, word := range words {
		line = strings.ReplaceAll(line, word, maskedValue)
	}
	return line
}

// IsCredentialSetting reports whether a setting's text is a credential, or holds one.
func IsCredentialSetting(name, text string) bool {
	return holdsPrivateKey([]byte(text)) || holdsCredential(name+"="+text)
}
