package authority

import (
	"bytes"
	"encoding/base64"
)

// Placeholder is put in place of a box's own authority, which is new at each boot,
// so that the Edits for boxes with secrets can be worked out once.
func Placeholder() Certificate { return Certificate("the authority of a box's secrets") }

// ReplacePlaceholder returns the content of an Edit with the real authority in it,
// as pieces to be written in order. A store is large and each boot does this,
// so the pieces share the content's memory.
func ReplacePlaceholder(content []byte, box Certificate) [][]byte {
	if bytes.HasPrefix(content, []byte(keystoreHeader)) {
		body := content[:max(0, len(content)-keystoreChecksumSize)]
		pieces, found := replaceLast(body, newKeystoreEntry(ourAlias, Placeholder()).encoded, newKeystoreEntry(ourAlias, box).encoded)
		if !found {
			return [][]byte{content}
		}
		return append(pieces, keystoreChecksum(pieces...))
	}
	if pieces, found := replaceLast(content, PEM(Placeholder()), PEM(box)); found {
		return pieces
	}
	inPolicy := base64.StdEncoding.AppendEncode
	pieces, _ := replaceLast(content, inPolicy(nil, Placeholder()), inPolicy(nil, box))
	return pieces
}

// replaceLast searches from the end, which is where we add to a store.
func replaceLast(content, old, real []byte) (pieces [][]byte, found bool) {
	at := bytes.LastIndex(content, old)
	if at < 0 {
		return [][]byte{content}, false
	}
	return [][]byte{content[:at], real, content[at+len(old):]}, true
}
