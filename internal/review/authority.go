package review

import (
	"path"
	"strings"
)

// authority says why a changed file will run with rights that the code in a
// workspace lacks, or nothing if it will not.
func authority(file string) string {
	file = strings.ToLower(file)
	// A link or a file in a folder's place counts as the folder.
	under := func(dir string) bool { return strings.HasPrefix(file+"/", dir+"/") }
	switch name := path.Base(file); {
	case under(".dim"):
		return "dim's hooks and settings"
	case under(".gitea/workflows") || under(".github/workflows") || under(".gitea/actions") || under(".github/actions") || file == ".gitea" || file == ".github":
		return "CI workflow"
	case name == "dabs.yaml" || name == "dabs.yml":
		return "dabs recipes"
	}
	return ""
}
