package seeds

import (
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// A pyproject is what pyproject.toml asks for.
type pyproject struct {
	BuildSystem struct{ Requires []string } `toml:"build-system"`
	Project     struct {
		Dependencies []string
		Extras       map[string][]string `toml:"optional-dependencies"`
	}
	// Groups have requirements, and tables that name other groups.
	Groups map[string][]any `toml:"dependency-groups"`
}

func (s *seeder) pyproject(file string) (p pyproject) {
	_ = toml.Unmarshal([]byte(s.text(file)), &p) // the installer will say what is wrong with it
	return p
}

// buildTools are in no lock file. The last are those that a build uses without naming them.
func (p pyproject) buildTools() []string {
	return append(p.BuildSystem.Requires, "setuptools", "wheel", "editables")
}

// parseRequirement returns the name and the extras of a line such as `Name[a,b]>=1; marker`.
func parseRequirement(line string) (name string, extras []string) {
	line = strings.TrimSpace(line)
	end := strings.IndexAny(line+" ", " \t[(<>=!~;@#")
	if list, hasExtras := strings.CutPrefix(strings.TrimSpace(line[end:]), "["); hasExtras {
		list, _, _ = strings.Cut(list, "]")
		for extra := range strings.SplitSeq(list, ",") {
			extras = append(extras, normalName(extra))
		}
	}
	return normalName(line[:end]), extras
}

// normalName is the one spelling of a package's name.
func normalName(name string) string {
	isSeparator := func(r rune) bool { return strings.ContainsRune("-_. ", r) }
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), isSeparator), "-")
}

// followRequirements calls take once for each package that the lines lead to. It returns the METADATA files of that package.
func followRequirements(lines []string, take func(name string) []string) {
	metadata, seen := map[string][]string{}, map[string]bool{}
	for ; len(lines) > 0; lines = lines[1:] {
		name, extras := parseRequirement(lines[0])
		if name == "" {
			continue
		}
		if !seen[name+"[]"] {
			metadata[name] = take(name)
		}
		for _, extra := range append(extras, "") {
			if key := name + "[" + extra + "]"; !seen[key] {
				seen[key] = true
				lines = append(lines, requirementsIn(metadata[name], extra)...)
			}
		}
	}
}

// requirementsIn returns those for one extra, or for none.
func requirementsIn(metadata []string, extra string) (requirements []string) {
	for line := range strings.Lines(strings.Join(metadata, "\n")) {
		requirement, isOne := strings.CutPrefix(line, "Requires-Dist:")
		_, marker, _ := strings.Cut(requirement, ";")
		_, condition, _ := strings.Cut(strings.ReplaceAll(marker, " ", ""), "extra==")
		named, _, _ := strings.Cut(strings.TrimLeft(strings.ReplaceAll(condition, "'", `"`), `"`), `"`)
		if isOne && normalName(named) == extra {
			requirements = append(requirements, requirement)
		}
	}
	return requirements
}
