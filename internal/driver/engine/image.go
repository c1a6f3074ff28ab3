package engine

import (
	"archive/tar"
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed" // for the bundled Dockerfile
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"paddock/internal/sys/cgroup"
)

// The images that we built or imported have this label, and a tag in this repository.
const (
	imageLabel = "paddock.image"
	repository = "localhost/paddock"
)

//go:embed shell.Dockerfile
var shellDockerfile string

// ShellDockerfile makes the bundled image wherever that cannot be the host's own system.
func ShellDockerfile() string { return shellDockerfile }

// An Image is one that an engine holds.
type Image struct {
	ID     string
	Config struct {
		Env     []string
		User    string
		Volumes map[string]struct{}
	}
}

// A Build is a Dockerfile for the engine's own builder.
type Build struct {
	Dockerfile, Context, Target string
	Args                        map[string]string
	Secrets                     map[string]func() ([]byte, error)
	Pull, NoCache               bool
}

func tagFor(key string) string {
	return fmt.Sprintf("%s:%.12x", repository, sha256.Sum256([]byte(key)))
}

// Inspect describes an image that the engine already has.
func (d Driver) Inspect(ctx context.Context, name string) (Image, error) {
	output, err := d.ask(ctx, questionPatience, "image", "inspect", name)
	if err != nil {
		return Image{}, err
	}
	var found []struct {
		Image
		Variants []struct{ Config Image } // Apple's
	}
	if err := json.Unmarshal([]byte(output), &found); err != nil || len(found) == 0 {
		return Image{}, errors.Join(fmt.Errorf("%s did not describe the image %s", d.program, name), err)
	}
	if variants := found[0].Variants; len(variants) > 0 {
		return Image{name, variants[0].Config.Config}, nil
	}
	return found[0].Image, nil
}

// ensure makes an image unless the engine has it.
func (d Driver) ensure(ctx context.Context, name string, again bool, create func() error) (Image, error) {
	probe := sync.OnceValue(func() error {
		_, err := d.probe(ctx, cgroup.Limits{})
		return err
	})
	if !again {
		// Each question takes a while, so the two overlap.
		var runtimeErr error
		var asking sync.WaitGroup
		if d.runtime != "" {
			asking.Go(func() { runtimeErr = probe() })
		}
		image, err := d.Inspect(ctx, name)
		if asking.Wait(); runtimeErr != nil || !errors.As(err, new(failure)) {
			return image, cmp.Or(runtimeErr, err)
		}
	}
	// A missing image and a missing engine fail alike.
	if err := probe(); err != nil {
		return Image{}, err
	}
	if err := create(); err != nil {
		return Image{}, err
	}
	return d.Inspect(ctx, name)
}

// Pull has the engine fetch an image, with its own credentials.
func (d Driver) Pull(ctx context.Context, reference string, refresh bool, progress io.Writer) (Image, error) {
	return d.ensure(ctx, reference, refresh, func() error {
		if err := d.work(ctx, exec.CommandContext(ctx, d.program, "image", "pull", reference), progress); err != nil {
			return fmt.Errorf("pull %s: %w", reference, err)
		}
		return nil
	})
}

