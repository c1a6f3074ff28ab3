package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/creack/pty"

	"paddock/internal/guest/terminal"
	"paddock/test/harness"
)

// The commands are the same in a task and in tmux. The flood waits at one FIFO for the
// name of a file to print, and says at another that it has done so.
const (
	echoScript  = `stty raw -echo; exec cat`
	floodScript = `cd "$1"; exec <>start; while read file; do cat $file; printf 'FINISHED\r'; echo >finished; read _; printf '\033[K'; done`

	terminalRecipes = `recipes:
  echo:
    image: shell
    command: [sh, echo.sh]
    sources: [{mount: ., path: /work}]
  flood:
    image: shell
    command: [sh, flood.sh, /flood]
    sources: [{mount: ., path: /work}, {mount: %s, path: /flood}]
`
	floodBytes = 100_000_000
)

// benchTerminal times a task's terminal against tmux's.
func benchTerminal() error {
	floods, err := prepareTerminalBench()
	if err != nil {
		return err
	}
	tmux := func(args ...string) []string {
		return append([]string{"tmux", "-u", "-f", "/dev/null", "-S", filepath.Join(floods, "tmux")}, args...)
	}
	defer func() { _ = command(tmux("kill-server")...)() }()
	defer func() { _ = harness.RemoveNodes(os.Getenv("HOME")) }()
	ours, theirs := filepath.Join(floods, "ours"), filepath.Join(floods, "theirs")
	for _, argv := range [][]string{
		{"dabs", "run", "flood", "--name", "flood", "--detach"},
		tmux("new", "-d", "-s", "flood", "-x", "120", "-y", "40", "sh", "flood.sh", theirs),
	} {
		if _, err := output(argv...); err != nil {
			return err
		}
	}
	if err := compareFloods("detached", flood{folder: ours}, flood{folder: theirs}); err != nil {
		return err
	}
	err = withConsoles([]string{"dabs", "attach", "flood"}, tmux("attach", "-t", "flood"), func(our, their *console) error {
		return compareFloods("attached", flood{ours, our}, flood{theirs, their})
	})
	if err != nil {
		return err
	}
	if err := reportIdleMemory(); err != nil {
		return err
	}
	return withConsoles([]string{"dabs", "run", "echo"}, tmux("new", "sh", "echo.sh"), func(our, their *console) error {
		times, err := medians(1000, our.echo(), their.echo())
		if err != nil {
			return err
		}
		ratio := float64(times[0]) / float64(times[1])
		figure := fmt.Sprintf("%.2fx (%d µs / %d µs)", ratio, times[0].Microseconds(), times[1].Microseconds())
		report("a key's echo / tmux", figure, "at most 1x", ratio <= 1)
		return nil
	})
}

// prepareTerminalBench makes the current folder a project, and returns another with a folder of floods for each side.
func prepareTerminalBench() (string, error) {
	floods, err := filepath.Abs("../floods")
	if err != nil {
		return "", err
	}
	ours, theirs := filepath.Join(floods, "ours"), filepath.Join(floods, "theirs")
	for _, folder := range []string{ours, theirs} {
		if err := os.MkdirAll(folder, 0o755); err != nil {
			return "", err
		}
		for _, name := range []string{"start", "finished"} {
			if err := syscall.Mkfifo(filepath.Join(folder, name), 0o666); err != nil {
				return "", err
			}
		}
	}
	for name, format := range map[string]string{
		"plain":    "%7d the quick brown fox jumps over the lazy dog, and then does it again\n",
		"coloured": "%7d \x1b[32mok\x1b[0m the \x1b[1;34mquick brown\x1b[0m fox jumps over the \x1b[38;5;208mlazy dog\x1b[0m, and again\n",
	} {
		var lines []byte
		for i := 0; len(lines) < floodBytes; i++ {
			lines = fmt.Appendf(lines, format, i)
		}
		if err := os.WriteFile(filepath.Join(ours, name), lines, 0o644); err != nil {
			return "", err
		}
		if err := os.Link(filepath.Join(ours, name), filepath.Join(theirs, name)); err != nil {
			return "", err
		}
	}
	for name, text := range map[string]string{"dabs.yaml": fmt.Sprintf(terminalRecipes, ours), "echo.sh": echoScript, "flood.sh": floodScript} {
		if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
			return "", err
		}
	}
	if _, err := output("sh", "-ec", "git init -q; git add .; git commit -qm first; dabs trust"); err != nil {
		return "", err
	}
	return floods, os.Setenv("TERM", "xterm-256color")
}

