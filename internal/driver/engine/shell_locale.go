package engine

import (
	"fmt"
	"path"
	"strings"

	"paddock/internal/sys/locale"
)

// localeScript replaces a locale or a time zone among the variables with one
// that works, if the image lacks its data. It starts no process.
func localeScript(env []string) string {
	hasLocale := func(name string) string {
		var tests []string
		for _, spelling := range locale.Spellings(name) {
			tests = append(tests, "[ -d "+quote(path.Join(locale.Dir, spelling))+" ]")
		}
		return "{ " + strings.Join(tests, " || ") + "; }"
	}
	var script strings.Builder
	for _, variable := range env {
		if name, wanted, needs := locale.NeedsData(variable); needs {
			// sh cannot look into an archive, so one counts as having every locale.
			fmt.Fprintf(&script, "%s || [ -f %s ] || ! %s || %s=%s\n", hasLocale(wanted), locale.Archive, hasLocale(locale.Neutral), name, locale.Neutral)
		}
	}
	if zone, found := locale.ZoneIn(env); found && zone.Rule() != "" {
		fmt.Fprintf(&script, "[ -f %s ] || TZ=%s\n", quote(zone.Path()), quote(zone.Rule()))
	}
	return script.String()
}
