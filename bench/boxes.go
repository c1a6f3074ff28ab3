package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"paddock/test/harness"
)

const boxRecipes = `recipes:
  quick:
    image: shell
    command: ["true"]
    sources: [{mount: ., path: /work}]
  trace:
    image: shell
    command: [touch, /volume/kept]
    egress: none
    sources: [{mkmount: $NODE_VOLUME, path: /volume}]
`

func benchBoxes() error {
	if err := os.WriteFile("dabs.yaml", []byte(boxRecipes), 0o644); err != nil {
		return err
	}
	const rounds = 101
	boot := step{run: command("dabs", "recipe", "quick")}
	if err := compare("boot, run true, remove", rounds, boot, yardstick(), 4); err != nil {
		return err
	}
	// Idle boxes outlive us unless they are removed.
	defer func() { _ = command("dabs", "rm", "-y", "--volume", "--multiple", "work-")() }()
	if err := command("dabs", "recipe", "quick", "--no-command", "--name", "live")(); err != nil {
		return err
	}
	if err := compare("exec true", rounds, step{run: command("dabs", "exec", "live", "--", "true")}, yardstick(), 1.75); err != nil {
		return err
	}
	if err := script("git init -q; git commit -q --allow-empty -m Start"); err != nil {
		return err
	}
	if err := compare("boot, run true, remove, in a repository", rounds, boot, yardstick(), 4); err != nil {
		return err
	}
	// Last, since thousands of nodes leave the disk busy.
	return errors.Join(os.RemoveAll(".git"), benchIdleMemory(), benchListing())
}

func repeat(times int, run func() error) error {
	for range times {
		if err := run(); err != nil {
			return err
		}
	}
	return nil
}

func benchIdleMemory() error {
	const boxes = 100
	before := boxProcesses()
	if err := repeat(boxes, command("dabs", "recipe", "quick", "--no-command")); err != nil {
		return err
	}
	total := 0
	for pid := range boxProcesses() {
		if !before[pid] {
			kilobytes, err := proportionalKB(pid)
			if err != nil {
				return err
			}
			total += kilobytes
		}
	}
	each := float64(total) / 1024 / boxes
	report("memory of an idle box, with 100 up", fmt.Sprintf("%.2f MB", each), "at most 6 MB", each <= 6)
	return nil
}

// boxProcesses finds the inits and supervisors of the dabs and dim under test.
func boxProcesses() map[int]bool {
	found := map[int]bool{}
	ours := strings.Split(os.Getenv("PATH"), ":")[0]
	for _, program := range []string{"dabs", "dim"} {
		for pid, arguments := range harness.ProcessesOf(filepath.Join(ours, program)) {
			if strings.HasPrefix(arguments, "paddock-") {
				found[pid] = true
			}
		}
	}
	return found
}

func proportionalKB(pid int) (int, error) {
	rollup, err := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(rollup), "\nPss:")
	return strconv.Atoi(strings.Fields(rest)[0])
}

// benchListing adds gone boxes that hold files to the hundred live ones.
func benchListing() error {
	nodes := 102
	for _, size := range []int{300, 3000} {
		if err := repeat(size-nodes, command("dabs", "recipe", "trace")); err != nil {
			return err
		}
		nodes = size
		if err := compare(fmt.Sprintf("ls of %d nodes", size), 25, step{run: command("dabs", "ls")}, yardstick(), float64(size)/30); err != nil {
			return err
		}
	}
	return command("dabs", "rm", "-y", "--volume", "--multiple", "trace-")()
}
