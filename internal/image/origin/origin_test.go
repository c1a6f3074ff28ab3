package origin

import (
	"net/url"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"pgregory.net/rapid"
)

func TestReferences(t *testing.T) {
	digest := "@sha256:" + strings.Repeat("a", 64)
	for text, want := range map[string]string{
		"debian:12": "debian:12", "library/debian": "debian:latest", "docker://acme/tool:1": "acme/tool:1",
		"localhost:5000/a/b": "localhost:5000/a/b:latest", "debian:12" + digest: "debian" + digest,
		"oci:dir:v1": "oci:dir:v1", "docker-archive:a.tar:app:1": "docker-archive:a.tar:app:1", "docker-daemon:app": "docker-daemon:app",
		"Debian:12": "", "debian:": "", "host:/a": "", "https://host.example/a": "", "a b:1": "", "oci:": "", "docker-daemon:--help": "", "host.example/../x:1": "", "debian@sha256:12": "",
	} {
		ref, err := Parse(text)
		if (err != nil) != (want == "") || (err == nil && ref.String() != want) {
			t.Errorf("%q gave %q, %v; want %q", text, ref, err, want)
		}
	}
}

func TestAReferenceReadsBackAsItself(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`(oci:|docker-daemon:|example\.com/|localhost:50/)?[a-c./:_-]{1,12}`).Draw(t, "text")
		if ref, err := Parse(text); err == nil {
			if again, err := Parse(ref.String()); err != nil || again != ref {
				t.Fatalf("%q is %+v, which reads back as %+v, %v", text, ref, again, err)
			}
		}
	})
}

func TestPlainHTTPIsForLoopbackOnly(t *testing.T) {
	for address, fromLoopback := range map[string]bool{
		"http://localhost:5000": true, "http://127.8.0.1": true, "http://[::1]:80": true,
		"http://10.0.0.1": false, "http://192.168.1.1:5000": false, "http://localhost.example.com": false, "http://x.localhost": false,
	} {
		parsed, _ := url.Parse(address)
		if (schemeGuard{localRegistry: true}).allows(parsed) != fromLoopback || (schemeGuard{}).allows(parsed) {
			t.Errorf("wrong verdict on %s", address)
		}
		if parsed.Scheme = "https"; !(schemeGuard{}).allows(parsed) {
			t.Errorf("%s is refused", parsed)
		}
	}
}

func TestPlatformChoice(t *testing.T) {
	var index []v1.Descriptor
	for _, text := range []string{"windows/amd64", "linux/amd64/v3", "linux/amd64", "linux/arm64/v8", "unknown/unknown"} {
		platform, _ := v1.ParsePlatform(text)
		index = append(index, v1.Descriptor{Platform: platform})
	}
	for architecture, want := range map[string]string{"amd64": "linux/amd64", "arm64": "linux/arm64/v8"} {
		if got, err := forThisMachine(index, architecture); err != nil || got.Platform.String() != want {
			t.Errorf("%s got %v, %v", architecture, got.Platform, err)
		}
	}
	if _, err := forThisMachine(index, "riscv64"); err == nil || !strings.HasSuffix(err.Error(), "linux/amd64, linux/arm64/v8") {
		t.Errorf("got %v", err)
	}
}
