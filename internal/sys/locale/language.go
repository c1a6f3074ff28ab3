package locale

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"paddock/internal/sys/filetree"
)

// Where glibc keeps locales: each in a folder, or many in one archive.
const (
	Dir     = "/usr/lib/locale"
	Archive = Dir + "/locale-archive"
)

// Neutral is the locale that has UTF-8 and no language.
const Neutral = "C.UTF-8"

// GlibcLoaders are the files by which an image with glibc is known. Other C
// libraries accept any locale, while glibc falls back to ASCII for one that it lacks.
func GlibcLoaders() []string {
	return []string{"/lib64/ld-linux-x86-64.so.2", "/lib/ld-linux-aarch64.so.1"}
}

// Spellings returns the names under which glibc may keep a locale: de_DE.UTF-8 is also de_DE.utf8.
func Spellings(locale string) []string {
	rest, modifier, hasModifier := strings.Cut(locale, "@")
	language, encoding, hasEncoding := strings.Cut(rest, ".")
	if !hasEncoding {
		return []string{locale}
	}
	normal := language + "." + strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(encoding))
	if hasModifier {
		normal += "@" + modifier
	}
	return []string{normal, locale}
}

// NeedsData returns the name and value of a variable that names a locale which a system may lack.
func NeedsData(variable string) (name, locale string, needs bool) {
	name, locale, _ = strings.Cut(variable, "=")
	return name, locale, namesLocale(name) && locale != "C" && locale != "POSIX"
}

// Usable returns variables in which each locale that the system at root lacks
// has given way to one with UTF-8 that it has.
func Usable(root string, env []string) []string {
	hasGlibc := func(loader string) bool { return filetree.Exists(filepath.Join(root, loader)) }
	usable := slices.Clone(env)
	for i, variable := range env {
		name, locale, needs := NeedsData(variable)
		if !needs || isInstalled(root, locale) || !slices.ContainsFunc(GlibcLoaders(), hasGlibc) {
			continue
		}
		for _, other := range []string{Neutral, "en_US.UTF-8"} {
			if isInstalled(root, other) {
				usable[i] = name + "=" + other
				break
			}
		}
	}
	return usable
}

func isInstalled(root, locale string) bool {
	for _, name := range Spellings(locale) {
		if _, err := os.Stat(filepath.Join(root, Dir, name, "LC_CTYPE")); err == nil {
			return true
		}
	}
	names := archivedNames(filepath.Join(root, Archive))
	return slices.ContainsFunc(Spellings(locale), func(name string) bool { return bytes.Contains(names, []byte("\x00"+name+"\x00")) })
}

// archivedNames returns an archive's table of names, with a NUL on both sides of each.
func archivedNames(path string) []byte {
	const magic, largestTable = 0xde020109, 1 << 20
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	var header struct {
		Magic                  uint32
		_                      [4]uint32 // a serial number, and the place and sizes of the hash table
		NamesOffset, NamesUsed uint32
	}
	// Only ReadAt, which fails on a pipe that a box has put there.
	start := make([]byte, binary.Size(header))
	if _, err := file.ReadAt(start, 0); err != nil {
		return nil
	}
	if _, err := binary.Decode(start, binary.NativeEndian, &header); err != nil || header.Magic != magic || header.NamesUsed > largestTable {
		return nil
	}
	names := make([]byte, 1+header.NamesUsed)
	_, _ = file.ReadAt(names[1:], int64(header.NamesOffset))
	return names
}
