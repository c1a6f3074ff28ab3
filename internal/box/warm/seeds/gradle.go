package seeds

import (
	"crypto/md5"
	"math/big"
	"os"
	"path"
	"strings"
)

// gradleWrapper takes the release of Gradle that the project's wrapper would fetch. Gradle's cache of
// dependencies is left alone: it works only with an index that all projects share.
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
