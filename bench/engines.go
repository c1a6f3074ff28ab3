package main

import (
	"fmt"
	"os"

	"paddock/test/engines/fixture"
)

// benchEngines times dabs against the engine's own program, on one daemon and one image.
func benchEngines() error {
	stop, err := fixture.StartDocker()
	if stop != nil {
		defer stop()
	}
	if err != nil {
		return err
	}
	base := os.Getenv(fixture.BaseVariable)
	recipes := fmt.Sprintf("recipes:\n  quick: {image: %q, command: [\"true\"], sources: [{mount: ., path: /work}]}\n", base)
	if err := os.WriteFile("dabs.yaml", []byte(recipes), 0o644); err != nil {
		return err
	}
	// This daemon's runsc has no network but none, so its peer is spared a bridge.
	if err := benchTarget("docker", base, 11); err != nil {
		return err
	}
	return benchTarget("gvisor", base, 7, "--runtime", "runsc", "--network", "none")
}

func benchTarget(target, base string, rounds int, flags ...string) error {
	here, err := os.Getwd()
	if err != nil {
		return err
	}
	plainRun := func(args ...string) func() error {
		return command(append(append([]string{"docker", "run", "--rm", "--volume", here + ":/work"}, flags...), args...)...)
	}
	defer func() { _, _ = command("dabs", "rm", "-y", "live")(), command("docker", "rm", "--force", "plain")() }()
	if _, err := output("dabs", "recipe", "--target", target, "quick", "--no-command", "--name", "live"); err != nil {
		return err
	}
	if err := plainRun("--detach", "--name", "plain", base, "sleep", "600")(); err != nil {
		return err
	}
	boot := step{run: command("dabs", "recipe", "--target", target, "quick")}
	if err := compare(target+": boot, run true, remove / docker run", rounds, boot, step{run: plainRun(base, "true")}, 1.2); err != nil {
		return err
	}
	exec := step{run: command("dabs", "exec", "live", "--", "true")}
	return compare(target+": exec true / docker exec", 15, exec, step{run: command("docker", "exec", "plain", "true")}, 1.2)
}
