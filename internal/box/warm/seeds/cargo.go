package seeds

import (
	"crypto/sha256"
	"os"
	"path"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// crates takes the archives that Cargo.lock has hashes for, and their pages of the index.
func (s *seeder) crates() {
	type crate struct{ Name, Version, Checksum string }
	var lock struct{ Package []crate }
	_ = toml.Unmarshal([]byte(s.text("Cargo.lock")), &lock) // cargo will say what is wrong with it
	s.from(firstFolder(os.Getenv("CARGO_HOME"), atHome(".cargo"))+"/registry", "cargo", func(c cache) {
		for _, index := range c.glob("index/*") {
			each(lock.Package, func(p crate) {
				// Cargo also reads the pages of crates that it does not fetch, as those of other platforms.
				page := index + "/.cache/" + indexPage(p.Name)
				if len(p.Checksum) != 2*sha256.Size || !strings.Contains(string(c.read(page)), `"`+p.Checksum+`"`) {
					return
				}
				c.copyRecord(index + "/config.json")
				c.copyRecord(page)
				archive := "cache/" + path.Base(index) + "/" + p.Name + "-" + p.Version + ".crate"
				if c.digest(archive, sha256.New()) == p.Checksum {
					c.copy(archive)
				}
			})
		}
	})
}

// indexPage is where a registry's index has a crate.
func indexPage(name string) string {
	name = strings.ToLower(name)
	switch len(name) {
	case 0, 1:
		return "1/" + name
	case 2:
		return "2/" + name
	case 3:
		return "3/" + name[:1] + "/" + name
	}
	return name[:2] + "/" + name[2:4] + "/" + name
}
