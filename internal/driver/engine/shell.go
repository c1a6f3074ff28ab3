package engine

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"paddock/internal/driver"
	"paddock/internal/guest/accounts"
	"paddock/internal/net/policy"
	"paddock/internal/net/secret"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/state"
	"paddock/internal/sys/userns"
	"paddock/internal/sys/wire"
)

// On a foreign kernel the box's first process is the image's sh, which reads
// what to do from us. It ends with its input, and so with us, unless detached.
const (
	envPath = ourDir + "/env" // the spec's variables, for sh
	runDir  = ourDir + "/run" // a file for each command
	// The locks in a box's folder, held by the attached program and by the supervisor.
	attachedLock = "attached.lock"
	relayLock    = "relay.lock"
	// endOfAnswer follows the output of each script.
	endOfAnswer = "paddock: done\n"
)

// settings are what later commands need to know of a box.
type settings struct {
	Version   state.Version `json:"version"`
	Container string        `json:"container"`
	User      string        `json:"user"` // UID:GID
	Name      string        `json:"name"`
	Home      string        `json:"home"`
	Workdir   string        `json:"workdir"`
}

func settingsPath(ref driver.Ref) string { return filepath.Join(ref.Dir, "settings.json") }

// relayed reports whether this binary can run in the box, and so carry its network.
func (d Driver) relayed() bool { return onLinux && d.program != Apple }

func (d Driver) checkShell(needs driver.Needs) error {
	if d.program == Apple && needs.Limits.Memory > 0 && needs.Limits.Memory < appleLeastMemory {
		return fmt.Errorf("the target %s cannot boot a box with less than %d MiB: raise `memory` under `resources`", d.name, appleLeastMemory>>20)
	}
	for _, name := range needs.Variables {
		if !isShellName(name) {
			return d.refuse(fmt.Sprintf("a variable named %q", name))
		}
	}
	switch {
	case d.relayed():
		return checkGuest()
	case needs.FiltersEgress():
		return d.refuse("an `egress` list")
	case needs.Secrets:
		return d.refuse("`secrets`")
	case needs.HostPorts:
		return d.refuse("`host_ports`")
	case needs.Ports:
		return d.refuse("`ports`")
	case needs.Sockets:
		return d.refuse("`sockets`")
	case needs.Publish:
		return d.refuse("`publish`")
	case needs.Persistent && d.program == Apple:
		return d.refuse("a persistent box")
	}
	return nil
}

// A shellMachine is a box in the process that booted it.
type shellMachine struct {
	shellBox
	launch *launch // nil once detached or closed
	// The first process's streams, which a supervisor may take over.
	scripts, output *os.File
	supervisor      *userns.Child
	answers         *bufio.Reader
	detachable      bool
}

func (d Driver) bootShell(ctx context.Context, spec driver.Spec, ceilings cgroup.Limits) (driver.Booted, error) {
	m, err := d.startShell(ctx, spec, ceilings)
	if err != nil {
		return nil, err
	}
	booting, cancel := m.launch.bootContext(ctx)
	defer cancel()
	disarm := context.AfterFunc(booting, func() { _ = m.launch.Process.Kill() })
	err = m.setUp(booting, spec)
	disarm()
	if err != nil {
		m.release()
		return nil, m.launch.abandon(cmp.Or(booting.Err(), err))
	}
	if d.relayed() {
		return relayedMachine{m, relayOf(spec.Ref)}, nil
	}
	return m, nil
}

func (d Driver) startShell(ctx context.Context, spec driver.Spec, ceilings cgroup.Limits) (*shellMachine, error) {
	var ours []driver.Mount
	if d.relayed() {
		var err error
		if ours, err = selfAt(spec, relayProgram); err != nil {
			return nil, err
		}
	}
	options, err := d.options(spec, ceilings, ours...)
	if err != nil {
		return nil, err
	}
	if d.relayed() || spec.Network.Mode != policy.Open {
		options = append(options, "--network", "none")
	}
	if d.program != Apple {
		options = append(options, "--cap-drop", "NET_RAW", "--cap-drop", "MKNOD")
	}
	l, err := d.prepare(ctx, spec, options, "/bin/sh")
	if err != nil {
		return nil, err
	}
	lock, err := state.LockForChild(filepath.Join(spec.Dir, attachedLock))
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	answers, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	m := &shellMachine{shellBox: shellBox{driver: d, ref: spec.Ref}, launch: l, detachable: spec.Detachable}
	const longestAnswers = 16 << 20
	l.ExtraFiles, l.Stdout, m.answers = []*os.File{lock}, theirs, bufio.NewReader(io.LimitReader(answers, longestAnswers))
	input, scripts, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer input.Close()
	l.Stdin, m.scripts, m.output = input, scripts, answers
	if err := l.start(); err != nil {
		return nil, err
	}
	if spec.Detachable {
		_ = cgroup.OutliveLogout(ctx, l.Process.Pid) // the box ends with this program's streams
	}
	return m, nil
}

// release closes our lines to the box, which ends it unless it was told to stay.
func (m *shellMachine) release() {
	_ = m.scripts.Close()
	if m.supervisor != nil {
		m.supervisor.Release()
	}
}

// runScript has the first process run a script, and returns its output.
func (m *shellMachine) runScript(script string) (string, error) {
	if _, err := io.WriteString(m.scripts, script+"\n"); err != nil {
		return "", driver.ErrGone
	}
	var answer strings.Builder
	for {
		line, err := m.answers.ReadString('\n')
		if err != nil {
			return "", driver.ErrGone
		} else if line == endOfAnswer {
			return answer.String(), nil
		}
		answer.WriteString(line)
	}
}

