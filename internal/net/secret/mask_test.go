package secret

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"
)

const value = "sk-real/sk-real+0123456789"

func example(t testing.TB) (Secret, mask) {
	s, err := New("KEY", value)
	if err != nil {
		t.Fatal(err)
	}
	return s, newMask([]Secret{s})
}

func textWithSecrets(t *rapid.T) string {
	return strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{value, value[:8], value[:20], "s", "\n", strings.Repeat(".", 200)})).Draw(t, "text"), "")
}

func split(t *rapid.T, text string) (pieces []string) {
	for text != "" {
		size := rapid.IntRange(1, len(text)).Draw(t, "size")
		pieces, text = append(pieces, text[:size]), text[size:]
	}
	return pieces
}

func TestAStreamIsMaskedHoweverItIsCut(t *testing.T) {
	s, m := example(t)
	rapid.Check(t, func(t *rapid.T) {
		text := textWithSecrets(t)
		var pieces []io.Reader
		for _, piece := range split(t, text) {
			pieces = append(pieces, strings.NewReader(piece))
		}
		if err := iotest.TestReader(m.stream(io.MultiReader(pieces...)), []byte(strings.ReplaceAll(text, value, s.Placeholder))); err != nil {
			t.Fatal(err)
		}
	})
}

func TestAMessageIsMaskedHoweverItIsFramed(t *testing.T) {
	s, m := example(t)
	rapid.Check(t, func(t *rapid.T) {
		const text, ping = 1, 9
		message := strings.Repeat("-", rapid.SampledFrom([]int{0, longestPiece - 5, 3 * longestPiece}).Draw(t, "lead")) + textWithSecrets(t)
		wire := makeFrame(text, nil)
		for _, piece := range split(t, message) {
			wire = append(append(wire, makeFrame(0, []byte(piece))...), makeFrame(finalBit|ping, []byte(value))...)
		}
		masked := m.messages(bytes.NewReader(append(wire, makeFrame(finalBit, nil)...)))
		var got []byte
		for first := byte(0); first != finalBit; {
			var size uint64
			var err error
			if first, size, err = readFrameHeader(masked); err != nil {
				t.Fatal(err)
			}
			payload, _ := io.ReadAll(io.LimitReader(masked, int64(size)))
			if first != finalBit|ping {
				got = append(got, payload...)
			} else if string(payload) != s.Placeholder {
				t.Fatalf("a ping carries %q", payload)
			}
		}
		if string(got) != strings.ReplaceAll(message, value, s.Placeholder) {
			t.Fatalf("got %q", got)
		}
	})
}

func TestOtherSpellingsAreMasked(t *testing.T) {
	_, m := example(t)
	for _, user := range []string{"", "a", "ab", "abc"} {
		masked := m.apply([]byte(base64.StdEncoding.EncodeToString([]byte(user + ":" + value))))
		if decoded, err := base64.StdEncoding.DecodeString(string(masked)); err != nil || strings.Contains(string(decoded), "real") {
			t.Errorf("%q, %v", decoded, err)
		}
	}
	for _, text := range []string{url.QueryEscape(value), strings.ReplaceAll(value, "/", `\/`)} {
		if masked := string(m.apply([]byte(text))); strings.Contains(masked, "real") {
			t.Errorf("%q", masked)
		}
	}
}

func TestReveal(t *testing.T) {
	s, _ := example(t)
	request := http.Request{Header: http.Header{"X-Key": {"a " + s.Placeholder + " b"}}}
	request.SetBasicAuth("user", s.Placeholder)
	reveal(request.Header, []Secret{s})
	if user, password, _ := request.BasicAuth(); user != "user" || password != value || request.Header.Get("X-Key") != "a "+value+" b" {
		t.Error(request.Header)
	}
}

func TestValuesAsPeopleSaveThem(t *testing.T) {
	for _, text := range []string{value, value + "\n", "\ufeff" + value + "\r\n\r\n", "  " + value} {
		s, err := New("KEY", text)
		if err != nil || s.Value != value || len(s.Placeholder) != len(value) || strings.Contains(fmt.Sprint(s), value) {
			t.Errorf("%q: %v", text, err)
		}
	}
	for _, text := range []string{"", "\n", "short", "KEY=" + value, "export KEY=" + value, value + "\n" + value, "\xff\xfes\x00k\x00-\x00r\x00", strings.Repeat("x", Longest+1)} {
		if _, err := New("KEY", text); err == nil {
			t.Errorf("%.20q was accepted", text)
		}
	}
}
