package registries

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// cargoSettings are those that say where crates come from.
type cargoSettings struct {
	Source map[string]struct {
		ReplaceWith string `json:"replace-with"`
		Registry    string
	}
	Registries map[string]struct{ Index string }
}

// askCargo finds the registries that are named in the settings, and the usual one unless they replace it.
func askCargo(q *question) error {
	home := cmp.Or(q.getenv("CARGO_HOME"), q.atHome(".cargo"))
	if err := q.watch(home+"/config.toml", home+"/config"); err != nil {
		return err
	}
	// The variable lets a stable cargo use this command.
	output, _, err := q.run([]string{"RUSTC_BOOTSTRAP=1"}, q.program, "-Zunstable-options", "config", "get", "--format", "json", "--offline")
	if err != nil {
		return err
	}
	var settings cargoSettings
	if err := json.Unmarshal([]byte(output), &settings); err != nil {
		return fmt.Errorf("read the output of cargo config get: %w", err)
	}
	indexes := q.cargoIndexes(settings)
	tables := map[string]string{}
	for name, index := range indexes {
		if address := q.addCargoIndex(index, home); address != "" {
			tables[name] = fmt.Sprintf("[registries.%s]\nindex = %s\n", tomlText(name), tomlText(address))
		}
	}
	for name, source := range settings.Source {
		if address := q.addCargoIndex(source.Registry, home); address != "" && source.ReplaceWith == "" {
			tables[name] = fmt.Sprintf("[source.%s]\nregistry = %s\n", tomlText(name), tomlText(address))
		}
	}
	replaced := false
	for _, name := range slices.Sorted(maps.Keys(settings.Source)) {
		// Only a source that is built in has no place of its own.
		if last := settings.lastReplacement(name); last != name && tables[last] != "" && settings.Source[name].Registry == "" {
			tables[name] = fmt.Sprintf("[source.%s]\nreplace-with = %s\n", tomlText(name), tomlText(last))
			replaced = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(tables)) {
		q.Files[".cargo/config.toml"] += tables[name]
	}
	if replaced {
		return nil
	}
	return q.addUsualCargoRegistry()
}

// cargoIndexes returns the named registries, to which variables may add.
func (q *question) cargoIndexes(settings cargoSettings) map[string]string {
	indexes := map[string]string{}
	for name, registry := range settings.Registries {
		indexes[name] = registry.Index
	}
	for _, variable := range q.env {
		name, value, _ := strings.Cut(variable, "=")
		name, isRegistry := strings.CutPrefix(name, "CARGO_REGISTRIES_")
		if name, isIndex := strings.CutSuffix(name, "_INDEX"); isRegistry && isIndex {
			indexes[strings.ReplaceAll(strings.ToLower(name), "_", "-")] = value
		}
	}
	return indexes
}

func (s cargoSettings) lastReplacement(name string) string {
	for range len(s.Source) {
		name = cmp.Or(s.Source[name].ReplaceWith, name)
	}
	return name
}

// addCargoIndex is addRegistry, and also allows the host that the index sends downloads to.
// Cargo has a note of that once it has used the index.
func (q *question) addCargoIndex(index, home string) string {
	address := q.addRegistry(index)
	parsed, err := url.Parse(address)
	if address == "" || err != nil {
		return ""
	}
	q.inputs.AddTarget(home + "/registry/index")
	notes, _ := filepath.Glob(home + "/registry/index/" + parsed.Hostname() + "-????????????????/config.json")
	for _, path := range notes {
		var note struct{ DL string }
		content, _ := os.ReadFile(path)
		if q.watch(path) == nil && json.Unmarshal(content, &note) == nil {
			if downloads, err := url.Parse(note.DL); err == nil {
				q.addRegistry(downloads.Scheme + "://" + downloads.Host)
			}
		}
	}
	return address
}

// addUsualCargoRegistry has cargo look offline for a crate, and reads where it says that it looked.
// That is a domain, which has the index and the downloads below it.
func (q *question) addUsualCargoRegistry() error {
	const manifest = "[package]\nname = 'question'\nversion = '1.0.0'\n[lib]\npath = 'lib.rs'\n[dependencies]\nanything = '1'\n[workspace]\n"
	return q.inScratch(map[string]string{"Cargo.toml": manifest, "lib.rs": ""}, func(dir string) error {
		_, complaint, err := q.run([]string{"CARGO_HOME=" + dir, "CARGO_TERM_COLOR=never"}, q.program, "generate-lockfile", "--offline", "--manifest-path", dir+"/Cargo.toml")
		_, place, found := strings.Cut(complaint, "location searched: ")
		if !found {
			return cmp.Or(err, fmt.Errorf("%s does not say which is its usual registry", q.program))
		}
		// It says "NAME.TLD index", or in older releases "registry `NAME-TLD`".
		domain := strings.Fields(strings.TrimPrefix(place, "registry ") + " ?")[0]
		domain = strings.ReplaceAll(strings.Trim(domain, "`"), "-", ".")
		if strings.Contains(domain, ".") {
			q.addRegistry(withScheme(domain))
		}
		return nil
	})
}

// tomlText quotes a name or a URL, for which Go's quoting is TOML's.
func tomlText(text string) string { return strconv.Quote(text) }