// done ends a script, so that runScript sees where its output ends.
const done = "\necho; echo " + endOfAnswer

// setUp adds the box's user, writes what the image lacks, and starts the relay.
func (m *shellMachine) setUp(ctx context.Context, spec driver.Spec) error {
	// The container is still starting, so this question costs no time.
	owner, err := m.driver.mountOwner(ctx, spec)
	if err != nil {
		return err
	}
	// Starting a process is slow here, so one cat reads both files.
	const divider = "paddock: groups\n"
	files, err := m.runScript("cat /etc/passwd - /etc/group 2>/dev/null <<END\n" + divider + "END" + done)
	if err != nil {
		return err
	}
	var before accounts.Files
	before.Passwd, before.Group, _ = strings.Cut(files, divider)
	after, user, err := before.Assign(spec.User, owner)
	if err != nil {
		return err
	}
	m.settings = settings{
		Container: m.launch.record.Name, User: fmt.Sprintf("%d:%d", user.UID, user.GID), Name: user.Name, Home: user.Home, Workdir: cmp.Or(spec.Workdir, "/"),
	}
	if spec.Network.NeedsAuthority() {
		if spec.Network.Authority, err = secret.NewAuthority(); err != nil {
			return err
		}
	}
	script := "set -e\n" + m.setUpScript(spec, before, after) + "set +e\n"
	if m.driver.relayed() {
		err = m.startRelay(ctx, spec, script)
	} else {
		// From here on the shell only waits, which also reaps orphans. It exits unless it reads a line.
		const wait = "exec 3<&0; read -r word <&3 & wait $! && echo paddock: done && while :; do sleep 86400; done; exit 0"
		_, err = m.runScript("{ " + script + done + wait + "; }")
		if err == nil {
			err = startCompanion(spec)
		}
	}
	if err != nil {
		return err
	}
	if (spec.Persistent || spec.KeepsChanges) && m.driver.runtime != "" {
		if _, err := m.driver.ask(ctx, queryTimeout, "cp", m.Container+":"+envPath, "-"); err != nil {
			return fmt.Errorf("%s would lose the box's files when it stops: add --overlay2=none to its runtimeArgs in /etc/docker/daemon.json (%w)", m.driver.runtime, err)
		}
	}
	return state.WriteJSONUnsynced(settingsPath(spec.Ref), m.settings)
}

// mountOwner says whose the invoking user's files seem to be in a box, if that
// matters. The engine is asked, since an image's own tools may fail or lie.
func (d Driver) mountOwner(ctx context.Context, spec driver.Spec) (*userns.Owner, error) {
	// A VM's file sharing lets every user write, and gives the files to the invoking one.
	if !onLinux || !writesToMounts(spec) {
		return nil, nil
	}
	can, err := d.abilities(ctx)
	switch {
	case err != nil:
		return nil, err
	case can.rootless:
		return &userns.Owner{}, nil
	case can.remapsIDs:
		return &userns.Owner{UID: accounts.UnmappedID, GID: accounts.UnmappedID}, nil
	}
	return &userns.Owner{UID: os.Geteuid(), GID: os.Getegid()}, nil
}

func (m *shellMachine) Detach() error {
	if !m.detachable {
		return errors.New("the box was not booted as detachable")
	}
	if m.supervisor != nil {
		if wire.Send(m.supervisor.Conn, struct{}{}) != nil {
			return driver.ErrGone
		}
	} else if _, err := m.runScript("stay"); err != nil {
		return err
	}
	m.release()
	m.launch = nil
	return nil
}

func (m *shellMachine) Close() {
	if m.launch != nil {
		m.release()
		m.launch.finish()
		_ = awaitHostProcesses(m.ref)
		m.launch = nil
	}
}

func (d Driver) openShell(ref driver.Ref) (driver.Box, error) {
	if alive, err := d.shellAlive(ref); err != nil || !alive {
		return nil, cmp.Or(err, driver.ErrGone)
	}
	found, err := state.ReadJSON[settings](settingsPath(ref))
	if errors.Is(err, os.ErrNotExist) {
		err = fmt.Errorf("%s has not finished booting", ref.Instance)
	}
	if d.relayed() {
		return relayedBox{shellBox{d, ref, found}, relayOf(ref)}, err
	}
	return shellBox{d, ref, found}, err
}

// shellAlive asks the engine only if its attached program has ended.
func (d Driver) shellAlive(ref driver.Ref) (bool, error) {
	r, found, err := readRecord(ref)
	if !found || isLocked(ref, attachedLock) {
		return found, err
	}
	running, err := d.containers(context.Background(), r.Name, true)
	return len(running) > 0, err
}

func isLocked(ref driver.Ref, name string) bool { return state.IsLocked(filepath.Join(ref.Dir, name)) }

// awaitHostProcesses waits for the processes that end with a box's container.
func awaitHostProcesses(ref driver.Ref) error {
	for start := time.Now(); isLocked(ref, attachedLock) || isLocked(ref, relayLock); time.Sleep(2 * time.Millisecond) {
		if time.Since(start) > queryTimeout {
			return fmt.Errorf("%s still runs on another engine: set DOCKER_HOST or the context as it was at boot", ref.Instance)
		}
	}
	return nil
}
