// Package secret lets a box use a credential that it never holds. The box has
// a placeholder; an Interceptor puts the real value into its HTTPS requests and
// takes it out of the replies.
package secret

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// A shorter value would turn up by chance in replies, and masking would damage them.
	shortest = 8
	// Longest is the most bytes that a value may have.
	Longest = 16 << 10
)

// A Secret is a credential and what stands for it in the box.
type Secret struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	// Placeholder is as long as Value, so that masking changes the length of no reply.
	Placeholder string `json:"placeholder"`
}

// New gives a value a random placeholder. Space around the value is dropped.
func New(name, value string) (Secret, error) {
	value = strings.TrimSpace(strings.TrimPrefix(value, "\ufeff"))
	switch {
	case value == "":
		return Secret{}, errors.New("it is empty")
	case strings.HasPrefix(strings.TrimPrefix(value, "export "), name+"="):
		return Secret{}, fmt.Errorf("it must be the value alone, without %s=", name)
	case len(value) < shortest || len(value) > Longest:
		return Secret{}, fmt.Errorf("it must have from %d to %d bytes, to be told apart from other text in replies", shortest, Longest)
	case !utf8.ValidString(value) || strings.ContainsFunc(value, unicode.IsControl):
		return Secret{}, errors.New("it must be one line of UTF-8 text, since it goes into an HTTP header")
	}
	placeholder := "dabs-"
	if len(value) < len(placeholder)+shortest {
		placeholder = ""
	}
	for len(placeholder) < len(value) {
		placeholder += rand.Text()
	}
	return Secret{name, value, placeholder[:len(value)]}, nil
}

// String keeps the value out of any message.
func (s Secret) String() string { return s.Name }

// reveal puts the real values into a request's headers.
func reveal(header http.Header, secrets []Secret) {
	for _, s := range secrets {
		for name, values := range header {
			for i, value := range values {
				if name == "Authorization" {
					value = s.revealInBasic(value)
				}
				values[i] = strings.ReplaceAll(value, s.Placeholder, s.Value)
			}
		}
	}
}

func (s Secret) revealInBasic(value string) string {
	scheme, encoded, _ := strings.Cut(value, " ")
	pair, err := base64.StdEncoding.DecodeString(strings.TrimSpace(encoded))
	if err != nil || !strings.EqualFold(scheme, "Basic") || !strings.Contains(string(pair), s.Placeholder) {
		return value
	}
	return scheme + " " + base64.StdEncoding.EncodeToString([]byte(strings.ReplaceAll(string(pair), s.Placeholder, s.Value)))
}
