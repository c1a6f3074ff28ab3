package authority

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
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

// RemoveFrom takes our additions out of the stores that a step of a build has
// changed or copied, so that the image does not trust what its builder's
// machine does. Stores are known by their names, and no process may be using dir.
func RemoveFrom(dir string) error {
	names := []string{"cacerts", filepath.Base(BundlePath)}
	for _, bundle := range Bundles() {
		names = append(names, filepath.Base(bundle))
	}
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && slices.Contains(names, entry.Name()) {
			err = removeFromFile(path)
		}
		if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENAMETOOLONG) {
			return nil // no store of the system is another user's in the image, or lies that deep
		}
		return err
	})
}

func removeFromFile(path string) error {
	old := ReadStore(path)
	content := keystoreWith(withoutOurPart(old), nil, true)
	if bytes.Equal(content, old) {
		return nil
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	// Some systems keep their stores read-only.
	if err := os.Chmod(path, info.Mode()|0o200); err != nil {
		return err
	}
	if err := os.WriteFile(path, content, 0); err != nil {
		return err
	}
	if err := os.Chmod(path, info.Mode()); err != nil {
		return err
	}
	return os.Chtimes(path, info.ModTime(), info.ModTime())
}
