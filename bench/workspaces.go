package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"paddock/test/images/fixture"
)

// workspacesBench has a controller, and a Docker daemon with a busybox image.
type workspacesBench struct {
	imagesBench
	made int
}

// benchWorkspaces times workspaces with their defaults: the shell image, limits
// in force, and a nested engine at the ready.
func benchWorkspaces() error {
	if os.Geteuid() != 0 {
		return errors.New("the Docker daemon to compare with needs root")
	}
	servers, dirErr := filepath.Abs("..")
	busybox, pathErr := exec.LookPath("busybox")
	if err := errors.Join(dirErr, pathErr); err != nil {
		return err
	}
	registry, err := fixture.StartRegistry(servers+"/registry", false)
	if err != nil {
		return err
	}
	defer registry.Stop()
	b := &workspacesBench{imagesBench: imagesBench{image: registry.Host + "/busybox:1"}}
	if b.docker, err = fixture.StartDocker(servers+"/docker", registry); err != nil {
		return err
	}
	defer b.docker.Stop()
	_, _ = os.Setenv("DIM_STATE_ROOT", servers+"/state"), os.Setenv("DIM_GITEA_PORT", "0")
	defer func() {
		left, _ := os.ReadDir(servers + "/state/workspaces")
		for _, w := range left {
			_ = dim("workspace", "stop", w.Name())()
		}
		_ = dim("controller", "stop")()
	}()
	return inOrder(
		func() error { return fixture.Push(b.image, fixture.Image(v1.Config{}, fixture.Busybox(busybox))) },
		b.client("pull", b.image), sampleProject("small", 50, 20), sampleProject("large", 15_000, 300),
		b.create, b.execAndStart, b.fifty)()
}

func dim(args ...string) func() error {
	return func() error { return runOrExplain(exec.Command("dim", args...)) }
}

func sampleProject(name string, files, commits int) func() error {
	return inOrder(func() error { return sampleRepository(name, files, commits) },
		dim("project", "create", name, "--root", "app", "--url", name, "--protect", "main"))
}

// fresh makes each round's name. Nothing is deleted between rounds, because
// ext4 is slow to reuse what was just freed, for both contenders.
func (b *workspacesBench) fresh() error {
	b.made++
	return flush()
}

func (b *workspacesBench) name() string { return fmt.Sprint("w", b.made) }

func (b *workspacesBench) create() error {
	ours := func(project string) step {
		return step{
			before: b.fresh,
			run:    func() error { return dim("workspace", "create", project, b.name())() },
			after:  func() error { return dim("workspace", "stop", b.name())() },
		}
	}
	clone := step{before: b.fresh, run: func() error { return command("git", "clone", "-q", "--no-local", "large", b.name())() }}
	// A project's first workspace also unpacks the tree that later ones copy.
	first := ours("large")
	first.before = inOrder(func() error { return os.RemoveAll("../state/project-data/large/reviewed.commit") },
		func() error { return ignoreMissing(os.Rename("../state/project-data/large/reviewed", b.name()+"-old")) }, b.fresh)
	return errors.Join(
		compare("create, 50 files / docker run --rm", 11, ours("small"), step{before: flush, run: b.client("run", "--rm", b.image, "true")}, 0.5),
		compare("a project's first, 15,000 files / git clone", 3, first, clone, 0.4),
		compare("create, 15,000 files / git clone --no-local", 5, ours("large"), clone, 0.4))
}

func ignoreMissing(err error) error {
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return err
}

func (b *workspacesBench) execAndStart() error {
	err := inOrder(dim("workspace", "create", "large", "live"), b.client("run", "-d", "--name", "live", b.image, "sleep", "3600"), flush)()
	if err != nil {
		return err
	}
	defer func() { _ = b.client("rm", "--force", "live")() }()
	theirs := step{run: b.client("exec", "live", "true")}
	return errors.Join(
		compare("exec / docker exec", 41, step{run: dim("exec", "live", "--", "true")}, theirs, 0.25),
		compare("run / docker exec", 41, step{run: dim("run", "live", "true")}, theirs, 0.25),
		compare("start / docker start", 11,
			step{before: dim("workspace", "stop", "live"), run: dim("workspace", "start", "live")},
			step{before: b.client("stop", "--time", "0", "live"), run: b.client("start", "live")}, 0.5))
}

// fifty has every workspace push at once.
func (b *workspacesBench) fifty() error {
	const count = 50
	each := func(args func(name string) []string) error {
		var all errgroup.Group
		for i := range count {
			all.Go(dim(args(fmt.Sprint("many", i))...))
		}
		return all.Wait()
	}
	before, began := boxProcesses(), time.Now()
	if err := each(func(name string) []string { return []string{"workspace", "create", "small", name} }); err != nil {
		return err
	}
	took := time.Since(began)
	if err := each(func(name string) []string {
		return []string{"exec", name, "git", "push", "-q", "origin", "HEAD:refs/heads/" + name}
	}); err != nil {
		return err
	}
	kilobytes := 0
	for pid := range boxProcesses() {
		if size, _ := proportionalKB(pid); !before[pid] {
			kilobytes += size
		}
	}
	listing, err := output("dim", "workspace", "list")
	up := 0
	for line := range strings.Lines(listing) {
		if strings.HasPrefix(line, "many") && strings.Contains(line, " ready ") {
			up++
		}
	}
	report("workspaces up at once", fmt.Sprintf("%d (in %.1f s, %.1f MB each)", up, took.Seconds(), float64(kilobytes)/1024/count), "at least 50", up >= count)
	return err
}
