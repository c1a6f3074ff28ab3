// Package environ chooses the variables of a process that outlives the command
// that starts it. Whatever else that command happened to have, such as a key or
// a setting meant for one run, would otherwise last as long as the process.
package environ

import (
	"os"
	"slices"
	"strings"

	"paddock/internal/sys/authority"
)

// machine names the variables that say who the user is, and where this machine
// has its programs and the authorities that it trusts.
func machine() []string {
	return append([]string{"PATH", "HOME", "USER", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR", "GIT_EXEC_PATH"}, authority.Variables()...)
}

// Lasting returns this process's values of the machine's variables and of the
// named ones, as NAME=value.
func Lasting(names ...string) []string {
	kept := append(machine(), names...)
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
