package secret

import "strings"

// Hider returns a function that overwrites, in place, the usual spellings of values.
func Hider(values []string) func([]byte) []byte {
	var secrets []Secret
	for _, value := range values {
		// A shorter text, such as a brace on a line of its own, would blot out everything.
		if value = strings.TrimSpace(value); len(value) >= 3 {
			secrets = append(secrets, Secret{Value: value, Placeholder: strings.Repeat("*", len(value))})
		}
	}
	return newMask(secrets).apply
}
