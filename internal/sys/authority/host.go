// Package authority carries the certificate authorities that this machine
// trusts into a box, in the form that each kind of program reads.
package authority

import (
	"bytes"
	"encoding/asn1"
	"encoding/pem"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"paddock/internal/sys/filetree"
)

// LargestStore is many times the size of any system's store.
const LargestStore = 16 << 20

// A Certificate is in DER.
type Certificate []byte

// A Set is what a machine trusts.
type Set struct {
	// Public authorities came with the system. Browsers and runtimes have lists of their own for these.
	Public []Certificate `json:",omitempty"`
	// Added are the others, such as a company's.
	Added []Certificate `json:",omitempty"`
}

// Bundles are the files in which systems keep all that they trust, the most usual first.
func Bundles() []string {
	return []string{
		"/etc/ssl/certs/ca-certificates.crt",                // Debian, Alpine, Arch, NixOS
		"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", // Fedora, Red Hat
		"/etc/pki/tls/certs/ca-bundle.crt",                  // their older releases
		"/etc/ssl/ca-bundle.pem",                            // SUSE
		"/etc/ssl/cert.pem",                                 // LibreSSL, macOS
	}
}

// shippedLists are the folders in which distributions keep the public authorities apart.
func shippedLists() []string {
	return []string{
		"/usr/share/ca-certificates/mozilla", "/usr/share/ca-certificates/trust-source",
		"/usr/share/pki/ca-trust-source", "/usr/share/pki/trust",
	}
}

// Variables each name a file of authorities, or for SSL_CERT_DIR a list of folders.
func Variables() []string {
	return append(bundleVariables(), nodeVariable, "SSL_CERT_DIR", "PIP_CERT", "DENO_CERT", "CARGO_HTTP_CAINFO", "NPM_CONFIG_CAFILE", "npm_config_cafile")
}

// OfHost reads the system's store, and what the Variables of this process name.
// It passes to watch each path on which the result depends.
func OfHost(watch func(path string)) Set {
	r := hostReader{watch: watch, seen: map[string]bool{}, rejected: map[string]bool{}}
	for _, bundle := range Bundles() {
		r.addFile(bundle)
	}
	for _, dir := range []string{"/etc/ssl/certs", "/etc/pki/tls/certs"} {
		r.addFolder(dir, isHashName)
	}
	for _, name := range Variables() {
		for _, path := range filepath.SplitList(os.Getenv(name)) {
			r.addFile(path)
			r.addFolder(path, func(string) bool { return true })
		}
	}
	var lists []string
	for _, dir := range shippedLists() {
		watch(dir)
		files, _ := filepath.Glob(dir + "/*")
		lists = append(lists, files...)
	}
	if runtime.GOOS == "darwin" {
		lists = append(lists, "/etc/ssl/cert.pem") // Apple's list, which nobody edits
	}
	shipped := map[string]bool{}
	for _, list := range lists {
		for _, certificate := range Parse(ReadStore(list)) {
			shipped[string(certificate)] = true
		}
	}
	var set Set
	for _, certificate := range r.found {
		switch {
		case r.rejected[string(certificate)]:
		case shipped[string(certificate)]:
			set.Public = append(set.Public, certificate)
		default:
			set.Added = append(set.Added, certificate)
		}
	}
	return set
}

type hostReader struct {
	watch func(path string)
	seen  map[string]bool
	found []Certificate
	// rejected holds those that one file rejects, whatever the others say.
	rejected map[string]bool
}

func (r *hostReader) addFile(path string) {
	r.watch(path)
	r.add(ReadStore(path))
}

func (r *hostReader) add(store []byte) (anyNew bool) {
	certificates, rejected := parseStore(store)
	for _, certificate := range rejected {
		r.rejected[string(certificate)] = true
		anyNew = true
	}
	for _, certificate := range certificates {
		if !r.seen[string(certificate)] {
			r.seen[string(certificate)] = true
			r.found = append(r.found, certificate)
			anyNew = true
		}
	}
	return anyNew
}

