package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"paddock/internal/driver"
	"paddock/internal/sys/state"
)

// boxLabel marks our containers. Its value is the container's name.
const boxLabel = "paddock.box"

// A record says that a container may exist. It is written before the container
// is made, and deleted once that is known to be gone.
type record struct {
	Version    state.Version `json:"version"`
	Name       string        `json:"name"`
	Persistent bool          `json:"persistent,omitempty"` // the container stays when it ends
	Options    []string      `json:"options,omitempty"`    // what a persistent one was made with
	Image      string        `json:"image"`                // the first that it was booted from
	// Saved is an image of a persistent box's files, from when its options last changed.
	Saved string `json:"saved,omitempty"`
	// Volumes are the paths that its image declares as such, which no saved image would hold.
	Volumes []string `json:"volumes,omitempty"`
}

func (r record) volume(index int) string { return fmt.Sprint(r.Name, "-", index) }

func recordPath(ref driver.Ref) string { return filepath.Join(ref.Dir, "container.json") }

func readRecord(ref driver.Ref) (r record, found bool, err error) {
	r, err = state.ReadJSON[record](recordPath(ref))
	if errors.Is(err, fs.ErrNotExist) {
		return r, false, nil
	}
	return r, err == nil, err
}

// Outdated compares with the first image, as no engine can move a container's files to a new one.
func (Driver) Outdated(ref driver.Ref, image driver.Image) bool {
	r, found, _ := readRecord(ref)
	return found && r.Image != image.Name
}

func (Driver) ImageOf(ref driver.Ref) (image driver.Image, found bool) {
	r, found, _ := readRecord(ref)
	return driver.Image{Name: r.Image}, found
}

// A launch is the engine's program, attached to a container until that ends.
type launch struct {
	driver Driver
	ref    driver.Ref
	record record
	*exec.Cmd
	running context.Context // ends with the program
}

// prepare returns the command that starts a box's container, with the given
// program as its first process. A persistent box gets its files back.
func (d Driver) prepare(ctx context.Context, spec driver.Spec, options []string, program string) (*launch, error) {
	r, existing, err := d.recordFor(ctx, spec)
	if err != nil {
		return nil, err
	}
	kept, err := keptBelow(spec)
	if err != nil {
		return nil, err
	}
	options = append(options, "--entrypoint", program)
	for i, path := range r.Volumes {
		if !driver.IsMounted(path, spec.Mounts) {
			options = append(options, "--mount", csvLine("type=volume", "source="+r.volume(i), "target="+path))
		}
	}
	if len(existing) > 0 && slices.Equal(r.Options, options) {
		return d.newLaunch(spec.Ref, r, []string{"start", "--attach", "--interactive", r.Name}), nil
	}
	if len(existing) > 0 {
		if err := d.saveFiles(ctx, spec.Ref, &r, existing); err != nil {
			return nil, err
		}
	}
	args := append([]string{"run", "--interactive", "--name", r.Name, "--label", boxLabel + "=" + r.Name}, options...)
	if r.Persistent {
		r.Options = options
		err = state.WriteJSON(recordPath(spec.Ref), r)
	} else {
		args = append(args, "--rm")
		err = state.WriteJSONUnsynced(recordPath(spec.Ref), r)
	}
	return d.newLaunch(spec.Ref, r, append(args, cmp.Or(r.Saved, kept.Tag, spec.Image.Name))), err
}

// recordFor returns a box's record with the containers that it has, or a new record.
func (d Driver) recordFor(ctx context.Context, spec driver.Spec) (r record, existing []string, err error) {
	r, found, err := readRecord(spec.Ref)
	if found {
		existing, err = d.containers(ctx, r.Name, false)
	}
	if found || err != nil {
		return r, existing, err
	}
	r = record{Name: "paddock-" + strings.ToLower(rand.Text()[:16]), Persistent: spec.Persistent || spec.KeepsChanges, Image: spec.Image.Name}
	if !spec.Persistent {
		return r, nil, nil
	}
	image, err := d.inspect(ctx, spec.Image.Name)
	r.Volumes = slices.Sorted(maps.Keys(image.Config.Volumes))
	return r, nil, err
}

func (d Driver) newLaunch(ref driver.Ref, r record, args []string) *launch {
	cmd := exec.Command(d.program, args...)
	// In a session of its own, as the terminal's signals are for the box's command.
	cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Setsid: true}
	return &launch{driver: d, ref: ref, record: r, Cmd: cmd}
}

// saveFiles moves a container's files into an image, since no engine can change
// the mounts of a container.
func (d Driver) saveFiles(ctx context.Context, ref driver.Ref, r *record, existing []string) error {
	const timeout = time.Hour
	r.Saved = "localhost/" + r.Name + ":saved"
	if _, err := d.ask(ctx, timeout, "commit", existing[0], r.Saved); err != nil {
		return err
	}
	if err := state.WriteJSON(recordPath(ref), *r); err != nil {
		return err
	}
	return d.removeContainer(ctx, r.Name)
}

func (l *launch) logPath() string { return filepath.Join(l.ref.Dir, "engine.log") }

