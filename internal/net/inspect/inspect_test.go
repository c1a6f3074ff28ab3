package inspect

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strings"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"pgregory.net/rapid"
)

var errOther = errors.New("another host")

func onlyGood(host string) error {
	if host != "good.test" && host != "" {
		return errOther
	}
	return nil
}

// screened sends text in pieces of random sizes, and returns what the server got.
func screened(t *rapid.T, text string) (string, error) {
	var pieces []io.Reader
	for text != "" {
		size := rapid.IntRange(1, len(text)).Draw(t, "size")
		pieces, text = append(pieces, strings.NewReader(text[:size])), text[size:]
	}
	var server strings.Builder
	client := io.MultiReader(pieces...)
	err := Screen(&server, client, onlyGood)
	if err == nil {
		_, err = io.Copy(&server, client)
	}
	return server.String(), err
}

func helloFor(name string) string {
	client, server := net.Pipe()
	defer server.Close()
	go func() { _ = tls.Client(client, &tls.Config{ServerName: name}).Handshake() }()
	var hello bytes.Buffer
	_, _ = ReadHello(io.TeeReader(server, &hello))
	return hello.String()
}

// inTwoRecords splits a hello before its server name.
func inTwoRecords(hello string) string {
	record := func(part string) string {
		return hello[:3] + string([]byte{byte(len(part) >> 8), byte(len(part))}) + part
	}
	return record(hello[5:20]) + record(hello[20:])
}

func http2For(names ...string) string {
	out := bytes.NewBufferString(preface)
	var block bytes.Buffer
	framer, encoder := http2.NewFramer(out, nil), hpack.NewEncoder(&block)
	_ = framer.WriteSettings()
	for i, name := range names {
		block.Reset()
		stream := uint32(2*i + 1)
		_ = encoder.WriteField(hpack.HeaderField{Name: ":authority", Value: name})
		_ = framer.WriteHeaders(http2.HeadersFrameParam{StreamID: stream, BlockFragment: block.Next(1), PadLength: 3, Priority: http2.PriorityParam{Weight: 1}})
		_ = framer.WriteContinuation(stream, true, block.Bytes())
		_ = framer.WriteData(stream, true, []byte("Host: other.test"))
	}
	return out.String()
}

const (
	get     = "GET / HTTP/1.1\r\nHost: good.test:8080\r\n\r\n"
	other   = "GET / HTTP/1.1\r\nHost: other.test\r\n\r\n"
	upgrade = "GET / HTTP/1.1\r\nHost: good.test\r\nUpgrade: websocket\r\n\r\n"
	chunked = "POST / HTTP/1.1\r\nHost: good.test\r\nTransfer-Encoding: chunked\r\n\r\n24\r\n" + other + "\r\n0\r\n\r\n"
)

func TestHonestClientsPassUnchanged(t *testing.T) {
	texts := []string{
		"", get, "\r\n" + get + "\r\n" + get, chunked + get, "GET / HTTP/1.0\n\n", upgrade + "\x81\x02hi",
		"PUT / HTTP/1.1\r\nhost: good.test\r\nContent-Length: 5000\r\n\r\n" + strings.Repeat("x", 5000) + get,
		helloFor("good.test") + "\x17\x03\x03", inTwoRecords(helloFor("good.test")), helloFor("192.0.2.1"),
		http2For("good.test", "good.test:80"), upgrade + http2For("good.test"),
		"SSH-2.0-OpenSSH_9.2 Debian\r\n\x00\x01", "PING", "GET key\r\n", "*1\r\n$4\r\nPING\r\n", "\x00\x00\x00\x08\x04\xd2\x16\x2f", "\x16", "\x16\x00",
	}
	rapid.Check(t, func(t *rapid.T) {
		for _, text := range texts {
			if got, err := screened(t, text); err != nil || got != text {
				t.Fatalf("%q became %q: %v", text, got, err)
			}
		}
	})
}

func TestAnotherHostNeverArrivesWhole(t *testing.T) {
	texts := []string{
		other, "\r\n" + other, get + other, get + "\r\n" + other, chunked + other, upgrade + other, strings.ToLower(other),
		"GET http://other.test/ HTTP/1.1\r\nHost: good.test\r\n\r\n", "GET http://good.test/ HTTP/1.1\r\nHost: other.test\r\n\r\n",
		"GET / HTTP/1.1\r\nHost: good.test\r\nHost: other.test\r\n\r\n", "GET\t/\tHTTP/1.1\r\nHost: other.test\r\n\r\n",
		"CONNECT other.test:443 HTTP/1.1\r\n\r\n", helloFor("other.test"), inTwoRecords(helloFor("other.test")),
		"\x15\x03\x01\x00\x02\x01\x5a" + helloFor("other.test"), http2For("good.test", "other.test"),
	}
	rapid.Check(t, func(t *rapid.T) {
		for _, text := range texts {
			if got, err := screened(t, text); err == nil || got == text || !strings.HasPrefix(text, got) {
				t.Fatalf("of %q the server got %q: %v", text, got, err)
			}
		}
	})
}

func TestAnyBytesPassUnchangedOrNotAtAll(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		start := rapid.SampledFrom([]string{"", get, upgrade, preface, "\x16\x03", "GET / HTTP/1.1\r\n", " \n"}).Draw(t, "start")
		text := start + string(rapid.SliceOf(rapid.Byte()).Draw(t, "rest"))
		if got, err := screened(t, text); !strings.HasPrefix(text, got) || err == nil && got != text {
			t.Fatalf("%q became %q: %v", text, got, err)
		}
	})
}

func TestAnEndlessHeadIsRefused(t *testing.T) {
	head := "GET / HTTP/1.1\r\nCookie: " + strings.Repeat("x", 4*maxBuffered)
	if err := Screen(io.Discard, strings.NewReader(head), onlyGood); !errors.Is(err, ErrMalformed) {
		t.Fatal(err)
	}
}
