//go:build linux

package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"paddock/internal/driver"
	"paddock/internal/driver/remote"
	"paddock/internal/guest"
	"paddock/internal/sys/state"
	"paddock/internal/sys/wire"
)

// podDriver is the agent's driver in a Pod, where the box is the container that it
// runs in. An init from package guest starts the commands.
type podDriver struct{}

// AgentDriver returns that driver. It stops a box by killing every other process, so
// it exists only in a Pod of ours.
func AgentDriver() (driver.Driver, error) {
	first, _ := os.ReadFile("/proc/1/cmdline")
	if os.Getenv(podVariable) == "" || !strings.Contains(string(first), idle) {
		return nil, errors.New("this is not a Pod that dabs made, with a process namespace of its own")
	}
	return podDriver{}, nil
}

// A boxRecord says that the container is a booted box.
type boxRecord struct {
	Version state.Version `json:"version"`
	// Started tells the container from one that has taken its place.
	Started string      `json:"started"`
	Env     []wire.Text `json:"env"`
	Workdir string      `json:"workdir"`
}

func recordOf(ref driver.Ref) string { return filepath.Join(ref.Dir, "container.json") }

// statusOf returns the fields of /proc/PID/stat, from the state on.
func statusOf(pid int) (runState, session, started string) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(string(text[strings.LastIndex(string(text), ")")+1:]))
	if len(fields) < 20 {
		return "X", "", ""
	}
	return fields[0], fields[3], fields[19]
}

func (d podDriver) Boot(_ context.Context, spec driver.Spec) (driver.Booted, error) {
	env := driver.ResolvePath(spec.Env, cmp.Or(os.Getenv("PATH"), driver.StandardPath))
	if os.Geteuid() != 0 && !slices.ContainsFunc(env, func(v string) bool { return strings.HasPrefix(v, "GIT_CONFIG_COUNT=") }) {
		// The cluster gives mount points to root, and Git would distrust them.
		env = append(env, "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=safe.directory", "GIT_CONFIG_VALUE_0=*")
	}
	record := boxRecord{Env: wire.Texts(env), Workdir: spec.Workdir}
	_, _, record.Started = statusOf(1)
	if err := writeFiles(spec); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(spec.Dir, state.DirMode); err != nil {
		return nil, err
	}
	if err := state.WriteJSONUnsynced(recordOf(spec.Ref), record); err != nil {
		return nil, err
	}
	box, err := d.Open(spec.Ref)
	return &bootedBox{Box: box, ref: spec.Ref}, err
}

func writeFiles(spec driver.Spec) error {
	// The Pod has mounted the folders. A file did not exist in time for that.
	for _, m := range spec.Mounts {
		data, err := os.ReadFile(m.Source)
		if err != nil {
			continue // a folder
		}
		if err := os.MkdirAll(filepath.Dir(m.Target), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(m.Target, data, 0o644); err != nil {
			return err
		}
	}
	// These are written where the image lacks them, and the Pod's user may.
	defaults := driver.NewHomeFiles(guest.HomeIn(spec.Env, os.Getenv("HOME")), spec.Mounts)
	if spec.GitConfig != "" {
		defaults = append(defaults, guest.HomeFile{Path: driver.GitConfigPath, Content: spec.GitConfig})
	}
	for _, file := range defaults {
		if _, missing := os.Lstat(file.Path); missing != nil && os.MkdirAll(filepath.Dir(file.Path), 0o755) == nil {
			_ = os.WriteFile(file.Path, []byte(file.Content), 0o644)
		}
	}
	return nil
}

func readRecord(ref driver.Ref) (record boxRecord, alive bool) {
	record, err := state.ReadJSON[boxRecord](recordOf(ref))
	_, _, started := statusOf(1)
	return record, err == nil && record.Started == started
}

// Open starts init if need be. That is not process 1 here, so a command may have killed it.
func (podDriver) Open(ref driver.Ref) (driver.Box, error) {
	record, alive := readRecord(ref)
	if !alive {
		return nil, driver.ErrGone
	}
	return guest.Client{Dir: ref.Dir}, guest.StartInPod(ref.Dir, wire.Strings(record.Env), record.Workdir)
}

func (podDriver) Alive(ref driver.Ref) (bool, error) {
	_, alive := readRecord(ref)
	return alive, nil
}

func (podDriver) Process(ref driver.Ref, name string) driver.Process { return ref.Detached(name) }

// Stop spares the container's idle shell and the agents, so that the files can be fetched.
func (podDriver) Stop(ref driver.Ref) error {
	_ = os.Remove(recordOf(ref))
	// Init goes first, so that its clients hear that the box is gone, and not that a command was killed.
	if pid, alive, _ := guest.Init.Find(ref.Dir); alive && pid > 1 {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	for deadline := time.Now().Add(timeout); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		entries, err := os.ReadDir("/proc")
		left := false
		for _, entry := range entries {
			pid, notProcess := strconv.Atoi(entry.Name())
			if notProcess != nil || pid == 1 || pid == os.Getpid() {
				continue
			}
			program, _ := os.Readlink("/proc/" + entry.Name() + "/exe")
			if runState, session, _ := statusOf(pid); runState != "Z" && runState != "X" && session != "1" && !isAgent(pid, program) {
				left = syscall.Kill(pid, syscall.SIGKILL) == nil || left
			}
		}
		if !left {
			return err
		}
	}
	return errors.New("some of the Pod's processes do not end")
}

func isAgent(pid int, program string) bool {
	words, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	programs := AgentDir + "/" + remote.ProgramsName
	return state.Within(program, programs) || strings.HasPrefix(string(words), "sh\x00-c\x00d="+programs)
}

func (d podDriver) Remove(ref driver.Ref) error { return d.Stop(ref) }

type bootedBox struct {
	driver.Box
	ref      driver.Ref
	detached bool
}

func (b *bootedBox) Detach() error {
	b.detached = true
	return nil
}

func (b *bootedBox) Close() {
	if !b.detached {
		_ = podDriver{}.Stop(b.ref)
	}
}