func (l *launch) start() error {
	// A file, as the program may outlive us.
	log, err := os.OpenFile(l.logPath(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, state.FileMode)
	if err != nil {
		return err
	}
	defer log.Close()
	l.Stderr = log
	if err := l.Start(); err != nil {
		l.forget()
		return l.driver.failed("run", "", err)
	}
	running, ended := context.WithCancel(context.Background())
	l.running = running
	go func() {
		_ = l.Wait()
		ended()
	}()
	return nil
}

// bootContext ends when the boot cannot succeed any more.
func (l *launch) bootContext(ctx context.Context) (context.Context, context.CancelFunc) {
	// Rootless Podman may first have to copy an image for another ID map.
	timeout := time.Minute
	if l.driver.program == Podman {
		timeout *= 10
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	context.AfterFunc(l.running, cancel)
	return ctx, cancel
}

// abandon clears up after a boot that failed, and returns the best explanation.
// The caller has closed its connection, so a container that starts late ends by itself.
func (l *launch) abandon(cause error) error {
	const grace = 5 * time.Second
	if !l.await(grace) {
		_ = l.Process.Kill()
		_ = l.driver.Stop(l.ref)
		if errors.Is(cause, context.DeadlineExceeded) {
			return fmt.Errorf("%s did not start the container in time: restart its engine", l.driver.program)
		}
		return cause
	}
	said, _ := os.ReadFile(l.logPath())
	l.forget()
	if l.ProcessState.Success() || len(said) == 0 {
		return cause
	}
	return l.driver.failed("run", string(said), nil)
}

func (l *launch) await(timeout time.Duration) bool {
	select {
	case <-l.running.Done():
		return true
	case <-time.After(timeout):
		return false
	}
}

// finish waits for a container whose first process was told to end.
func (l *launch) finish() {
	if !l.await(queryTimeout) {
		_ = l.driver.Stop(l.ref)
		_ = l.Process.Kill()
	} else if l.ProcessState.Success() {
		l.forget()
	}
}

// forget deletes the record of a container that the engine has removed by itself,
// so that a later Remove need not ask the engine.
func (l *launch) forget() {
	if !l.record.Persistent {
		_ = os.Remove(recordPath(l.ref))
	}
}

// containers lists the IDs of those that carry our label with this name.
func (d Driver) containers(ctx context.Context, name string, running bool) ([]string, error) {
	if d.program == Apple {
		return d.appleContainers(ctx, name, running)
	}
	output, err := d.ask(ctx, queryTimeout, "ps", "--quiet", fmt.Sprint("--all=", !running), "--filter", "label="+boxLabel+"="+name)
	return strings.Fields(output), err
}

func (d Driver) appleContainers(ctx context.Context, name string, running bool) (ids []string, err error) {
	output, err := d.ask(ctx, queryTimeout, "ls", "--all", "--format", "json")
	if err != nil {
		return nil, err
	}
	var listed []struct {
		Status        json.RawMessage // a word, or an object with one
		Configuration struct{ Labels map[string]string }
	}
	err = json.Unmarshal([]byte(output), &listed)
	for _, c := range listed {
		if c.Configuration.Labels[boxLabel] == name && (!running || strings.Contains(string(c.Status), `"running"`)) {
			ids = append(ids, name)
		}
	}
	return ids, err
}

// applyToContainers repeats a verb until no container is listed: the engine may be removing
// one by itself, and then refuses.
func (d Driver) applyToContainers(ctx context.Context, name string, running bool, verb ...string) error {
	for start := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		ids, err := d.containers(ctx, name, running)
		if err != nil || len(ids) == 0 {
			return err
		}
		if _, err = d.ask(ctx, removalTimeout, slices.Concat(verb, ids)...); err == nil || time.Since(start) > queryTimeout {
			return err
		}
	}
}

func (d Driver) removeContainer(ctx context.Context, name string) error {
	switch d.program {
	case Apple:
		return d.applyToContainers(ctx, name, false, "rm", "--force")
	case Podman:
		return d.applyToContainers(ctx, name, false, "rm", "--force", "--volumes", "--time", "0")
	}
	return d.applyToContainers(ctx, name, false, "rm", "--force", "--volumes")
}

func (d Driver) Stop(ref driver.Ref) error {
	r, found, err := readRecord(ref)
	switch {
	case !found:
	case r.Persistent:
		err = d.applyToContainers(context.Background(), r.Name, true, "stop", "-t", "0")
	default:
		err = d.removeContainer(context.Background(), r.Name)
		// An engine that is down removes an ended container when it is back.
		if alive, unknown := d.Alive(ref); !d.foreignKernel && !alive && unknown == nil {
			err = nil
		}
	}
	if err != nil {
		return fmt.Errorf("cannot stop %s, which stays on record: %w", ref.Instance, err)
	}
	if d.foreignKernel {
		return awaitHostProcesses(ref)
	}
	return initDriver().Stop(ref)
}

func (d Driver) Remove(ref driver.Ref) error {
	if err := d.Stop(ref); err != nil {
		return err
	}
	if r, _, _ := readRecord(ref); r.Persistent {
		if err := d.removeContainer(context.Background(), r.Name); err != nil {
			return err
		}
		if r.Saved != "" {
			_, _ = d.ask(context.Background(), removalTimeout, "image", "rm", r.Saved)
		}
		for i := range r.Volumes {
			_, _ = d.ask(context.Background(), removalTimeout, "volume", "rm", r.volume(i))
		}
	}
	return os.RemoveAll(ref.Dir)
}
