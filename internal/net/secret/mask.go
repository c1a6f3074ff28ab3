package secret

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// A replacement is one spelling of a secret, and as many bytes to show instead.
type replacement struct{ real, shown []byte }

// A mask hides secrets in replies.
type mask []replacement

func newMask(secrets []Secret) (m mask) {
	add := func(real, shown string) {
		if !slices.ContainsFunc(m, func(c replacement) bool { return string(c.real) == real }) {
			m = append(m, replacement{[]byte(real), []byte(shown)})
		}
	}
	for _, s := range secrets {
		add(s.Value, s.Placeholder)
		// An echo of Basic authentication has it at any of three offsets.
		for offset := range 3 {
			add(base64At(offset, s.Value), base64At(offset, s.Placeholder))
		}
		quoted, _ := json.Marshal(s.Value)
		inJSON := string(quoted[1 : len(quoted)-1])
		for _, escaped := range []string{inJSON, strings.ReplaceAll(inJSON, "/", `\/`), url.QueryEscape(s.Value), url.PathEscape(s.Value)} {
			add(escaped, strings.Repeat("x", len(escaped)))
		}
	}
	// One secret may contain another.
	slices.SortStableFunc(m, func(a, b replacement) int { return cmp.Compare(len(b.real), len(a.real)) })
	return m
}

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

// base64At returns the characters that text alone decides, when it is encoded after offset other bytes.
func base64At(offset int, text string) string {
	encoded := base64.RawStdEncoding.EncodeToString(append(make([]byte, offset), text...))
	return encoded[(offset*8+5)/6 : (offset+len(text))*8/6]
}

// apply masks data in place.
func (m mask) apply(data []byte) []byte {
	for _, c := range m {
		for rest := data; ; {
			at := bytes.Index(rest, c.real)
			if at < 0 {
				break
			}
			rest = rest[at+copy(rest[at:], c.shown):]
		}
	}
	return data
}

// unfinished counts the bytes at the end of data that may be the start of a secret.
func (m mask) unfinished(data []byte) (longest int) {
	for _, c := range m {
		for size := min(len(data), len(c.real)-1); size > longest; size-- {
			if tail := data[len(data)-size:]; tail[0] == c.real[0] && bytes.HasPrefix(c.real, tail) {
				longest = size
			}
		}
	}
	return longest
}

func (m mask) applyToHeader(header http.Header) {
	for name, values := range header {
		for i, value := range values {
			values[i] = string(m.apply([]byte(value)))
		}
		if slices.ContainsFunc(m, func(c replacement) bool { return bytes.Contains(bytes.ToLower([]byte(name)), bytes.ToLower(c.real)) }) {
			delete(header, name)
		}
	}
}

// A streamMask masks a stream. It holds back only what may be the start of a secret.
type streamMask struct {
	mask    mask
	pending []byte
}

// feed takes the next piece of the stream, which it may overwrite, and returns what is safe to show.
func (s *streamMask) feed(piece []byte, last bool) []byte {
	if len(s.pending) > 0 {
		piece = slices.Concat(s.pending, piece)
	}
	safe := len(s.mask.apply(piece))
	if !last {
		safe -= s.mask.unfinished(piece)
	}
	s.pending = append(s.pending[:0], piece[safe:]...)
	return piece[:safe]
}

// A refillReader reads the pieces that next gives.
type refillReader struct {
	next  func(scratch []byte) ([]byte, error)
	ready []byte
	err   error
}

func (r *refillReader) Read(into []byte) (int, error) {
	for len(r.ready) == 0 && r.err == nil && len(into) > 0 {
		r.ready, r.err = r.next(into)
	}
	size := copy(into, r.ready)
	r.ready = r.ready[size:]
	if len(r.ready) > 0 {
		return size, nil
	}
	return size, r.err
}

func (m mask) stream(from io.Reader) io.Reader {
	s := streamMask{mask: m}
	return &refillReader{next: func(scratch []byte) ([]byte, error) {
		size, err := from.Read(scratch)
		return s.feed(scratch[:size], err == io.EOF), err
	}}
}
