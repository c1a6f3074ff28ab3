package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sys/unix"

	"paddock/test/images/fixture"
)

const tenSteps = `FROM %s
ENV APP=/app
RUN useradd --create-home app
WORKDIR /app
COPY manifest .
RUN cp -r /usr/share/perl5 deps && sha256sum manifest > lock
RUN mkdir -p /var/log/app && chown app /var/log/app
COPY src src
RUN find src -type f | sort | xargs cat | sha256sum > built
RUN chmod -R a+r built lock
`

const imageRecipes = `recipes:
  pulled: {image: "%s", command: ["true"]}
  built: {image: {dockerfile: Dockerfile}, command: ["true"]}
  large: {image: {dockerfile: large/Dockerfile}, command: ["true"]}
`

// imagesBench is a project, and a Debian image in a registry on loopback.
type imagesBench struct {
	docker *fixture.Docker
	image  string
}

func benchImages() error {
	if os.Geteuid() != 0 {
		return errors.New("the Docker daemon to compare with needs root")
	}
	servers, err := filepath.Abs("..")
	if err != nil {
		return err
	}
	registry, err := fixture.StartRegistry(servers+"/registry", false)
	if err != nil {
		return err
	}
	defer registry.Stop()
	b := imagesBench{image: registry.Host + "/debian:stable"}
	system, err := fixture.Debian(servers)
	if err != nil {
		return err
	}
	if b.docker, err = fixture.StartDocker(servers+"/docker", registry); err != nil {
		return err
	}
	defer b.docker.Stop()
	return inOrder(func() error { return fixture.Push(b.image, fixture.Image(v1.Config{}, system)) },
		b.writeProject, b.pull, b.build, b.staleness)()
}

func inOrder(parts ...func() error) func() error {
	return func() error {
		for _, part := range parts {
			if err := part(); err != nil {
				return err
			}
		}
		return nil
	}
}

func (b imagesBench) writeProject() error {
	files := map[string]string{
		"dabs.yaml": fmt.Sprintf(imageRecipes, b.image), "Dockerfile": fmt.Sprintf(tenSteps, b.image), "manifest": "", ".dockerignore": "large\n",
		"large/Dockerfile": "FROM " + b.image + "\nCOPY . /src\n", "large/.dockerignore": ".git\n**/*.log\n**/node_modules\n",
	}
	files["large/src/part0/file0.c"] = ""
	for i := range 50 {
		files[fmt.Sprintf("src/part%d/file%d.c", i%5, i)] = rand.Text()
	}
	for i := range 15000 {
		files[fmt.Sprintf("large/src/part%d/area%d/file%d.c", i%30, i%1000, i)] = rand.Text()
	}
	for name, content := range files {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(content), 0o644)); err != nil {
			return err
		}
	}
	return command("sh", "-c", "cd large && git init -q && git add . && git -c gc.auto=0 commit -qm files")()
}

func (b imagesBench) client(args ...string) func() error {
	return b.clientWith(nil, args...)
}

func (b imagesBench) clientWith(env []string, args ...string) func() error {
	return func() error {
		cmd := b.docker.Command(args...)
		cmd.Env = append(cmd.Env, env...)
		return runOrExplain(cmd)
	}
}

func runOrExplain(cmd *exec.Cmd) error {
	if said, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%q: %w: %s", cmd.Args, err, said)
	}
	return nil
}

// flush keeps one contender's writes out of the next one's time.
func flush() error {
	unix.Sync()
	return nil
}

func (b imagesBench) pull() error {
	ours := step{before: inOrder(command("dabs", "prune"), flush), run: command("dabs", "recipe", "pulled")}
	theirs := step{before: inOrder(b.client("image", "prune", "--all", "--force"), flush), run: b.client("run", "--rm", b.image, "true")}
	if err := compare("cold pull to first command / Docker", 5, ours, theirs, 0.5); err != nil {
		return err
	}
	// We write layers out in the background, which is work too.
	ours.run, theirs.run = inOrder(ours.run, flush), inOrder(theirs.run, flush)
	return compare("the same, until all is on disk", 3, ours, theirs, 0.5)
}

// build compares with the faster of Docker's two builders.
func (b imagesBench) build() error {
	for _, c := range []struct {
		what, recipe, context string
		rounds                int
		flags                 []string
	}{
		{"ten-step build / Docker", "built", ".", 5, []string{"--no-cache"}},
		{"rebuild after one edit / Docker", "built", ".", 5, nil},
		{"the same, with 15,000 files", "large", "large", 3, nil},
	} {
		edit := func() error { return os.WriteFile(c.context+"/src/part0/file0.c", []byte(rand.Text()), 0o644) }
		theirs, before := slices.Concat([]string{"build"}, c.flags, []string{c.context}), inOrder(edit, flush)
		times, err := medians(c.rounds,
			step{before: before, run: command(slices.Concat([]string{"dabs", "build"}, c.flags, []string{c.recipe})...)},
			step{before: before, run: b.client(theirs...)},
			step{before: before, run: b.clientWith([]string{"DOCKER_BUILDKIT=0"}, theirs...)})
		if err != nil {
			return err
		}
		reportRatio(c.what, times[0], min(times[1], times[2]), 0.5)
	}
	return nil
}

// staleness is what a boot from a Dockerfile takes beyond one from a pulled image.
func (b imagesBench) staleness() error {
	if err := inOrder(command("dabs", "build", "built"), command("dabs", "build", "large"), flush)(); err != nil {
		return err
	}
	boot := func(recipe string) step { return step{run: command("dabs", "recipe", recipe)} }
	times, err := medians(41, boot("pulled"), boot("built"), yardstick(), boot("large"), step{run: command("git", "-C", "large", "status")})
	if err != nil {
		return err
	}
	reportRatio("staleness check, 50 files / yardstick", times[1]-times[0], times[2], 1)
	reportRatio("staleness check, 15,000 files / git status", times[3]-times[0], times[4], 1)
	return nil
}

func reportRatio(what string, ours, peer time.Duration, atMost float64) {
	ratio := float64(ours) / float64(peer)
	report(what, fmt.Sprintf("%.2fx (%s / %s)", ratio, millis(ours), millis(peer)), fmt.Sprintf("at most %gx", atMost), ratio <= atMost)
}
