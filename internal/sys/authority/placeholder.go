package authority

import (
	"bytes"
	"encoding/base64"
	"slices"
)

// Placeholder is put in place of a box's own authority, which is new at each boot,
// so that the Edits for boxes with secrets can be worked out once.
func Placeholder() Certificate { return Certificate("the authority of a box's secrets") }

// ReplacePlaceholder puts the real authority into the content of an Edit. A store
// is large and each boot does this, so it works in place if the content has room.
func ReplacePlaceholder(content []byte, box Certificate) []byte {
	inPolicy := base64.StdEncoding.AppendEncode
	forms := [][2][]byte{{PEM(Placeholder()), PEM(box)}, {inPolicy(nil, Placeholder()), inPolicy(nil, box)}}
	isKeystore := bytes.HasPrefix(content, []byte(keystoreHeader))
	if isKeystore {
		forms = [][2][]byte{{newKeystoreEntry(ourAlias, Placeholder()).encoded, newKeystoreEntry(ourAlias, box).encoded}}
	}
	for _, form := range forms {
		// We add to a store at its end.
		at := bytes.LastIndex(content, form[0])
		if at < 0 {
			continue
		}
		content = slices.Replace(content, at, at+len(form[0]), form[1]...)
		if isKeystore {
			return withChecksum(content[:len(content)-keystoreChecksumSize])
		}
		break
	}
	return content
}
