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
	"paddock/internal/driver/remote/mirror"
	"paddock/internal/sys/state"
)

// inside is the agent's driver in a Pod, where the box is the container that it runs in.
type inside struct{}

// Inside returns that driver. It stops a box by killing every other process, so
// it exists only in a Pod of ours.
func Inside() (driver.Driver, error) {
	first, _ := os.ReadFile("/proc/1/cmdline")
	if os.Getenv(podVariable) == "" || !strings.Contains(string(first), idle) {
		return nil, errors.New("this is not a Pod that dabs made, with a process namespace of its own")
	}
	return inside{}, nil
}

// A container is a booted box.
type container struct {
	Version state.Version `json:"version"`
	// Started tells the container from one that has taken its place.
	Started string        `json:"started"`
	Env     []mirror.Text `json:"env"`
	Workdir string        `json:"workdir"`
	ref     driver.Ref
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

func (inside) Name() string { return "pod" }
func (inside) Warm()        {}

func (inside) Boot(_ context.Context, spec driver.Spec) (driver.Booted, error) {
	c := &container{Workdir: spec.Workdir, ref: spec.Ref}
	_, _, c.Started = statusOf(1)
	env := driver.SettlePath(spec.Env, cmp.Or(os.Getenv("PATH"), driver.StandardPath))
	if os.Geteuid() != 0 && !slices.ContainsFunc(env, func(v string) bool { return strings.HasPrefix(v, "GIT_CONFIG_COUNT=") }) {
		// The cluster gives mount points to root, and Git would distrust them.
		env = append(env, "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=safe.directory", "GIT_CONFIG_VALUE_0=*")
	}
	for _, variable := range env {
		c.Env = append(c.Env, mirror.Text(variable))
	}
	if _, missing := os.Lstat(driver.GitConfigPath); missing != nil && spec.GitConfig != "" {
		_ = os.WriteFile(driver.GitConfigPath, []byte(spec.GitConfig), 0o644) // only root may
	}
	err := os.MkdirAll(spec.Dir, state.DirMode)
	for _, m := range spec.Mounts {
		// The Pod has mounted the folders. A file did not exist in time for that.
		if data, isFolder := os.ReadFile(m.Source); isFolder == nil {
			err = errors.Join(err, os.MkdirAll(filepath.Dir(m.Target), 0o755), os.WriteFile(m.Target, data, 0o644))
		}
	}
	if err != nil {
		return nil, err
	}
	writeHomeFiles(spec)
	return &bootedContainer{container: c}, state.WriteJSONUnsynced(recordOf(spec.Ref), c)
}

// writeHomeFiles adds those that the image lacks, where the Pod's user may.
func writeHomeFiles(spec driver.Spec) {
	home := driver.HomeIn(spec.Env, os.Getenv("HOME"))
	for _, file := range driver.NewHomeFiles(home, spec.Mounts) {
		if _, missing := os.Lstat(file.Path); missing != nil && os.MkdirAll(filepath.Dir(file.Path), 0o755) == nil {
			_ = os.WriteFile(file.Path, []byte(file.Content), 0o644)
		}
	}
}

func (inside) Open(ref driver.Ref) (driver.Box, error) {
	c, err := state.ReadJSON[container](recordOf(ref))
	if _, _, started := statusOf(1); err != nil || c.Started != started {
		return nil, driver.ErrGone
	}
	c.ref = ref
	return &c, nil
}

func (d inside) Alive(ref driver.Ref) (bool, error) {
	_, err := d.Open(ref)
	return err == nil, nil
}

// Stop spares the container's idle shell and the agents, so that the files can be fetched.
func (inside) Stop(ref driver.Ref) error {
	_ = os.Remove(recordOf(ref))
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

func (d inside) Remove(ref driver.Ref) error { return d.Stop(ref) }

type bootedContainer struct {
	*container
	detached bool
}

func (b *bootedContainer) Detach() error {
	b.detached = true
	return nil
}

func (b *bootedContainer) Close() {
	if !b.detached {
		_ = inside{}.Stop(b.ref)
	}
}
