package inspect

import (
	"io"
	"strings"
	"testing"
)

func FuzzNames(f *testing.F) {
	for _, name := range []string{"good.test", "evil.test"} {
		for _, text := range []string{helloFor(name), inTwoRecords(helloFor(name)), http2For(name), "GET / HTTP/1.1\r\nHost: " + name + "\r\n\r\n"} {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		var server strings.Builder
		client := strings.NewReader(text)
		err := Screen(&server, client, onlyGood)
		if err == nil {
			_, _ = io.Copy(&server, client)
		}
		got := server.String()
		if !strings.HasPrefix(text, got) || err == nil && got != text {
			t.Fatalf("%q became %q: %v", text, got, err)
		}
		if hello, err := ReadHello(strings.NewReader(got)); err == nil && onlyGood(strings.ToLower(hello.ServerName)) != nil {
			t.Fatalf("a hello for %q reached the server: %q", hello.ServerName, got)
		}
	})
}
