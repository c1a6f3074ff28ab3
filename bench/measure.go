package main

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// A step is one thing to time. Before and after are not counted.
type step struct{ before, run, after func() error }

// command returns a function that runs a program and keeps no output.
func command(argv ...string) func() error {
	return func() error {
		if err := exec.Command(argv[0], argv[1:]...).Run(); err != nil {
			return fmt.Errorf("%s: %w", strings.Join(argv, " "), err)
		}
		return nil
	}
}

// output runs a program for its stdout.
func output(argv ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", strings.Join(argv, " "), err, &stderr)
	}
	return strings.TrimSpace(string(stdout)), nil
}

// yardstick is the least that a sandbox can do: a bare bubblewrap run.
func yardstick() step {
	return step{run: command("bwrap", "--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "/bin/true")}
}

// medians times the steps in turn, so that load on the machine hits all alike.
func medians(rounds int, steps ...step) ([]time.Duration, error) {
	samples := make([][]time.Duration, len(steps))
	for range rounds {
		for i, s := range steps {
			took, err := s.time()
			if err != nil {
				return nil, err
			}
			samples[i] = append(samples[i], took)
		}
	}
	result := make([]time.Duration, len(steps))
	for i, times := range samples {
		slices.Sort(times)
		result[i] = times[len(times)/2]
	}
	return result, nil
}

func (s step) time() (time.Duration, error) {
	if s.before != nil {
		if err := s.before(); err != nil {
			return 0, err
		}
	}
	start := time.Now()
	err := s.run()
	took := time.Since(start)
	if err == nil && s.after != nil {
		err = s.after()
	}
	return took, err
}

// compare times ours against a peer and reports the ratio.
func compare(what string, rounds int, ours, peer step, atMost float64) error {
	times, err := medians(rounds, ours, peer)
	if err != nil {
		return err
	}
	ratio := float64(times[0]) / float64(times[1])
	report(what, fmt.Sprintf("%.2fx (%s / %s)", ratio, millis(times[0]), millis(times[1])),
		fmt.Sprintf("at most %gx", atMost), ratio <= atMost)
	return nil
}

func millis(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }

// report prints one figure beside its target.
func report(what, figure, target string, met bool) {
	verdict := "met"
	if !met {
		verdict = "SHORT"
	}
	fmt.Printf("  %-46s %-34s %-16s %s\n", what, figure, target, verdict)
}
