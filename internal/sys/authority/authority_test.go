package authority

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newCertificate(t testing.TB, name string) (certificate Certificate, key []byte) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	check(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	certificate, err = x509.CreateCertificate(rand.Reader, template, template, public, private)
	check(t, err)
	key, err = x509.MarshalPKCS8PrivateKey(private)
	check(t, err)
	return certificate, key
}

func TestNoKeyComesAlong(t *testing.T) {
	certificate, key := newCertificate(t, "company")
	content := slices.Concat(
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), []byte("password: hunter2\n"),
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: key}),
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: slices.Concat(certificate, key)}),
		bytes.ReplaceAll(PEM(certificate), []byte("\n"), []byte("\r\n")))
	if got := PEM(Parse(content)...); !bytes.Equal(got, PEM(certificate)) {
		t.Errorf("got\n%s", got)
	}
	if len(Parse(key)) != 0 || len(Parse(certificate)) != 1 {
		t.Error("DER is misread")
	}
}

func TestEachVariableIsRead(t *testing.T) {
	for _, name := range Variables() {
		t.Run(name, func(t *testing.T) {
			certificate, _ := newCertificate(t, name)
			dir := t.TempDir()
			file := filepath.Join(dir, "company.pem")
			check(t, os.WriteFile(file, PEM(certificate), 0o600))
			if t.Setenv(name, file); name == "SSL_CERT_DIR" {
				t.Setenv(name, "/missing:"+dir)
			}
			var watched []string
			set := OfHost(func(path string) { watched = append(watched, path) })
			if !bytes.Contains(PEM(set.Added...), PEM(certificate)) || !slices.Contains(watched, file) {
				t.Errorf("%s was not both read and watched", file)
			}
		})
	}
}

// A folderRoot is a Root in a folder.
type folderRoot string

func (r folderRoot) Lstat(path string) (fs.FileInfo, error) { return os.Lstat(string(r) + path) }
func (r folderRoot) Readlink(path string) (string, error)   { return os.Readlink(string(r) + path) }
func (r folderRoot) Read(path string) []byte                { return ReadStore(string(r) + path) }