// A flood is a running floodScript, and the console that is attached to it, if any.
type flood struct {
	folder  string
	console *console
}

func compareFloods(how string, ours, theirs flood) error {
	for _, file := range []string{"plain", "coloured"} {
		if err := compare(fmt.Sprintf("100 MB of %s lines, %s / tmux", file, how), 3, ours.print(file), theirs.print(file), 0.5); err != nil {
			return err
		}
	}
	return nil
}

func (f flood) print(file string) step {
	say := func(line string) error { return os.WriteFile(filepath.Join(f.folder, "start"), []byte(line+"\n"), 0) }
	return step{
		run: func() error {
			if err := say(file); err != nil {
				return err
			}
			if f.console != nil {
				if err := f.console.await("FINISHED"); err != nil {
					return err
				}
			}
			_, err := os.ReadFile(filepath.Join(f.folder, "finished"))
			return err
		},
		after: func() error {
			if err := say("erase the last word"); err != nil {
				return err
			}
			return f.console.drain(300 * time.Millisecond)
		},
	}
}

// reportIdleMemory counts the memory that is the task's own. The pages of the program's file are shared by all tasks.
func reportIdleMemory() error {
	time.Sleep(5 * time.Second)
	program, err := exec.LookPath("dabs")
	if err != nil {
		return err
	}
	processes, kilobytes := harness.ProcessesOf(program), 0
	for pid := range processes {
		summary, err := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
		if err != nil {
			return err
		}
		for line := range strings.Lines(string(summary)) {
			var name string
			var size int
			if _, err := fmt.Sscan(line, &name, &size); err == nil && (name == "Pss_Anon:" || name == "Pss_Shmem:") {
				kilobytes += size
			}
		}
	}
	megabytes := float64(kilobytes) * 1024 / 1e6
	report("an idle task's memory, after all that", fmt.Sprintf("%.1f MB in %d processes", megabytes, len(processes)), "at most 10 MB", megabytes <= 10)
	return nil
}

// A console is a terminal that reads as fast as it can, and draws nothing.
type console struct {
	master *os.File
	buffer []byte
}

// withConsoles runs two clients, each on a terminal that is closed afterwards.
func withConsoles(ours, theirs []string, use func(our, their *console) error) error {
	var consoles []*console
	for _, argv := range [][]string{ours, theirs} {
		client := exec.Command(argv[0], argv[1:]...)
		blocking, err := pty.StartWithSize(client, &pty.Winsize{Cols: 120, Rows: 40})
		if err != nil {
			return err
		}
		defer func() { _ = client.Wait() }()
		master, err := terminal.Pollable(blocking)
		if err != nil {
			return err
		}
		defer master.Close()
		c := &console{master, make([]byte, 64<<10)}
		consoles = append(consoles, c)
		// It takes this long for the hint about the detach key to go.
		if err := c.drain(3 * time.Second); err != nil {
			return err
		}
	}
	return use(consoles[0], consoles[1])
}

func (c *console) await(text string) error {
	_ = c.master.SetReadDeadline(time.Now().Add(5 * time.Minute))
	for kept := 0; ; {
		length, err := c.master.Read(c.buffer[kept:])
		if err != nil {
			return fmt.Errorf("waiting for %q on a terminal: %w", text, err)
		}
		seen := c.buffer[:kept+length]
		if bytes.Contains(seen, []byte(text)) {
			return nil
		}
		kept = copy(c.buffer, seen[max(len(seen)-len(text), 0):])
	}
}

// drain reads for a while. It does nothing for nil.
func (c *console) drain(duration time.Duration) error {
	if c == nil {
		return nil
	}
	_ = c.master.SetReadDeadline(time.Now().Add(duration))
	if _, err := io.Copy(io.Discard, c.master); !errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("a client has closed its terminal: %w", err)
	}
	return nil
}

// echo types a key after a pause, so that it finds every process asleep, as a person's does.
func (c *console) echo() step {
	return step{
		before: func() error { return c.drain(3 * time.Millisecond) },
		run: func() error {
			if _, err := c.master.WriteString("~"); err != nil {
				return err
			}
			return c.await("~")
		},
		after: func() error {
			_, err := c.master.WriteString("\r\x1b[K")
			return err
		},
	}
}
