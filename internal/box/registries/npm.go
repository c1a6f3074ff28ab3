package registries

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"paddock/internal/sys/textfile"
)

// askNpm finds the main registry and those of scopes. A box gets them in a file
// and not in variables, which would override a project's own .npmrc.
func askNpm(q *question) error {
	users := cmp.Or(q.getenv("NPM_CONFIG_USERCONFIG"), q.atHome(".npmrc"))
	if err := q.watch(users); err != nil {
		return err
	}
	output, _, err := q.run(nil, q.program, "config", "list", "--json", "--offline", "--no-update-notifier", "--logs-max=0")
	if err != nil {
		return err
	}
	var settings map[string]json.RawMessage
	if err := json.Unmarshal([]byte(output), &settings); err != nil {
		return fmt.Errorf("read the output of npm config list: %w", err)
	}
	text := func(name string) (value string) {
		_ = json.Unmarshal(settings[name], &value) // any other type is no URL or path
		return value
	}
	if err := q.watch(text("globalconfig")); err != nil {
		return err
	}
	// npm does not list a registry whose URL holds a login.
	found := npmRegistriesIn(text("globalconfig"))
	maps.Copy(found, npmRegistriesIn(users))
	found["registry"] = cmp.Or(q.getenv("NPM_CONFIG_REGISTRY"), found["registry"])
	for name := range settings {
		if isNpmRegistry(name) {
			found[name] = text(name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(found)) {
		if address := q.addRegistry(found[name]); address != "" {
			q.Files[".npmrc"] += name + "=" + address + "\n"
			if name == "registry" {
				q.Env = append(q.Env, "COREPACK_NPM_REGISTRY="+strings.TrimSuffix(address, "/"))
			}
		}
	}
	return nil
}

func isNpmRegistry(name string) bool {
	return name == "registry" || strings.HasPrefix(name, "@") && strings.HasSuffix(name, ":registry")
}

func npmRegistriesIn(path string) map[string]string {
	found := map[string]string{}
	content, _ := textfile.Read(path) // most are missing
	for line := range strings.Lines(string(content)) {
		name, value, _ := strings.Cut(line, "=")
		if name = strings.TrimSpace(name); isNpmRegistry(name) {
			found[name] = os.ExpandEnv(strings.Trim(value, " \t\r\n\"'"))
		}
	}
	return found
}
