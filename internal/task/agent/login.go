package agent

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/box/plan"
	"paddock/internal/box/recipe"
	"paddock/internal/driver"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/state"
)

// loginPath returns the file that keeps an agent's login. Every box that uses it
// has that one file mounted, so a token that one of them renews is at once the
// others' too. It is therefore never replaced, only written in place.
func loginPath(stateDir, name string) string { return filepath.Join(stateDir, "logins", name) }

// hasLogin is false for what agents leave when they log out.
func hasLogin(path string) bool {
	const largest = 1 << 20
	content, err := filetree.ReadRegular(path, largest)
	return err == nil && len(bytes.Trim(content, "{} \t\r\n")) > 0
}

// Logout forgets the login that is kept for an agent.
func Logout(stateDir, name string) error {
	path := loginPath(stateDir, name)
	if recipe.IsAgentName(name) && filetree.Exists(path) {
		// This reaches the boxes that still have the file.
		if err := os.Truncate(path, 0); err != nil && !errors.Is(err, fs.ErrPermission) {
			return err
		}
		return state.Remove(path)
	}
	kept := "none"
	if names := Logins(stateDir); len(names) > 0 {
		kept = strings.Join(names, ", ")
	}
	return refusal.NotFound("no login is kept for %q (kept: %s)", name, kept)
}

// Logins names the agents whose login is kept.
func Logins(stateDir string) (names []string) {
	entries, _ := os.ReadDir(loginPath(stateDir, ""))
	for _, entry := range entries {
		if hasLogin(loginPath(stateDir, entry.Name())) {
			names = append(names, entry.Name())
		}
	}
	return names
}

// useLogin has the box use the kept login, and log in first if there is none yet.
func (a *agent) useLogin(options *plan.Options) error {
	if a.runsOnServer(*options) {
		return refusal.New("a box on a server cannot share the kept login of %s: %s", a.name, a.keyAdvice())
	}
	a.usesLogin = true
	added := &options.Additions
	added.Hosts = slices.Concat(added.Hosts, a.Login.Hosts)
	if len(a.Login.Command) > 0 && !hasLogin(loginPath(a.engine.Dir, a.name)) {
		added.Wrapper = []string{"sh", loginScriptPath}
	}
	return nil
}

func (a *agent) runsOnServer(options plan.Options) bool {
	target, _ := a.engine.Targets.ForNewBox(plan.TargetName(a.entry, options))
	_, syncs := target.(driver.Syncer)
	return syncs
}

func (a *agent) keyAdvice() string {
	if len(a.Keys) == 0 {
		return "give its recipe a key"
	}
	return "set $" + strings.Join(slices.Sorted(maps.Keys(a.Keys)), " or $")
}

// loginScriptPath is where a box finds the script that logs in and then runs its arguments.
const loginScriptPath = "/run/agent-login"

// loginScript reports through OSC 7501 that the task waits for its user meanwhile.
func (a *agent) loginScript() string {
	var words []string
	for _, word := range a.Login.Command {
		words = append(words, "'"+strings.ReplaceAll(word, "'", `'\''`)+"'")
	}
	question := base64.StdEncoding.EncodeToString([]byte("log in to " + a.name))
	return `report() { [ ! -t 1 ] || printf '\033]7501;%s\033\\' "$1"; }
report state=blocked:kind=auth:msg=` + question + `
` + strings.Join(words, " ") + ` || exit
report state=working
report state=clear
exec "$@"
`
}

// addLogin mounts the kept login over the agent's own file.
func (f *furnisher) addLogin() error {
	path := loginPath(f.engine.Dir, f.name)
	if err := os.MkdirAll(filepath.Dir(path), state.DirMode); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return fmt.Errorf("%w: start afresh with dabs logout %s", err, f.name)
	}
	_ = file.Close()
	if hasLogin(path) {
		f.engine.Note(fmt.Sprintf("the box holds your login to %s; dabs logout %[1]s forgets it", f.name))
	} else {
		f.engine.Note(fmt.Sprintf("%s has no key, so log in once in the box. That login is kept, and later boxes of %[1]s hold it too, "+
			"until dabs logout %[1]s. To use a key that no box sees, %s", f.name, f.keyAdvice()))
	}
	if err := f.mount(path, f.Login.File, false); err != nil {
		return err
	}
	if len(f.Login.Command) == 0 {
		return nil
	}
	source := f.copies + "-login"
	f.Spec.Mounts = append(f.Spec.Mounts, driver.Mount{Source: source, Target: loginScriptPath, ReadOnly: true})
	return os.WriteFile(source, []byte(f.loginScript()), 0o644)
}
