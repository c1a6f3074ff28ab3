package seeds

import (
	"crypto/sha256"
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"unicode"
)

func goModuleCache() string {
	settings, _ := os.UserConfigDir() // without one, there is no such file
	settings = firstFolder(os.Getenv("GOENV"), settings+"/go/env")
	paths := firstFolder(os.Getenv("GOPATH"), setting(settings, "GOPATH"), atHome("go"))
	first, _, _ := strings.Cut(paths, ":")
	return firstFolder(os.Getenv("GOMODCACHE"), setting(settings, "GOMODCACHE"), filepath.Join(first, "pkg/mod"))
}

// goModules takes the archives and manifests that go.sum has hashes for. Go unpacks them by itself.
func (s *seeder) goModules() {
	sums := found(`^(\S+) (v[^/\s]+)(/go\.mod)? (h1:\S+)$`, s.text("go.sum")+"\n"+s.text("go.work.sum"))
	s.from(goModuleCache()+"/cache/download", "go", func(c cache) {
		each(sums, func(line []string) {
			module, version, isManifest, sum := line[0], line[1], line[2] != "", line[3]
			start := escapeCapitals(module + "/@v/" + version)
			switch {
			case isManifest && sum == goManifestSum(c.digest(start+".mod", sha256.New())):
				c.copy(start + ".mod")
				c.copyRecord(start + ".info")
			case !isManifest && sum == strings.TrimSpace(string(c.read(start+".ziphash"))) && c.copy(start+".zip"):
				c.copy(start + ".ziphash")
			}
		})
	})
}

// goManifestSum is the hash of a list of files that has only go.mod.
func goManifestSum(digest string) string {
	sum := sha256.Sum256([]byte(digest + "  go.mod\n"))
	return "h1:" + base64.StdEncoding.EncodeToString(sum[:])
}

// escapeCapitals spells a module as Go does for filesystems that ignore case.
func escapeCapitals(text string) string {
	var escaped strings.Builder
	for _, letter := range text {
		if unicode.IsUpper(letter) {
			escaped.WriteByte('!')
		}
		escaped.WriteRune(unicode.ToLower(letter))
	}
	return escaped.String()
}
