package locale

import (
	"os"
	"path/filepath"
	"strings"
)

// namesLocale reports whether a variable's value is the name of a locale. Other
// variables that start with LC_ are left out: SSH passes them all, so people keep anything there.
func namesLocale(name string) bool {
	switch name {
	case "LANG", "LC_ALL", "LC_CTYPE", "LC_COLLATE", "LC_MESSAGES", "LC_MONETARY", "LC_NUMERIC", "LC_TIME",
		"LC_ADDRESS", "LC_IDENTIFICATION", "LC_MEASUREMENT", "LC_NAME", "LC_PAPER", "LC_TELEPHONE":
		return true
	}
	return false
}

// Env returns the user's variables of language and time. For a box that does
// not get the system's zone in /etc/localtime, it puts that in TZ.
func Env(withSystemZone bool) []string {
	var env []string
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); value != "" && (namesLocale(name) || name == "LANGUAGE") {
			env = append(env, variable)
		}
	}
	// An empty TZ means UTC, which is not the same as none.
	value, isSet := os.LookupEnv("TZ")
	if path := strings.TrimPrefix(value, ":"); filepath.IsAbs(path) {
		if zone, found := zoneAt(path); found {
			value = zone.portable()
		}
	}
	if !isSet && withSystemZone {
		zone, found := SystemZone()
		value, isSet = zone.portable(), found
	}
	if isSet {
		env = append(env, "TZ="+value)
	}
	return env
}

// DataEnv returns the variables by which this machine's programs find their data, as on NixOS.
func DataEnv() (env []string) {
	for _, name := range []string{"TZDIR", "LOCALE_ARCHIVE"} {
		if real, err := filepath.EvalSymlinks(os.Getenv(name)); err == nil && filepath.IsAbs(real) {
			env = append(env, name+"="+real)
		}
	}
	return env
}