// Shell returns the bundled image.
func (d Driver) Shell(ctx context.Context, again bool, progress io.Writer) (Image, error) {
	tag := tagFor(shellDockerfile)
	return d.ensure(ctx, tag, again, func() error {
		dir, err := os.MkdirTemp("", "paddock-shell-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		b := Build{Dockerfile: filepath.Join(dir, "Dockerfile"), Context: dir, Pull: again, NoCache: again}
		if err := os.WriteFile(b.Dockerfile, []byte(shellDockerfile), 0o644); err != nil {
			return err
		}
		return d.build(ctx, b, tag, progress)
	})
}

// Build brings an image up to date. The engine's cache decides what that takes.
func (d Driver) Build(ctx context.Context, b Build, progress io.Writer) (Image, error) {
	tag := tagFor(fmt.Sprintf("%q %q %q %q", b.Dockerfile, b.Context, b.Target, b.Args))
	return d.ensure(ctx, tag, true, func() error { return d.build(ctx, b, tag, progress) })
}

func (d Driver) build(ctx context.Context, b Build, tag string, progress io.Writer) error {
	cmd := exec.CommandContext(ctx, d.program, "build", "--tag", tag, "--label", imageLabel+"=1", "--file", b.Dockerfile)
	// An attestation holds the build's time. On Docker's containerd store it is part
	// of the image, so that every build from the cache would have a new ID.
	cmd.Env = append(cmd.Environ(), "BUILDX_NO_DEFAULT_ATTESTATIONS=1")
	add := func(wanted bool, args ...string) {
		if wanted {
			cmd.Args = append(cmd.Args, args...)
		}
	}
	add(b.Target != "", "--target", b.Target)
	add(b.Pull, "--pull")
	add(b.NoCache, "--no-cache")
	add(d.program != apple, "--force-rm")
	for _, name := range slices.Sorted(maps.Keys(b.Args)) {
		add(true, "--build-arg", name+"="+b.Args[name])
	}
	for i, id := range slices.Sorted(maps.Keys(b.Secrets)) {
		value, err := b.Secrets[id]()
		if err != nil {
			return fmt.Errorf("the build secret %s: %w", id, err)
		}
		variable := fmt.Sprint("PADDOCK_SECRET_", i)
		cmd.Env = append(cmd.Environ(), "DOCKER_BUILDKIT=1", variable+"="+string(value))
		add(true, "--secret", "id="+id+",env="+variable)
	}
	add(true, b.Context)
	return d.work(ctx, cmd, progress)
}

// Import makes an image of a root filesystem, again whenever a file of it changes.
func (d Driver) Import(ctx context.Context, root string, progress io.Writer) (Image, error) {
	if d.program == apple {
		return Image{}, d.refuse("a staged image")
	}
	root, err := filepath.EvalSymlinks(root)
	if err != nil {
		return Image{}, err
	}
	stamps := sha256.New()
	err = walk(root, func(path string, h *tar.Header) error {
		_, err := fmt.Fprintln(stamps, path, h.Linkname, h.Mode, h.Uid, h.Gid, h.Size, h.ModTime.UnixNano())
		return err
	})
	if err != nil {
		return Image{}, err
	}
	tag := tagFor(string(stamps.Sum(nil)))
	return d.ensure(ctx, tag, false, func() error {
		// An engine takes a stream that stops between two files for a whole one.
		packing, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		cmd := exec.CommandContext(packing, d.program, "import", "--change", "LABEL "+imageLabel+"=1", "-", tag)
		input, err := cmd.StdinPipe()
		if err != nil {
			return err
		}
		go func() {
			if err := packRoot(input, root); err == nil {
				_ = input.Close()
			} else if !errors.Is(err, syscall.EPIPE) {
				cancel(err)
			}
		}()
		return d.work(packing, cmd, progress)
	})
}

// walk describes each file of a root filesystem. The invoking user's are root's.
func walk(root string, visit func(path string, header *tar.Header) error) error {
	return filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil || info.Mode()&(fs.ModeSocket|fs.ModeDevice) != 0 {
			return err
		}
		var target string
		if info.Mode()&fs.ModeSymlink != 0 {
			target, _ = os.Readlink(path)
		}
		header, err := tar.FileInfoHeader(nameless{info}, target)
		if err != nil {
			return err
		}
		if header.Name = "." + strings.TrimPrefix(path, root); header.Uid == os.Geteuid() {
			header.Uid, header.Gid = 0, 0
		}
		return visit(path, header)
	})
}

// nameless spares tar a look-up of each owner among the host's accounts.
type nameless struct{ fs.FileInfo }

func (nameless) Uname() (string, error) { return "", nil }
func (nameless) Gname() (string, error) { return "", nil }

func packRoot(to io.Writer, root string) error {
	archive := tar.NewWriter(to)
	err := walk(root, func(path string, header *tar.Header) error {
		if err := archive.WriteHeader(header); err != nil || header.Typeflag != tar.TypeReg {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = io.Copy(archive, file)
		return err
	})
	if err != nil {
		return err
	}
	return archive.Close()
}

// work runs a long command. Its output shows only if it takes a while or fails,
// so that a build from the cache is silent.
func (d Driver) work(ctx context.Context, cmd *exec.Cmd, progress io.Writer) error {
	output := &heldBack{}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = output, output, time.Second
	defer time.AfterFunc(2*time.Second, func() { output.release(progress) }).Stop()
	err := cmd.Run()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	} else if err != nil {
		return d.failed(cmd.Args[1], output.take(), err)
	}
	return nil
}

// heldBack keeps what is written until it is released.
type heldBack struct {
	mutex sync.Mutex
	held  []byte
	to    io.Writer
}

func (h *heldBack) Write(data []byte) (int, error) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.to != nil {
		return h.to.Write(data)
	}
	h.held = append(h.held, data...)
	return len(data), nil
}

func (h *heldBack) release(to io.Writer) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.to = to; to != nil {
		_, _ = to.Write(h.held)
		h.held = nil
	}
}

func (h *heldBack) take() string {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return string(h.held)
}

// Prune deletes the images that we made and that no container uses, and returns their names.
func (d Driver) Prune(ctx context.Context, dry bool) (removed []string, err error) {
	if d.program == apple {
		return nil, errors.New("container cannot choose images by label: use container image ls and container image rm")
	}
	// Labels are inherited, so the name must be ours too.
	listed, err := d.ask(ctx, questionPatience, "image", "ls", "--filter", "label="+imageLabel, "--format", "{{.Repository}}:{{.Tag}}")
	for name := range strings.FieldsSeq(listed) {
		if !strings.HasPrefix(name, repository+":") {
			continue
		}
		users, failure := d.ask(ctx, questionPatience, "ps", "--all", "--quiet", "--filter", "ancestor="+name)
		if failure == nil && users == "" && !dry {
			_, failure = d.ask(ctx, removalPatience, "image", "rm", name)
		}
		if err = errors.Join(err, failure); failure == nil && users == "" {
			removed = append(removed, name)
		}
	}
	if err == nil && !dry {
		// Earlier builds, which have lost their name.
		_, err = d.ask(ctx, removalPatience, "image", "prune", "--force", "--filter", "label="+imageLabel)
	}
	return removed, err
}
