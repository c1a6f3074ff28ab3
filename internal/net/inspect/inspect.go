// Package inspect finds the host names that a client asks for inside a
// connection: the TLS server name, and the host of each plain HTTP request.
package inspect

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"golang.org/x/net/http/httpguts"
)

// ErrMalformed is a connection that starts as TLS or HTTP but hides its host from us.
var ErrMalformed = errors.New("a TLS or HTTP request whose host cannot be read")

// maxBuffered bounds a hello or a request's head.
const maxBuffered = 1 << 20

// Screen copies from client to server, unchanged, as long as there may be a
// name to check, and stops at check's first error. What holds a name is not
// passed on whole until check has accepted it. After a nil result, the rest of
// the connection needs no screening.
func Screen(server io.Writer, client io.Reader, check func(host string) error) error {
	s := &stream{server: server, client: client, check: check}
	err := s.screen()
	switch {
	case err == nil:
		return s.pass(len(s.data))
	case errors.Is(s.failure, io.EOF) && s.sent == len(s.data) && !s.suspect:
		return nil
	case s.failure != nil && !errors.Is(s.failure, io.EOF):
		return s.failure
	}
	return errors.Join(ErrMalformed, err)
}

// A stream holds a client's bytes between reading and passing them on.
type stream struct {
	server  io.Writer
	client  io.Reader
	check   func(host string) error
	data    []byte
	read    int   // how much of data a parser has taken
	sent    int   // how much of it the server has
	suspect bool  // the server has most of a request line, and might act on it at the end
	failure error // of the connections or the check, as against a parser's
}

func (s *stream) screen() error {
	for {
		kind, err := s.classify()
		switch {
		case err != nil || kind == opaque:
			return err
		case kind == tlsHello:
			hello, err := ReadHello(s)
			if err != nil {
				return err
			}
			return s.verify(hello.ServerName)
		case kind == http2Preface:
			return s.screenHTTP2()
		}
		// The server may or may not switch protocols, so look again at what follows.
		if err := s.screenUntilUpgrade(); err != nil {
			return err
		}
	}
}

type protocol int

const (
	opaque protocol = iota
	tlsHello
	http1Request
	http2Preface
)

// classify reads until the protocol shows. A client of some other protocol may
// be waiting for an answer by then, so an unfinished first line is passed on.
func (s *stream) classify() (protocol, error) {
	const longestMethod = 64
	start, space := -1, -1
	for i := 0; ; i++ {
		if i == len(s.data) {
			s.suspect = s.suspect || space >= 0 && namesHTTP(s.data[max(space, s.sent-len(" HTTP/")):])
			if err := s.pass(i); err != nil {
				return opaque, err
			}
			if err := s.fill(); err != nil {
				return opaque, err
			}
		}
		c := s.data[i]
		blank := c == ' ' || c == '\t' || c == '\r' || c == '\n'
		switch {
		case i == 0 && c >= firstRecord && c <= lastRecord, start < 0 && blank:
		case i == 1 && s.data[0] >= firstRecord && s.data[0] <= lastRecord:
			if c == versionMajor {
				return tlsHello, nil
			}
			return opaque, nil
		case c == '\n':
			line := s.data[start:i]
			s.read = start
			if bytes.HasPrefix(line, []byte("PRI * HTTP/2")) {
				return http2Preface, nil
			} else if namesHTTP(line) {
				return http1Request, nil
			}
			return opaque, nil
		case space >= 0:
		case blank:
			space = i
		case !httpguts.IsTokenRune(rune(c)) || start >= 0 && i-start > longestMethod:
			return opaque, nil
		case start < 0:
			start = i
		}
	}
}

func namesHTTP(line []byte) bool {
	line = bytes.ToUpper(line)
	return bytes.Contains(line, []byte(" HTTP/")) || bytes.Contains(line, []byte("\tHTTP/"))
}

func (s *stream) verify(host string) error {
	s.failure = s.check(host)
	return s.failure
}

// fill reads at least one more byte.
func (s *stream) fill() error {
	if len(s.data) >= maxBuffered {
		return ErrMalformed
	}
	s.data = slices.Grow(s.data, 2048)
	size, err := io.ReadAtLeast(s.client, s.data[len(s.data):cap(s.data)], 1)
	s.data, s.failure = s.data[:len(s.data)+size], err
	return err
}

// Read serves the parsers.
func (s *stream) Read(into []byte) (int, error) {
	if s.read == len(s.data) {
		s.data = slices.Grow(s.data, len(into))
		if err := s.fill(); err != nil {
			return 0, err
		}
	}
	size := copy(into, s.data[s.read:])
	s.read += size
	return size, nil
}

// pass gives the server data up to end.
func (s *stream) pass(end int) error {
	if end <= s.sent {
		return nil
	}
	_, err := s.server.Write(s.data[s.sent:end])
	s.sent = end
	if err != nil {
		s.failure = err
	}
	return err
}

// release passes data on up to end, and forgets it.
func (s *stream) release(end int) error {
	err := s.pass(end)
	s.data, s.read, s.sent, s.suspect = s.data[end:], s.read-end, s.sent-end, false
	return err
}
