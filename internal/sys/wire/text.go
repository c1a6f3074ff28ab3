package wire

import (
	"bytes"
	"fmt"
	"strconv"
)

// Text is a string that survives JSON byte for byte: arguments and file names
// need not be UTF-8.
type Text string

func (t Text) MarshalText() ([]byte, error) { return strconv.AppendQuote(nil, string(t)), nil }

func (t *Text) UnmarshalText(quoted []byte) error {
	// The records of boxes on servers that release 0.1.0 made leave out the quotes.
	if !bytes.HasPrefix(quoted, []byte(`"`)) {
		quoted = fmt.Appendf(nil, `"%s"`, quoted)
	}
	s, err := strconv.Unquote(string(quoted))
	*t = Text(s)
	return err
}

// Texts prepares strings for a message.
func Texts(values []string) []Text { return convert[Text](values) }

// Strings undoes Texts.
func Strings(values []Text) []string { return convert[string](values) }

func convert[To, From ~string](values []From) []To {
	converted := make([]To, len(values))
	for i, value := range values {
		converted[i] = To(value)
	}
	return converted
}
