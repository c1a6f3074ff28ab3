// Package locale carries the user's time zone and language into a box, whose
// image may have the data for neither.
package locale

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"

	"paddock/internal/sys/environ"
	"paddock/internal/sys/filetree"
)

// ZoneDir is where programs look for the data of a zone.
const ZoneDir = "/usr/share/zoneinfo"

// A Zone is a time zone with the host's data for it.
type Zone struct {
	Name string // such as Asia/Tokyo; empty if the host does not say
	Data []byte
}

// SystemZone returns the zone of programs that have no TZ, or false if none is set.
func SystemZone() (Zone, bool) {
	zone, found := zoneAt("/etc/localtime")
	if found && zone.Name == "" {
		// A copy has no name, but some systems note that beside it.
		noted, _ := os.ReadFile("/etc/timezone")
		if named, exists := zoneNamed(strings.TrimSpace(string(noted))); exists && bytes.Equal(named.Data, zone.Data) {
			return named, true
		}
	}
	return zone, found
}

// zoneNamed looks up a value of TZ. It gives false for a rule such as JST-9, which needs no data.
func zoneNamed(value string) (Zone, bool) {
	name := strings.TrimPrefix(value, ":")
	if !filepath.IsLocal(name) {
		return Zone{}, false
	}
	for _, dir := range []string{os.Getenv("TZDIR"), ZoneDir, "/etc/zoneinfo"} {
		if dir == "" {
			continue
		}
		if data := readZone(filepath.Join(dir, name)); data != nil {
			return Zone{filepath.Clean(name), data}, true
		}
	}
	return Zone{}, false
}

// ZoneIn returns the zone that the last TZ among variables names.
func ZoneIn(env []string) (Zone, bool) {
	value, _ := environ.Lookup(env, "TZ")
	return zoneNamed(value)
}

// zoneAt takes the name from the path, or from the link that is there, as Java and ICU do.
func zoneAt(path string) (Zone, bool) {
	zone := Zone{Data: readZone(path)}
	target, _ := os.Readlink(path)
	for _, spelling := range []string{path, target} {
		if _, name, found := strings.Cut(spelling, "zoneinfo/"); found && filepath.IsLocal(name) {
			zone.Name = name
			break
		}
	}
	return zone, zone.Data != nil
}

// readZone returns nil for any other kind of file, since a recipe may choose the name.
func readZone(path string) []byte {
	const largestZone = 64 << 10
	data, _ := filetree.ReadRegular(path, largestZone)
	if !bytes.HasPrefix(data, []byte("TZif")) {
		return nil
	}
	return data
}

// Path is where a box has the zone's data.
func (z Zone) Path() string {
	if z.Name == "" {
		return "/etc/localtime.host"
	}
	return filepath.Join(ZoneDir, z.Name)
}

// Rule is a value of TZ that gives today's offsets without any data. A zone's file ends with it.
func (z Zone) Rule() string {
	body := bytes.TrimSuffix(z.Data, []byte("\n"))
	if len(body) == len(z.Data) {
		return "" // a file from before there were rules
	}
	return string(body[bytes.LastIndexByte(body, '\n')+1:])
}

// portable spells a zone for a TZ on another system.
func (z Zone) portable() string {
	if z.Name == "" {
		return z.Rule()
	}
	return z.Name
}

// Install runs in a box, and writes the zone's data there if that is missing.
// If it cannot, the box's programs use UTC.
func (z Zone) Install() {
	if _, err := os.Stat(z.Path()); err == nil || len(z.Data) == 0 {
		return
	}
	// Through a Root, so that a link of the box's cannot lead to our own files in /proc.
	root, err := os.OpenRoot("/")
	if err != nil {
		return
	}
	defer root.Close()
	name := "." + z.Path()
	_ = root.MkdirAll(filepath.Dir(name), 0o755)
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return
	}
	defer file.Close()
	_, _ = file.Write(z.Data)
}