func (r folderRoot) List(dir string) (names []string) {
	entries, _ := os.ReadDir(string(r) + dir)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func (r folderRoot) apply(t *testing.T, edits ...Edit) {
	for _, edit := range edits {
		path := string(r) + edit.Path
		check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if _ = os.Remove(path); edit.IsLink {
			check(t, os.Symlink(string(edit.Content), path))
		} else {
			check(t, os.WriteFile(path, edit.Content, 0o644))
		}
	}
}

func TestLayoutsOfDistributions(t *testing.T) {
	const fedora = "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem"
	images, _ := newCertificate(t, "the image's")
	public, _ := newCertificate(t, "public")
	company, _ := newCertificate(t, "company")
	file := func(path string) Edit { return Edit{Path: path, Content: PEM(images)} }
	link := func(path, target string) Edit { return Edit{path, []byte(target), true} }
	for name, layout := range map[string][]Edit{
		"Alpine":    {file("/etc/ssl/certs/ca-certificates.crt"), link("/etc/ssl/cert.pem", "certs/ca-certificates.crt")},
		"Fedora 44": {file(fedora)},
		"Red Hat 8": {file(fedora), link("/etc/pki/tls/certs/ca-bundle.crt", fedora), link("/etc/ssl/certs", "../pki/tls/certs")},
		"SUSE":      {file("/var/lib/ca-certificates/ca-bundle.pem"), link("/etc/ssl/ca-bundle.pem", "../../var/lib/ca-certificates/ca-bundle.pem")},
		"NixOS": {
			file("/nix/store/a-etc/ssl/certs/ca-certificates.crt"), link("/etc/static", "/nix/store/a-etc"),
			link("/etc/ssl/certs/ca-certificates.crt", "/etc/static/ssl/certs/ca-certificates.crt"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			root, store := folderRoot(t.TempDir()), layout[0].Path
			root.apply(t, layout...)
			// The second boot's authority takes the place of the first's.
			for range 2 {
				box, _ := newCertificate(t, "box")
				root.apply(t, Edits(root, Request{Host: Set{[]Certificate{public}, []Certificate{company}}, Box: box})...)
				if got := PEM(Parse(root.Read(store))...); !bytes.Equal(got, PEM(images, public, company, box)) {
					t.Fatalf("the store has:\n%s", got)
				}
				if target, _ := root.Readlink(BundlePath); target != store {
					t.Fatalf("%s leads to %q", BundlePath, target)
				}
			}
		})
	}
}

func TestPlaceholderGivesTheSameFiles(t *testing.T) {
	company, _ := newCertificate(t, "company")
	box, _ := newCertificate(t, "box")
	root := folderRoot(t.TempDir())
	root.apply(t, Edit{Path: "/usr/lib/jvm/17/lib/security/cacerts", Content: encodeJKS(nil)})
	host := Set{Added: []Certificate{company}}
	want := Edits(root, Request{Host: host, Box: box})
	for i, edit := range Edits(root, Request{Host: host, Box: Placeholder()}) {
		if edit.Path != want[i].Path || !bytes.Equal(ReplacePlaceholder(edit.Content, box), want[i].Content) {
			t.Errorf("%s differs", edit.Path)
		}
	}
}

func TestAnOrdinaryHostChangesNothing(t *testing.T) {
	public, _ := newCertificate(t, "public")
	root := folderRoot(t.TempDir())
	root.apply(t, Edit{Path: Bundles()[0], Content: PEM(public)})
	if edits := Edits(root, Request{Host: Set{Public: []Certificate{public}}}); len(edits) > 0 {
		t.Errorf("it changes %s", edits[0].Path)
	}
}

func TestShellReadsNoFileThatARecipeNames(t *testing.T) {
	company, _ := newCertificate(t, "company")
	root := folderRoot(t.TempDir())
	root.apply(t, Edit{Path: "/usr/etc/npmrc", Content: []byte("token")})
	for _, edit := range Edits(root, Request{Host: Set{Added: []Certificate{company}}, HostSystem: true, Env: []string{"SSL_CERT_FILE=/usr/etc/npmrc"}}) {
		if bytes.Contains(edit.Content, []byte("token")) {
			t.Errorf("%s would show it", edit.Path)
		}
	}
}

func TestAdditionsComeOutAgain(t *testing.T) {
	var certificates []Certificate
	for range 5 {
		certificate, _ := newCertificate(t, "any")
		certificates = append(certificates, certificate)
	}
	some := rapid.SliceOfDistinct(rapid.SampledFrom(certificates), func(c Certificate) string { return string(c) })
	rapid.Check(t, func(t *rapid.T) {
		present, ours := some.Draw(t, "present"), some.Draw(t, "ours")
		bundle := append(PEM(present...), rapid.String().Draw(t, "last line")...)
		var entries []keystoreEntry
		for _, certificate := range present {
			entries = append(entries, newKeystoreEntry("", certificate))
		}
		keystore := encodeJKS(entries)
		longerBundle, longerKeystore := bundleWith(bundle, nil, ours), keystoreWith(keystore, ours, true)
		for _, certificate := range slices.Concat(present, ours) {
			if !bytes.Contains(PEM(Parse(longerBundle)...), PEM(certificate)) || bytes.Count(longerKeystore, certificate) != 1 {
				t.Fatal("a certificate is missing, or there twice")
			}
		}
		if !bytes.Equal(withoutOurPart(longerBundle), bundle) || !bytes.Equal(keystoreWith(longerKeystore, nil, true), keystore) {
			t.Fatal("a store is not as it was")
		}
	})
}

// TestJavaReadsOurKeystores starts from both formats that JDKs ship.
func TestJavaReadsOurKeystores(t *testing.T) {
	if _, err := exec.LookPath("keytool"); err != nil && os.Getenv("CI") == "" {
		t.Skip("needs keytool")
	}
	images, _ := newCertificate(t, "of the image")
	company, _ := newCertificate(t, "of the company")
	for _, format := range []string{"JKS", "PKCS12"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			path := filepath.Join(t.TempDir(), "cacerts")
			keytool := func(args ...string) string {
				cmd := exec.Command("keytool", append(args, "-keystore", path, "-storepass", "changeit", "-noprompt",
					"-J-Dkeystore.pkcs12.certProtectionAlgorithm=NONE", "-J-Dkeystore.pkcs12.macAlgorithm=NONE")...)
				cmd.Stdin = bytes.NewReader(PEM(images))
				output, err := cmd.CombinedOutput()
				if err != nil {
					t.Fatalf("keytool: %v\n%s", err, output)
				}
				return string(output)
			}
			keytool("-importcert", "-storetype", format)
			check(t, os.WriteFile(path, keystoreWith(ReadStore(path), []Certificate{company}, true), 0o600))
			if listing := keytool("-list", "-v"); !strings.Contains(listing, "of the image") || !strings.Contains(listing, "of the company") {
				t.Fatalf("keytool lists:\n%s", listing)
			}
		})
	}
}

// An image chooses the bytes of its keystore.
func FuzzKeystore(f *testing.F) {
	certificate, _ := newCertificate(f, "company")
	f.Add(keystoreWith(nil, []Certificate{certificate}, true))
	f.Add([]byte(keystoreHeader + "\xff\xff\xff\xff\x00\x00\x00\x01"))
	f.Fuzz(func(t *testing.T, content []byte) {
		longer := keystoreWith(content, []Certificate{certificate}, false)
		if _, valid := parseJKS(longer); !valid && !bytes.Equal(longer, content) {
			t.Fatal("the result cannot be read")
		}
	})
}
