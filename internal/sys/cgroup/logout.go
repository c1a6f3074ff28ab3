package cgroup

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"paddock/internal/sys/filetree"
)

// Under systemd, a process's control group decides what a logout does to it:
//
//   - A login session's processes are killed if logind is set to do so. If not,
//     the session stays open for as long as one of them runs.
//   - The user's manager, with all of its scopes, stops once no session is open,
//     unless the user lingers.
//   - The system's scopes, which only root can make, are not affected.
//
// A login is where this process stands among those.
type login struct {
	under     bool // in some user's session or manager
	inSession bool
	ours      bool // that user is the one we run as
	root      bool
	reachable bool // our user's manager takes requests
	lingers   bool
	kills     bool // logind ends the processes of a session at its logout
}

// A placement is where a process that should outlive a logout goes.
type placement struct {
	scope bool // a scope of its own, and not the caller's group
	lasts bool
}

func (l login) placement() placement {
	switch {
	case !l.under:
		return placement{scope: false, lasts: true}
	case l.root, l.lingers && l.reachable:
		return placement{scope: true, lasts: true}
	case l.inSession && !l.kills:
		// There it also keeps the user's manager running, which holds the boxes' limits.
		return placement{scope: false, lasts: true}
	case l.lingers && !l.inSession:
		return placement{scope: false, lasts: true}
	}
	// A scope at least outlives the terminal, and is saved if the user comes to linger.
	return placement{scope: l.reachable && l.ours, lasts: false}
}

var currentLogin = sync.OnceValue(func() login {
	if !hasSystemd() {
		return login{}
	}
	own, _ := groupsOf("self")
	path := systemdGroup(own)
	l := login{
		under: strings.HasPrefix(path, "/user.slice/"), inSession: strings.Contains(path, ".slice/session-"),
		ours: strings.Contains(path, "/"+userSlice()+"/"), root: os.Geteuid() == 0, reachable: filetree.Exists(userBus()),
	}
	if l.root {
		return l
	}
	// Logind knows no user who neither lingers nor is logged in.
	var name string
	if user := askLogind(fmt.Sprint("/user/_", os.Geteuid()), "User", "Linger", "Name"); user != nil {
		_ = json.Unmarshal(user[0], &l.lingers)
		_ = json.Unmarshal(user[1], &name)
	}
	if l.inSession && (!l.lingers || !l.reachable) {
		l.kills = killsAtLogout(name)
	}
	return l
})

func killsAtLogout(name string) bool {
	settings := askLogind("", "Manager", "KillUserProcesses", "KillOnlyUsers", "KillExcludeUsers")
	if settings == nil {
		return false
	}
	var everyone bool
	var only, spared []string
	_ = json.Unmarshal(settings[0], &everyone)
	_ = json.Unmarshal(settings[1], &only)
	_ = json.Unmarshal(settings[2], &spared)
	switch {
	case slices.Contains(spared, name):
		return false
	case len(only) > 0:
		return slices.Contains(only, name)
	}
	return everyone
}

// askLogind returns the value of each property, or nil if logind does not answer.
func askLogind(object, kind string, properties ...string) (values []json.RawMessage) {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	const logind = "org.freedesktop.login1"
	args := []string{"--system", "--json=short", "get-property", logind, "/org/freedesktop/login1" + object, logind + "." + kind}
	output, _ := exec.CommandContext(ctx, "busctl", append(args, properties...)...).Output()
	answers := json.NewDecoder(bytes.NewReader(output))
	for range properties {
		var answer struct{ Data json.RawMessage }
		if answers.Decode(&answer) != nil {
			return nil
		}
		values = append(values, answer.Data)
	}
	return values
}

// CheckLogout says why OutliveLogout cannot keep a process alive past the
// user's logout, and how to change that. It is nil if it can.
func CheckLogout() error {
	l := currentLogin()
	switch {
	case l.placement().lasts:
		return nil
	case l.lingers:
		return errors.New("systemd ends your processes when you log out, and your session has no bus to ask for an exception: " +
			"install dbus-user-session and log in again")
	}
	return errors.New("systemd ends your processes when you log out: to keep them, run `loginctl enable-linger`")
}

// NeedsScope reports whether a process that should outlive a logout must leave this one's group.
func NeedsScope() bool { return currentLogin().placement().scope }

// OutliveLogout moves a process that has no children yet to where it outlives a logout, if anywhere.
func OutliveLogout(ctx context.Context, pid int) error {
	if !NeedsScope() {
		return nil
	}
	_, err := startScope(ctx, newName(), pid)
	return err
}

// managerShortensLife reports whether a scope of the user's manager could end at
// a logout that does not concern this process, as one of cron's.
func managerShortensLife() bool {
	if !hasSystemd() || !IsUnified() {
		return false
	}
	own, _ := groupsOf("self")
	if os.Geteuid() == 0 || strings.Contains(systemdGroup(own), "/"+userSlice()+"/") {
		return false
	}
	return !currentLogin().lingers
}
