package cgroup

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"paddock/internal/sys/filetree"
)

func hasSystemd() bool { return filetree.Exists("/run/systemd/system") }

func checkSystemd(controllers []string) error {
	if !hasSystemd() {
		return unenforceable("no group under %s is yours to divide; have root make one that you own and that holds no process, "+
			"and run in a group below it", root)
	}
	if _, err := exec.LookPath("busctl"); err != nil {
		return unenforceable("systemd's busctl is not on PATH")
	}
	uid := os.Geteuid()
	if uid == 0 {
		return nil
	}
	manager := fmt.Sprintf("%s/user.slice/%s/user@%d.service", root, userSlice(), uid)
	if !filetree.Exists(manager) || !filetree.Exists(userBus()) {
		return unenforceable("you have no systemd user session with a bus; " +
			"install dbus-user-session, run `loginctl enable-linger` and log in again")
	}
	if missing := lacking(manager, controllers); missing != "" {
		return unenforceable("systemd does not delegate the %s controller to you; run `sudo systemctl edit user@.service`, "+
			"put `Delegate=cpu memory pids` under [Service], and log in again", missing)
	}
	return nil
}

// systemdGroup picks the group by which systemd tracks a process.
func systemdGroup(groups map[string]string) string {
	if path, version1 := groups["name=systemd"]; version1 && !IsUnified() {
		return path
	}
	return groups[""]
}

func userSlice() string { return fmt.Sprintf("user-%d.slice", os.Geteuid()) }

// userBus is at its usual place even for a shell, such as su's, that was not told.
func userBus() string { return fmt.Sprintf("/run/user/%d/bus", os.Geteuid()) }

// startScope has systemd put a process in a group that is ours to divide, and
// returns its folder. Systemd removes the group once it is empty.
func startScope(ctx context.Context, name string, pid int) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	bus := "--system"
	if os.Geteuid() != 0 {
		bus = "--address=unix:path=" + userBus()
	}
	unit := name + ".scope"
	// The default for tasks would cap a box below its own limit.
	output, err := exec.CommandContext(ctx, "busctl", bus, "call", "org.freedesktop.systemd1", "/org/freedesktop/systemd1",
		"org.freedesktop.systemd1.Manager", "StartTransientUnit", "ssa(sv)a(sa(sv))", unit, "fail", "4",
		"PIDs", "au", "1", strconv.Itoa(pid), "Delegate", "b", "true", "CollectMode", "s", "inactive-or-failed",
		"TasksMax", "t", "18446744073709551615", "0").CombinedOutput()
	if err != nil {
		return "", unenforceable("systemd did not start %s: %v: %s", unit, err, strings.TrimSpace(string(output)))
	}
	for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
		groups, err := groupsOf(strconv.Itoa(pid))
		if err != nil {
			return "", err
		}
		if path := systemdGroup(groups); filepath.Base(path) == unit {
			return filepath.Join(root, path), nil
		}
	}
	return "", unenforceable("systemd did not move the box into %s", unit)
}
