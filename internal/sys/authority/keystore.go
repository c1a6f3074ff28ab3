package authority

import (
	"bytes"
	"crypto/sha1" //nolint:gosec // the format's own checksum
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/cryptobyte"
)

// Java trusts what is in its file cacerts. Every release reads that in the JKS
// format: a header, entries with lengths in front, and a checksum.
const (
	keystoreHeader   = "\xfe\xed\xfe\xed\x00\x00\x00\x02"
	keyEntry         = 1
	certificateEntry = 2
	// ourAlias starts the name of each entry that we add.
	ourAlias = "paddock-"
)

type keystoreEntry struct {
	alias   string
	isKey   bool
	encoded []byte
}

func newKeystoreEntry(aliasPrefix string, certificate Certificate) keystoreEntry {
	alias := fmt.Sprintf("%s%x", aliasPrefix, sha1.Sum(certificate)) //nolint:gosec // only a name
	var b cryptobyte.Builder
	b.AddUint32(certificateEntry)
	b.AddUint16LengthPrefixed(func(b *cryptobyte.Builder) { b.AddBytes([]byte(alias)) })
	b.AddUint64(0) // the date
	b.AddUint16LengthPrefixed(func(b *cryptobyte.Builder) { b.AddBytes([]byte("X.509")) })
	b.AddUint32LengthPrefixed(func(b *cryptobyte.Builder) { b.AddBytes(certificate) })
	return keystoreEntry{alias: alias, encoded: b.BytesOrPanic()}
}

// parseJKS reports false for a file in any other format.
func parseJKS(content []byte) (entries []keystoreEntry, ok bool) {
	body, isJKS := bytes.CutPrefix(content, []byte(keystoreHeader))
	in := cryptobyte.String(body)
	var count uint32
	if !isJKS || !in.ReadUint32(&count) {
		return nil, false
	}
	for range count {
		entry, ok := readKeystoreEntry(&in)
		if !ok {
			return nil, false
		}
		entries = append(entries, entry)
	}
	return entries, true
}

func readKeystoreEntry(in *cryptobyte.String) (keystoreEntry, bool) {
	const dateSize = 8
	skipBlock := func() bool {
		var size uint32
		return in.ReadUint32(&size) && in.Skip(int(size))
	}
	start := *in
	var kind uint32
	var alias, format cryptobyte.String
	ok := in.ReadUint32(&kind) && in.ReadUint16LengthPrefixed(&alias) && in.Skip(dateSize)
	certificates := uint32(1)
	if kind == keyEntry {
		ok = ok && skipBlock() && in.ReadUint32(&certificates)
	}
	for ; ok && certificates > 0; certificates-- {
		ok = in.ReadUint16LengthPrefixed(&format) && skipBlock()
	}
	return keystoreEntry{string(alias), kind == keyEntry, start[:len(start)-len(*in)]}, ok
}

// parsePKCS12 finds the certificates of the format that Java ships since
// release 18, in which they are not encrypted. Each follows the identifier of
// its kind, inside two wrappings.
func parsePKCS12(content []byte) (entries []keystoreEntry) {
	const certificateKind = "\x06\x0a\x2a\x86\x48\x86\xf7\x0d\x01\x09\x16\x01"
	const firstField, octetString = 0xa0, 0x04
	for {
		_, rest, found := bytes.Cut(content, []byte(certificateKind))
		if !found {
			return entries
		}
		content = rest
		in := cryptobyte.String(rest)
		var field, der cryptobyte.String
		if in.ReadASN1(&field, firstField) && field.ReadASN1(&der, octetString) && isCertificate(der) {
			entries = append(entries, newKeystoreEntry("", Certificate(der)))
		}
	}
}

func encodeJKS(entries []keystoreEntry) []byte {
	content := binary.BigEndian.AppendUint32([]byte(keystoreHeader), uint32(len(entries)))
	for _, entry := range entries {
		content = append(content, entry.encoded...)
	}
	return withChecksum(content)
}

const keystoreChecksumSize = sha1.Size

// withChecksum ends a keystore. The sum starts from the password, in UTF-16, and a phrase that the format fixes.
func withChecksum(body []byte) []byte {
	checksum := sha1.New() //nolint:gosec // the format's own
	for _, letter := range []byte("changeit") {
		checksum.Write([]byte{0, letter})
	}
	checksum.Write([]byte("Mighty Aphrodite"))
	checksum.Write(body)
	return checksum.Sum(body)
}

// keystoreWith returns a keystore in which our entries are those certificates
// that it would otherwise lack. One that cannot be read stays as it is.
func keystoreWith(content []byte, certificates []Certificate, keepKeys bool) []byte {
	entries, isJKS := parseJKS(content)
	if !isJKS {
		entries = parsePKCS12(content)
	}
	if !isJKS && len(entries) == 0 && len(content) > 0 {
		return content
	}
	isOurs := func(entry keystoreEntry) bool { return strings.HasPrefix(entry.alias, ourAlias) }
	changed := slices.ContainsFunc(entries, isOurs)
	entries = slices.DeleteFunc(entries, func(entry keystoreEntry) bool { return isOurs(entry) || (entry.isKey && !keepKeys) })
	for _, certificate := range certificates {
		if !slices.ContainsFunc(entries, func(entry keystoreEntry) bool { return !entry.isKey && bytes.HasSuffix(entry.encoded, certificate) }) {
			entries = append(entries, newKeystoreEntry(ourAlias, certificate))
			changed = true
		}
	}
	if !changed {
		return content
	}
	return encodeJKS(entries)
}
