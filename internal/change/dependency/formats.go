package dependency

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// A reader adds the packages of one kind of file to a listing.
type reader func(content []byte, found listing) error

// readerOf gives no reader for a file that is known to name dependencies, in a form that is not read.
func readerOf(file string) (read reader, isKnown bool) {
	name := path.Base(file)
	switch name {
	case "go.mod":
		return readGoMod, true
	case "package.json", "composer.json":
		return readJSONManifest, true
	case "package-lock.json", "npm-shrinkwrap.json":
		return readNPMLock, true
	case "Cargo.toml":
		return readCargo, true
	case "pyproject.toml":
		return readPyproject, true
	case "Cargo.lock", "uv.lock", "poetry.lock":
		return readTOMLLock, true
	case "yarn.lock", "pnpm-lock.yaml", "bun.lock", "bun.lockb", "composer.lock", "Gemfile", "Gemfile.lock", "Pipfile", "Pipfile.lock",
		"pom.xml", "build.gradle", "build.gradle.kts", "libs.versions.toml", "mix.exs", "mix.lock", "Package.swift", "pubspec.yaml":
		return nil, true
	}
	if strings.HasPrefix(name, "requirements") && strings.HasSuffix(name, ".txt") {
		return readRequirements, true
	}
	return nil, false
}

func readGoMod(content []byte, found listing) error {
	block := ""
	for line := range strings.Lines(string(content)) {
		line, _, _ = strings.Cut(line, "//")
		words := strings.Fields(strings.NewReplacer("(", " ( ", `"`, "").Replace(line))
		switch {
		case len(words) == 0:
			continue
		case words[0] == ")":
			block = ""
			continue
		case len(words) == 2 && words[1] == "(":
			block = words[0]
			continue
		case block != "":
			words = slices.Insert(words, 0, block)
		}
		if len(words) > 2 && (words[0] == "require" || words[0] == "replace") {
			found.add(words[1], strings.Join(words[2:], " "))
		}
	}
	return nil
}

func readJSONManifest(content []byte, found listing) error {
	var sections map[string]json.RawMessage
	if err := json.Unmarshal(content, &sections); err != nil {
		return err
	}
	for _, key := range []string{"dependencies", "devDependencies", "peerDependencies", "optionalDependencies", "overrides", "resolutions", "require", "require-dev"} {
		if sections[key] == nil {
			continue
		}
		var packages map[string]json.RawMessage
		if err := json.Unmarshal(sections[key], &packages); err != nil {
			return err
		}
		for name, wanted := range packages {
			var version string
			if json.Unmarshal(wanted, &version) != nil { // an override may be an object
				version = strings.Join(strings.Fields(string(wanted)), " ")
			}
			found.add(name, version)
		}
	}
	return nil
}

func readNPMLock(content []byte, found listing) error {
	var lock struct {
		Packages map[string]struct{ Version, Resolved string }
	}
	if err := json.Unmarshal(content, &lock); err != nil {
		return err
	}
	if lock.Packages == nil {
		return errors.New("it has the form of npm 6 or earlier")
	}
	const folder = "node_modules/"
	for place, p := range lock.Packages {
		if at := strings.LastIndex(place, folder); at >= 0 {
			found.add(place[at+len(folder):], withSource(p.Version, p.Resolved))
		}
	}
	return nil
}

// withSource names where a package comes from, unless that is its language's public registry.
func withSource(version, source string) string {
	usual := []string{"https://registry.npmjs.org/", "registry+https://github.com/rust-lang/crates.io-index", "registry = https://pypi.org/simple"}
	if source == "" || slices.ContainsFunc(usual, func(start string) bool { return strings.HasPrefix(source, start) }) {
		return version
	}
	return version + " from " + source
}

// A table is a part of a TOML file in which a value may be text, a list or another table.
type table = map[string]any

// spell writes such a value on one line.
func spell(value any) string {
	inner, isTable := value.(table)
	switch {
	case value == nil:
		return ""
	case !isTable:
		return fmt.Sprint(value)
	}
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(inner)) {
		parts = append(parts, key+" = "+spell(inner[key]))
	}
	return strings.Join(parts, "; ")
}

func (l listing) addTables(tables ...table) {
	for _, packages := range tables {
		for name, wanted := range packages {
			l.add(name, spell(wanted))
		}
	}
}

func readTOMLLock(content []byte, found listing) error {
	var lock struct{ Package []table }
	err := toml.Unmarshal(content, &lock)
	for _, p := range lock.Package {
		found.add(spell(p["name"]), withSource(spell(p["version"]), spell(p["source"])))
	}
	return err
}

func readCargo(content []byte, found listing) error {
	type Sections struct {
		Dependencies table
		Dev          table `toml:"dev-dependencies"`
		Build        table `toml:"build-dependencies"`
	}
	var manifest struct {
		Sections
		Workspace Sections
		Target    map[string]Sections
		Patch     map[string]table
	}
	err := toml.Unmarshal(content, &manifest)
	for _, s := range append(slices.Collect(maps.Values(manifest.Target)), manifest.Sections, manifest.Workspace) {
		found.addTables(s.Dependencies, s.Dev, s.Build)
	}
	found.addTables(slices.Collect(maps.Values(manifest.Patch))...)
	return err
}

func readPyproject(content []byte, found listing) error {
	var manifest struct {
		Project struct {
			Dependencies []string
			Optional     map[string][]string `toml:"optional-dependencies"`
		}
		Build  struct{ Requires []string } `toml:"build-system"`
		Groups map[string][]any            `toml:"dependency-groups"` // a table among these includes another group
		Tool   struct {
			UV     struct{ Sources table }
			Poetry struct {
				Dependencies table
				Group        map[string]struct{ Dependencies table }
			}
		}
	}
	err := toml.Unmarshal(content, &manifest)
	requirements := slices.Concat(manifest.Project.Dependencies, manifest.Build.Requires)
	for _, extra := range manifest.Project.Optional {
		requirements = append(requirements, extra...)
	}
	for _, item := range slices.Concat(slices.Collect(maps.Values(manifest.Groups))...) {
		if requirement, isText := item.(string); isText {
			requirements = append(requirements, requirement)
		}
	}
	for _, requirement := range requirements {
		found.addRequirement(requirement)
	}
	found.addTables(manifest.Tool.UV.Sources, manifest.Tool.Poetry.Dependencies)
	for _, group := range manifest.Tool.Poetry.Group {
		found.addTables(group.Dependencies)
	}
	return err
}

func readRequirements(content []byte, found listing) error {
	if bytes.IndexByte(content, 0) >= 0 {
		return errors.New("it is not in UTF-8")
	}
	for line := range strings.Lines(strings.ReplaceAll(string(content), "\\\n", " ")) {
		line, _, _ = strings.Cut(" "+line, " #")
		line, _, _ = strings.Cut(line, " --hash")
		found.addRequirement(line)
	}
	return nil
}

// addRequirement takes Python's form, as in "requests>=2". An option such as --index-url counts as a name.
func (l listing) addRequirement(text string) {
	text = strings.TrimSpace(text)
	end := strings.IndexAny(text+" ", " \t=<>!~;[@(")
	if end > 0 {
		l.add(strings.ToLower(text[:end]), text[end:])
	}
}
