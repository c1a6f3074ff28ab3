// Package environ handles lists of variables in the form NAME=value.
package environ

import (
	"os"
	"slices"
	"strings"

	"paddock/internal/sys/authority"
)

// Lookup returns the last value that env gives a name.
func Lookup(env []string, name string) (value string, found bool) {
	for _, variable := range slices.Backward(env) {
		if value, found := strings.CutPrefix(variable, name+"="); found {
			return value, true
		}
	}
	return "", false
}

// Lasting returns the environment for a process that outlives the command that
// starts it. Whatever else that command happened to have, such as a key, would
// otherwise last as long as the process. It keeps the given names, and those
// that say who the user is and where this machine has its programs and the
// authorities that it trusts.
func Lasting(names ...string) []string {
	machine := []string{"PATH", "HOME", "USER", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR", "GIT_EXEC_PATH"}
	kept := slices.Concat(machine, authority.Variables(), names)
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return !slices.Contains(kept, name)
	})
}

// ForSupervisor returns the variables of a box's supervisor. It gets its
// secrets and proxy in a message, and carries Git work as the user.
func ForSupervisor() []string {
	return Lasting("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")
}

// Replace makes variables the whole of this process's environment.
func Replace(variables []string) error {
	os.Clearenv()
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	return nil
}