func (r *hostReader) addFolder(dir string, counts func(name string) bool) {
	r.watch(dir)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		switch {
		case !counts(entry.Name()):
		case entry.Type().IsRegular():
			r.addFile(path)
		case r.add(ReadStore(path)):
			// Hundreds of links only repeat the bundle, and are not worth a look at each boot.
			r.watch(path)
		}
	}
}

// isHashName is true for the names under which OpenSSL looks in a folder, such as 5ad8a5d6.0.
func isHashName(name string) bool {
	hash, serial, found := strings.Cut(name, ".")
	return found && len(hash) == 8 && strings.Trim(hash, "0123456789abcdef") == "" && strings.Trim(serial, "0123456789") == ""
}

// ReadStore returns a regular file's content, or nil.
func ReadStore(path string) []byte {
	content, _ := filetree.ReadRegular(path, LargestStore)
	return content
}

// Parse returns the certificates of a file in PEM or DER, and nothing else
// that it holds: servers often keep their private key in the same file.
func Parse(content []byte) []Certificate {
	certificates, _ := parseStore(content)
	return certificates
}

// parseStore also returns the certificates that a file rejects for servers.
func parseStore(content []byte) (certificates, rejected []Certificate) {
	if isCertificate(content) {
		return []Certificate{content}, nil
	}
	content = bytes.TrimPrefix(content, []byte("\ufeff"))
	for {
		block, rest := pem.Decode(content)
		if block == nil {
			return certificates, rejected
		}
		if block.Type == "CERTIFICATE" && isCertificate(block.Bytes) {
			certificates = append(certificates, block.Bytes)
		}
		if block.Type == "TRUSTED CERTIFICATE" {
			certificate, uses := cutUses(block.Bytes)
			switch {
			case certificate == nil:
			case coversServers(uses.Rejected):
				rejected = append(rejected, certificate)
			case uses.Trusted == nil || coversServers(uses.Trusted):
				certificates = append(certificates, certificate)
			}
		}
		content = rest
	}
}

// isCertificate checks the outline only. Package x509 refuses some old
// authorities that other programs accept.
func isCertificate(der []byte) bool {
	var outline struct {
		Signed struct {
			Version                                   int `asn1:"optional,explicit,tag:0"`
			Serial, Method, Issuer, Validity, Subject asn1.RawValue
		}
		Method    struct{ ID asn1.ObjectIdentifier }
		Signature asn1.BitString
	}
	rest, err := asn1.Unmarshal(der, &outline)
	return err == nil && len(rest) == 0
}

// PEM spells certificates as a bundle does.
func PEM(certificates ...Certificate) (text []byte) {
	for _, certificate := range certificates {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})...)
	}
	return text
}

// All lists the public authorities and the added ones.
func (s Set) All() []Certificate { return slices.Concat(s.Public, s.Added) }

// uses follow the certificate in OpenSSL's TRUSTED CERTIFICATE form. With a
// list of trusted uses, the certificate is good for no others.
type uses struct {
	Trusted  []asn1.ObjectIdentifier `asn1:"optional"`
	Rejected []asn1.ObjectIdentifier `asn1:"optional,tag:0"`
}

// cutUses splits that form. It returns no certificate if either part is damaged,
// since the damage could hide a rejection.
func cutUses(der []byte) (Certificate, uses) {
	var certificate asn1.RawValue
	rest, err := asn1.Unmarshal(der, &certificate)
	if err != nil || !isCertificate(certificate.FullBytes) {
		return nil, uses{}
	}
	var found uses
	if len(rest) == 0 {
		return certificate.FullBytes, found
	}
	rest, err = asn1.Unmarshal(rest, &found)
	if err != nil || len(rest) > 0 {
		return nil, uses{}
	}
	return certificate.FullBytes, found
}

// coversServers reports whether vouching for a TLS server is among the uses.
func coversServers(list []asn1.ObjectIdentifier) bool {
	serverAuth := asn1.ObjectIdentifier{1, 3, 6, 1, 5, 5, 7, 3, 1}
	anyUse := asn1.ObjectIdentifier{2, 5, 29, 37, 0}
	return slices.ContainsFunc(list, serverAuth.Equal) || slices.ContainsFunc(list, anyUse.Equal)
}
