package agent

import (
	"encoding/base64"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"paddock/internal/box"
	"paddock/internal/box/login"
	"paddock/internal/box/plan"
	"paddock/internal/driver"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/shell"
)

// useLogin has the box use the kept login, and log in first if there is none yet.
func (a *agent) useLogin(options *plan.Options) error {
	if a.runsOnServer(*options) {
		return refusal.New("a box on a server cannot share the kept login of %s: %s", a.name, a.keyAdvice())
	}
	a.usesLogin = true
	added := &options.Additions
	added.Hosts = slices.Concat(added.Hosts, a.Login.Hosts)
	if len(a.Login.Command) > 0 && !login.In(a.engine.Dir).Has(a.name) {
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
		words = append(words, shell.Quote(word))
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

func (f *furnisher) loan() login.Loan {
	return login.Loan{Store: login.In(f.engine.Dir), Name: f.name, Root: f.kept.Name(), File: belowHome(f.Login.File), Take: f.Login.Take}
}

// addLogin gives the box its copy of the kept login.
func (f *furnisher) addLogin() error {
	loan := f.loan()
	if err := f.makeFolder(path.Dir(loan.File)); err != nil {
		return err
	}
	if err := loan.Begin(f.Box.Folder); err != nil {
		return err
	}
	f.Spec.Companion = box.CompanionOf(f.Box)
	if loan.Store.Has(f.name) {
		f.engine.Note(fmt.Sprintf("the box holds your login to %s; dabs logout %[1]s forgets it", f.name))
	} else {
		f.engine.Note(fmt.Sprintf("%s has no key, so log in once in the box. That login is kept, and later boxes of %[1]s hold it too, "+
			"until dabs logout %[1]s. To use a key that no box sees, %s", f.name, f.keyAdvice()))
	}
	if len(f.Login.Command) == 0 {
		return nil
	}
	source := f.copies + "-login"
	f.Spec.Mounts = append(f.Spec.Mounts, driver.Mount{Source: source, Target: loginScriptPath, ReadOnly: true})
	return os.WriteFile(source, []byte(f.loginScript()), 0o644)
}
