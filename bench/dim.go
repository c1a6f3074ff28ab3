package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"paddock/test/harness"
)

// dimProjects times the Git host against Gitea. Both get the same git commands,
// with a token in the URL.
func dimProjects() error {
	work, err := os.Getwd()
	if err != nil {
		return err
	}
	root := filepath.Join(work, "state")
	_, _ = os.Setenv("DIM_STATE_ROOT", root), os.Setenv("DIM_GITEA_PORT", "0")
	if err := errors.Join(sampleRepository("small", 50, 20), sampleRepository("large", 15_000, 300)); err != nil {
		return err
	}
	peer, err := newGitea()
	if err != nil {
		return err
	}
	stop := command("dim", "controller", "stop")
	defer func() { _, _ = stop(), peer.close() }()
	err = compare("nothing to a created project / Gitea", 3,
		step{
			before: func() error { return errors.Join(stop(), os.RemoveAll(root)) },
			run:    command("dim", "project", "create", "bench", "--root", "app", "--url", "small", "--protect", "main"),
		},
		step{before: peer.reset, run: func() error { return peer.startAndImport("small") }}, 0.2)
	if err != nil {
		return err
	}
	if err := compareIdleMemory(peer); err != nil {
		return err
	}
	return errors.Join(compareTransfers(peer, "small", 15, 0.5), compareTransfers(peer, "large", 5, 1))
}

// dimField returns one value from a record that dim prints.
func dimField(key string, args ...string) (string, error) {
	record, err := output(append([]string{"dim"}, args...)...)
	_, rest, _ := strings.Cut(record, key+": ")
	value, _, _ := strings.Cut(rest, "\n")
	return value, err
}

func compareIdleMemory(peer *gitea) error {
	time.Sleep(5 * time.Second) // idle
	pid, err := dimField("pid", "admin", "service", "ensure")
	if err != nil {
		return err
	}
	var resident [2]float64
	for i, pid := range []string{pid, strconv.Itoa(peer.process.Process.Pid)} {
		pages, err := os.ReadFile("/proc/" + pid + "/statm")
		if err != nil {
			return err
		}
		count, _ := strconv.Atoi(strings.Fields(string(pages))[1])
		resident[i] = float64(count*os.Getpagesize()) / (1 << 20)
	}
	ratio := resident[0] / resident[1]
	report("idle memory / Gitea", fmt.Sprintf("%.2fx (%.0f MiB / %.0f MiB)", ratio, resident[0], resident[1]), "at most 0.25x", ratio <= 0.25)
	return nil
}

func compareTransfers(peer *gitea, source string, rounds int, atMost float64) error {
	token, err := dimField("writerPassword", "admin", "service", "credentials", "--show-secrets")
	if err != nil {
		return err
	}
	ours := func(name string) (string, error) {
		url, err := dimField("hostUrl", "repo", "add", "bench", name)
		return strings.Replace(url, "://", "://bench:"+token+"@", 1), err
	}
	var first, next, clone [2]step
	for i, create := range []func(string) (string, error){ours, peer.createRepository} {
		url, count := "", 0
		push := func() error { return command("git", "-C", source, "push", "-q", url, "main")() }
		first[i] = step{run: push, before: func() (err error) {
			count++
			url, err = create(fmt.Sprint(source, count))
			return err
		}}
		clone[i] = step{
			run:   func() error { return command("git", "clone", "-q", url, "clone")() },
			after: func() error { return os.RemoveAll("clone") },
		}
		next[i] = step{run: push, before: command("git", "-C", source, "commit", "-q", "--allow-empty", "-m", "One more")}
	}
	// The bitmap that we write after a push must not slow Gitea's turn, and is counted.
	var background time.Duration
	first[0].after = func() error {
		began := time.Now()
		done := harness.Eventually(func() bool {
			packs, _ := filepath.Glob("state/git/dim-bench/" + source + "*/objects/pack")
			bitmaps, _ := filepath.Glob("state/git/dim-bench/" + source + "*/objects/pack/*.bitmap")
			return len(bitmaps) == len(packs)
		})
		if background = max(background, time.Since(began)); !done {
			return errors.New("no bitmap was written")
		}
		return nil
	}
	defer func() {
		fmt.Printf("  background work after a first push, %s: at most %s\n", source, millis(background))
	}()
	return errors.Join(
		compare("first push, "+source+" / Gitea", rounds, first[0], first[1], atMost),
		compare("clone, "+source+" / Gitea", rounds, clone[0], clone[1], atMost),
		compare("push of one commit, "+source+" / Gitea", 15, next[0], next[1], atMost))
}

// sampleRepository makes a packed repository of text files, of which each
// commit after the first rewrites twenty.
func sampleRepository(dir string, files, commits int) error {
	random := rand.New(rand.NewPCG(1, 2))
	var stream strings.Builder
	for commit := range commits {
		fmt.Fprintf(&stream, "commit refs/heads/main\ncommitter Bench <bench@example.invalid> %d +0000\ndata 7\nChange\n", 1_700_000_000+commit)
		for i := range files {
			if commit > 0 && random.IntN(files) >= 20 {
				continue
			}
			fmt.Fprintf(&stream, "M 100644 inline d%d/f%d.txt\ndata <<END\n", i/100, i)
			for range 80 {
				fmt.Fprintf(&stream, "value%d := compute(%d)\n", random.IntN(100), random.Uint32())
			}
			stream.WriteString("END\n")
		}
	}
	if err := command("git", "init", "-q", dir)(); err != nil {
		return err
	}
	load := exec.Command("git", "-C", dir, "fast-import", "--quiet")
	load.Stdin = strings.NewReader(stream.String())
	return errors.Join(load.Run(), command("git", "-C", dir, "repack", "-adq")(), command("git", "-C", dir, "read-tree", "main")())
}
