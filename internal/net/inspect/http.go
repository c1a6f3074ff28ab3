package inspect

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http2/hpack"
)

// screenUntilUpgrade checks each HTTP/1 request, up to one that asks for another protocol.
func (s *stream) screenUntilUpgrade() error {
	in := bufio.NewReaderSize(s, 1024)
	parsed := func() int { return s.read - in.Buffered() }
	for {
		next, err := in.Peek(1)
		if err != nil {
			return err
		}
		if next[0] == '\r' || next[0] == '\n' { // servers skip empty lines between requests
			_, _ = in.Discard(1)
			if err := s.release(parsed()); err != nil {
				return err
			}
			continue
		}
		request, err := http.ReadRequest(in)
		if err != nil {
			return err
		}
		if err := s.verifyHead(request, s.data[:parsed()]); err != nil {
			return err
		}
		if err := s.releaseAll(request.Body, parsed); err != nil {
			return err
		}
		if request.Header.Get("Upgrade") != "" || request.Method == http.MethodConnect {
			s.read = 0
			return nil
		}
	}
}

func (s *stream) verifyHead(request *http.Request, head []byte) error {
	// With a full URL as the target the parser drops the Host header, which a server may still obey.
	for line := range bytes.Lines(head) {
		if name, value, _ := strings.Cut(string(line), ":"); strings.EqualFold(strings.TrimSpace(name), "host") {
			if err := s.verifyAuthority(strings.TrimSpace(value)); err != nil {
				return err
			}
		}
	}
	return s.verifyAuthority(request.Host)
}

func (s *stream) verifyAuthority(authority string) error {
	return s.verify((&url.URL{Host: authority}).Hostname())
}

// releaseAll passes on what has been parsed, and then a body as it arrives.
func (s *stream) releaseAll(body io.Reader, parsed func() int) error {
	if err := s.release(parsed()); err != nil || body == http.NoBody {
		return err
	}
	for scratch := make([]byte, 32<<10); ; {
		_, readErr := body.Read(scratch)
		if err := s.release(parsed()); err != nil || readErr == io.EOF {
			return err
		} else if readErr != nil {
			return readErr
		}
	}
}

// From RFC 9113.
const (
	preface         = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
	frameHeaderSize = 9
	headersFrame    = 1
	continuation    = 9
	flagEndHeaders  = 0x04
	flagPadded      = 0x08
	flagPriority    = 0x20
	prioritySize    = 5
)

// screenHTTP2 checks each request of HTTP/2 without TLS, as gRPC clients speak it.
func (s *stream) screenHTTP2() error {
	if _, err := io.ReadFull(s, make([]byte, len(preface))); err != nil {
		return err
	}
	var refused error
	decoder := hpack.NewDecoder(4096, func(field hpack.HeaderField) {
		if refused == nil && (field.Name == ":authority" || field.Name == "host") {
			refused = s.verifyAuthority(field.Value)
		}
	})
	decoder.SetAllowedMaxDynamicTableSize(maxBuffered)
	decoder.SetMaxStringLength(maxBuffered)
	parsed := func() int { return s.read }
	for {
		if err := s.release(s.read); err != nil {
			return err
		}
		var header [frameHeaderSize]byte
		if _, err := io.ReadFull(s, header[:]); err != nil {
			return err
		}
		payload, kind, flags := io.LimitReader(s, int64(header[0])<<16|int64(header[1])<<8|int64(header[2])), header[3], header[4]
		var err error
		if kind == headersFrame || kind == continuation {
			err = decodeHeaders(decoder, payload, kind, flags)
		} else {
			err = s.releaseAll(payload, parsed)
		}
		if err := cmp.Or(refused, err); err != nil {
			return err
		}
	}
}

func decodeHeaders(decoder *hpack.Decoder, payload io.Reader, kind, flags byte) error {
	block, err := io.ReadAll(payload)
	if err != nil {
		return err
	}
	start, end := 0, len(block)
	if kind == headersFrame && flags&flagPadded != 0 && end > 0 {
		start, end = 1, end-int(block[0])
	}
	if kind == headersFrame && flags&flagPriority != 0 {
		start += prioritySize
	}
	if start > end {
		return ErrMalformed
	}
	if _, err := decoder.Write(block[start:end]); err != nil || flags&flagEndHeaders == 0 {
		return err
	}
	return decoder.Close()
}
