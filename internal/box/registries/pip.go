package registries

import (
	"cmp"
	"strings"
)

// pipDefaults prints pip's own index, the host that serves that one's files, and where pip looks for settings.
const pipDefaults = `from pip._internal.models.index import PyPI as index
print(index.simple_url)
print(index.file_storage_domain)
from pip._internal.configuration import get_configuration_files
for paths in get_configuration_files().values():
    print("\n".join(paths))
`

// askPip finds the indexes, and the pages of links that stand for one.
func askPip(q *question) error {
	python, err := q.vet("python3")
	if err != nil {
		return err
	}
	// If that fails, the indexes in the settings still count.
	output, _, _ := q.run(nil, python, "-c", pipDefaults)
	defaults := append(strings.Split(strings.TrimSpace(output), "\n"), "")
	usualIndex, usualFiles := defaults[0], defaults[1]
	if err := q.watch(append(defaults[2:], q.getenv("PIP_CONFIG_FILE"), q.atHome(".config/pip/pip.conf"))...); err != nil {
		return err
	}
	output, _, err = q.run(nil, q.program, "config", "list")
	if err != nil {
		return err
	}
	settings := pipSettings(output)
	settings["index-url"] = cmp.Or(settings["index-url"], usualIndex)
	for _, name := range []string{"index-url", "extra-index-url", "find-links"} {
		var kept []string
		for address := range strings.FieldsSeq(settings[name]) {
			if address = q.addRegistry(address); address != "" {
				kept = append(kept, address)
			}
			if address != "" && strings.TrimSuffix(address, "/") == usualIndex {
				q.addRegistry(withScheme(usualFiles))
			}
		}
		q.setForPip(name, strings.Join(kept, " "))
		if name == "index-url" && len(kept) > 0 && kept[0] != usualIndex {
			// uv reads none of pip's settings, and could reach no other index.
			q.Files[".config/uv/uv.toml"] = "index-url = " + tomlText(kept[0]) + "\n"
		}
	}
	q.setForPip("trusted-host", settings["trusted-host"])
	return nil
}

func (q *question) setForPip(name, value string) {
	if value != "" {
		q.Env = append(q.Env, "PIP_"+strings.ToUpper(strings.ReplaceAll(name, "-", "_"))+"="+value)
	}
}

// pipSettings reads lines such as global.index-url='URL', and returns the values that `pip install` would use.
func pipSettings(listing string) map[string]string {
	settings := map[string]string{}
	for _, section := range []string{"global.", "install.", ":env:."} {
		for line := range strings.Lines(listing) {
			setting, inSection := strings.CutPrefix(strings.TrimSpace(line), section)
			if name, value, _ := strings.Cut(setting, "="); inSection {
				settings[name] = strings.TrimSpace(strings.ReplaceAll(strings.Trim(value, `'"`), `\n`, " "))
			}
		}
	}
	return settings
}
