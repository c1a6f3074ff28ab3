package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"paddock/test/harness"
	"paddock/test/images/fixture"
)

const (
	oneStep      = "on: push\njobs: {test: {runs-on: dim, steps: [{run: 'true'}]}}\n"
	checkoutStep = "on: push\njobs: {test: {runs-on: dim, steps: [{uses: actions/checkout@v4}, {run: 'true'}]}}\n"
)

// benchCI times from the start of `git push` until `dim ci log -f` has the result.
func benchCI() error {
	if os.Geteuid() != 0 {
		return errors.New("the Docker daemon to compare with needs root")
	}
	servers, serversErr := filepath.Abs("..")
	busybox, err := exec.LookPath("busybox")
	if err = errors.Join(serversErr, err); err != nil {
		return err
	}
	registry, err := fixture.StartRegistry(servers+"/registry", false)
	if err != nil {
		return err
	}
	defer registry.Stop()
	docker, err := fixture.StartDocker(servers+"/docker", registry)
	if err != nil {
		return err
	}
	defer docker.Stop()
	image := registry.Host + "/busybox:stable"
	peer := step{run: func() error { return runOrExplain(docker.Command("run", "--rm", image, "true")) }}
	_, _ = os.Setenv("DIM_STATE_ROOT", servers+"/state"), os.Setenv("DIM_GITEA_PORT", "0")
	defer func() { _ = command("dim", "controller", "stop")() }()
	if err := inOrder(func() error { return fixture.Push(image, fixture.Image(v1.Config{}, fixture.Busybox(busybox))) }, peer.run)(); err != nil {
		return err
	}
	for _, c := range []struct {
		what, name, workflow string
		files                int
	}{
		{"push to a one-step job's result / docker run", "small", oneStep, 50},
		{"the same, with 15,000 files", "large", oneStep, 15_000},
		{"with a checkout of 50 files", "checkout", checkoutStep, 50},
	} {
		ours, err := pushToResult(c.name, c.workflow, c.files)
		if err == nil {
			err = compare(c.what, 15, ours, peer, 1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// pushToResult makes a project with a runner.
func pushToResult(name, workflow string, files int) (step, error) {
	git := func(args ...string) func() error { return command(append([]string{"git", "-C", name}, args...)...) }
	err := inOrder(
		func() error { return sampleRepository(name, files, 20) },
		func() error { return os.MkdirAll(name+"/.github/workflows", 0o755) },
		func() error { return os.WriteFile(name+"/.github/workflows/test.yml", []byte(workflow), 0o644) },
		git("add", ".github"), git("commit", "-qm", "Add a workflow"),
		command("dim", "project", "create", name, "--root", "app", "--url", name, "--protect", "main"),
		command("dim", "ci", "runner", "enable", name))()
	url, urlErr := output("dim", "repo", "url", name, "app")
	token, tokenErr := dimField("writerPassword", "admin", "service", "credentials", "--show-secrets")
	runs := 0
	return step{
		before: git("commit", "-q", "--allow-empty", "-m", "One more"),
		run: inOrder(git("push", "-q", strings.Replace(url, "://", "://bench:"+token+"@", 1), "HEAD:refs/heads/work"), func() error {
			runs++
			said, err := output("dim", "ci", "log", name, fmt.Sprint(runs), "-f")
			if err == nil && !strings.HasSuffix(said, "test: passed") {
				err = fmt.Errorf("the job did not run: %s", said)
			}
			return err
		}),
		// The box is removed after the result, which must not slow Docker's turn.
		after: func() error {
			if !harness.Eventually(func() bool {
				boxes, _ := filepath.Glob("../state/project-data/" + name + "/ci/nodes/*/box")
				return boxes == nil
			}) {
				return errors.New("the run's box was not removed")
			}
			return nil
		},
	}, errors.Join(err, urlErr, tokenErr)
}
