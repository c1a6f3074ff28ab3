package seeds

import (
	"crypto/md5"
	"math/big"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"

	"paddock/internal/sys/filetree"
)

// MavenRepository returns the user's, free of links, or nothing. A project names only a few of
// the files that Maven needs, so this is shown whole, and Maven copies what it uses.
// It is withheld if one of Maven's notes there has an address with a login.
func MavenRepository() string {
	real, err := filepath.EvalSymlinks(atHome(".m2/repository"))
	if err != nil || !filepath.IsAbs(real) {
		return ""
	}
	var isUnsafe atomic.Bool
	err = filetree.Descend(real, func(dir *filetree.Dir, entry filetree.Entry) (bool, error) {
		if strings.HasSuffix(entry.Name, ".lastUpdated") || entry.Name == "resolver-status.properties" {
			content, _, err := dir.ReadFile(entry.Name, largestRecord)
			if err != nil || hasLogin(content) {
				isUnsafe.Store(true)
			}
		}
		return entry.IsDir, nil
	})
	if err != nil || isUnsafe.Load() {
		return ""
	}
	return real
}

// gradleWrapper takes the release of Gradle that the project's wrapper would fetch.
func (s *seeder) gradleWrapper() {
	addresses := found(`^distributionUrl *= *(\S+)`, s.text("gradle/wrapper/gradle-wrapper.properties"))
	if len(addresses) == 0 {
		return
	}
	address := strings.ReplaceAll(addresses[0][0], `\`, "")
	// The wrapper names a folder by this hash of the address.
	sum := md5.Sum([]byte(address))
	const base = 36
	folder := strings.TrimSuffix(path.Base(address), ".zip") + "/" + new(big.Int).SetBytes(sum[:]).Text(base)
	s.from(firstFolder(os.Getenv("GRADLE_USER_HOME"), atHome(".gradle"))+"/wrapper/dists", "gradle", func(c cache) {
		// Scripts that were added to a release are where a company keeps its logins.
		if len(c.globBelow(folder, "*/init.d/*.gradle*"))+len(c.globBelow(folder, "*/gradle.properties")) == 0 {
			c.copyFolder(folder)
		}
	})
}
