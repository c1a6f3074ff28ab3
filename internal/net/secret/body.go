package secret

import (
	"compress/gzip"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"strings"
)

var errUnmaskable = errors.New("the reply is in an encoding that cannot be searched for the secret")

// limitEncodings keeps a request from asking for what could not be unpacked, and so not masked.
func limitEncodings(request *http.Request) {
	accepted := strings.ToLower(strings.Join(request.Header.Values("Accept-Encoding"), ","))
	if accepted == "" {
		return
	}
	// A part of a packed body cannot be unpacked, and HEAD should give the length that GET delivers.
	wantsWholeBody := request.Header.Get("Range") == "" && request.Method != http.MethodHead
	if wantsWholeBody && strings.Contains(accepted, "gzip") {
		request.Header.Set("Accept-Encoding", "gzip")
	} else {
		request.Header.Set("Accept-Encoding", "identity")
	}
}

func hasBody(reply *http.Response) bool {
	isEmptyByStatus := reply.StatusCode == http.StatusNoContent || reply.StatusCode == http.StatusNotModified
	return reply.ContentLength != 0 && reply.Request.Method != http.MethodHead && !isEmptyByStatus
}

// maskBody gives a reply a body that is unpacked and masked.
func (m mask) maskBody(reply *http.Response) error {
	if !hasBody(reply) {
		return nil
	}
	var body io.Reader = reply.Body
	switch encoding := strings.ToLower(strings.Join(reply.Header.Values("Content-Encoding"), ",")); {
	case encoding == "" || encoding == "identity":
	case encoding == "gzip" && reply.StatusCode != http.StatusPartialContent:
		body = unpacked(body)
		reply.Header.Del("Content-Encoding")
		reply.Header.Del("Content-Length")
		reply.ContentLength = -1
	default:
		return errUnmaskable
	}
	masked := m.stream
	if kind := reply.Header.Get("Content-Type"); isEnveloped(kind) {
		masked = m.envelopes
	}
	reply.Body = struct {
		io.Reader
		io.Closer
	}{masked(body), reply.Body}
	return nil
}

// unpacked reads nothing until it is read itself, so that the headers need not wait for the body.
func unpacked(packed io.Reader) io.Reader {
	var plain *gzip.Reader
	return &refillReader{next: func(scratch []byte) (_ []byte, err error) {
		if plain == nil {
			if plain, err = gzip.NewReader(packed); err != nil {
				return nil, err
			}
		}
		size, err := plain.Read(scratch)
		return scratch[:size], err
	}}
}

// isEnveloped is true for gRPC and its relatives, which put a flag and a length before each message.
func isEnveloped(contentType string) bool {
	protocol, _, _ := strings.Cut(contentType, "+")
	return protocol == "application/grpc" || protocol == "application/grpc-web" || protocol == "application/connect"
}

// envelopes masks a stream of gRPC messages. It never holds back the end of one,
// since the server may send nothing more until the box has answered it.
func (m mask) envelopes(from io.Reader) io.Reader {
	const prefixSize = 5
	s := streamMask{mask: m}
	var prefix []byte
	var left int64 // of the current message
	return &refillReader{next: func(scratch []byte) ([]byte, error) {
		size, err := from.Read(scratch)
		for rest := scratch[:size]; len(rest) > 0; {
			if left > 0 {
				skipped := min(left, int64(len(rest)))
				left, rest = left-skipped, rest[skipped:]
				continue
			}
			prefix, rest = append(prefix, rest[0]), rest[1:]
			if len(prefix) == prefixSize {
				left, prefix = int64(binary.BigEndian.Uint32(prefix[1:])), prefix[:0]
			}
		}
		betweenMessages := left == 0 && len(prefix) == 0
		return s.feed(scratch[:size], betweenMessages || err == io.EOF), err
	}}
}
