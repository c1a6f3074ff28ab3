package authority

import (
	"bytes"
	"slices"
)

// Our part of a bundle lies between these lines, so that it can be replaced or taken out.
const (
	startMark = "\n# Start of the authorities that Paddock adds\n"
	endMark   = "# End of the authorities that Paddock adds\n"
)

// withoutOurPart returns a bundle as it was before we added to it.
func withoutOurPart(bundle []byte) []byte {
	before, rest, started := bytes.Cut(bundle, []byte(startMark))
	_, after, ended := bytes.Cut(rest, []byte(endMark))
	if !started || !ended {
		return bundle
	}
	if len(after) > 0 && len(before) > 0 && !bytes.HasSuffix(before, []byte("\n")) {
		return slices.Concat(before, []byte("\n"), after)
	}
	return slices.Concat(before, after)
}

// bundleWith returns a bundle that has all the given certificates. The lasting
// ones go outside the marks, so that withoutOurPart leaves them.
func bundleWith(bundle []byte, lasting, ours []Certificate) []byte {
	bundle = withoutOurPart(bundle)
	if missing := missingFrom(bundle, lasting); len(missing) > 0 {
		bundle = slices.Concat(bundle, []byte("\n"), missing)
	}
	if missing := missingFrom(bundle, ours); len(missing) > 0 {
		bundle = slices.Concat(bundle, []byte(startMark), missing, []byte(endMark))
	}
	return bundle
}

// missingFrom compares text, which spares decoding the bundle. At worst a certificate is there twice.
func missingFrom(bundle []byte, certificates []Certificate) (missing []byte) {
	for _, certificate := range certificates {
		if text := PEM(certificate); !bytes.Contains(bundle, text) {
			missing = append(missing, text...)
		}
	}
	return missing
}
