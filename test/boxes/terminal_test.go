package boxes

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"paddock/test/harness"
)

// A console is a person's terminal, running a shell with job control.
type console struct {
	user
	master *os.File
	mutex  sync.Mutex
	unread string
}

func (u user) openConsole() *console {
	shell := exec.Command("sh", "-i")
	shell.Dir = u.Dir
	shell.Env = append(os.Environ(), "HOME="+u.Home, "PS1=host> ", "TERM=test-term", "LANG=xx_XX.UTF-8")
	blocking, err := pty.StartWithSize(shell, &pty.Winsize{Rows: 24, Cols: 200})
	u.Check(err)
	// Closing a blocking file would wait for its reader.
	fd, err := unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	u.Check(err)
	u.Check(syscall.SetNonblock(fd, true))
	u.Check(blocking.Close())
	c := &console{user: u, master: os.NewFile(uintptr(fd), "console")}
	go func() { _, _ = io.Copy(c, c.master) }()
	u.Cleanup(func() {
		_ = c.master.Close()
		_ = shell.Process.Kill()
		_ = shell.Wait()
	})
	c.expect("host> ")
	return c
}

func (c *console) Write(p []byte) (int, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.unread += string(p)
	return len(p), nil
}

func (c *console) press(keys string) {
	c.Helper()
	_, err := c.master.WriteString(keys)
	c.Check(err)
}

// expect waits for text.
func (c *console) expect(text string) {
	c.Helper()
	var before string
	seen := harness.Eventually(func() (found bool) {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		var after string
		if before, after, found = strings.Cut(c.unread, text); found {
			c.unread = after
		}
		return found
	})
	if !seen {
		c.Fatalf("the terminal never showed %q, only:\n%s", text, before)
	}
}

func (c *console) control(use func(fd int)) {
	raw, err := c.master.SyscallConn()
	c.Check(err)
	c.Check(raw.Control(func(fd uintptr) { use(int(fd)) }))
}

func (c *console) settings() (settings *unix.Termios) {
	c.control(func(fd int) { settings, _ = unix.IoctlGetTermios(fd, unix.TCGETS) })
	return settings
}

func TestInteractiveShell(t *testing.T) {
	c := newUser(t, "recipes: {ask: {image: shell, command: [sh], env: {PS1: 'box> '}}}").openConsole()
	before := *c.settings()
	c.press("dabs recipe ask -i\n")
	c.expect("Proceed? [y/N] ")
	c.press("y\n")
	c.expect("box> ")
	c.press("echo $TERM $LANG $(stty size) $(tty) $(ls /dev/pts)\n")
	c.expect("test-term xx_XX.UTF-8 24 200 /dev/pts/0 0 ptmx")
	c.press("until [ \"$(stty size)\" = '31 91' ]; do sleep 0.02; done; echo re''sized\n")
	c.control(func(fd int) { c.Check(unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 31, Col: 91})) })
	c.expect("resized")
	c.press("sh -c 'echo wait''ing; exec sleep 600'\n")
	c.expect("waiting")
	c.press("\x1a")
	c.expect("Stopped")
	c.press("exec sh -c 'exit 9'\n")
	c.expect("host> ")
	c.press("echo status=$?\n")
	c.expect("status=9")
	if after := *c.settings(); after != before {
		t.Fatalf("the terminal was left as %+v, not %+v", after, before)
	}
}

func TestSuspendAndResume(t *testing.T) {
	for _, pipeline := range []string{"", " | cat"} {
		u := newUser(t, "")
		u.Write("job", "#!/bin/sh\necho ready; read line; echo \"got $line\"\n")
		c := u.openConsole()
		before := *c.settings()
		c.press("dabs recipe -y sh -c ./job" + pipeline + "\n")
		c.expect("ready")
		c.press("\x1a")
		c.expect("host> ")
		if after := *c.settings(); after != before {
			t.Fatalf("suspended with the terminal as %+v, not %+v", after, before)
		}
		c.press("fg\n")
		c.expect("./job")
		c.press("more\n")
		c.expect("got more")
		c.expect("host> ")
	}
}

func TestSlowTrapOnATerminal(t *testing.T) {
	const job = "#!/bin/sh\ntrap 'echo bye; sleep 0.3; echo more; touch tidied; exit 5' INT HUP; echo ready; while :; do sleep 0.02; done\n"
	for name, interrupt := range map[string]func(*console){
		"Ctrl-C": func(c *console) {
			c.press("\x03")
			c.expect("host> ")
			c.press("echo status=$?\n")
			c.expect("status=5")
		},
		"closed": func(c *console) { c.Check(c.master.Close()) },
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t, "")
			u.Write("job", job)
			c := u.openConsole()
			c.press("dabs recipe -y sh -c 'exec ./job'\n")
			c.expect("ready")
			interrupt(c)
			u.awaitFile("tidied")
			if !harness.Eventually(func() bool { return len(u.boxes()) == 0 }) {
				t.Fatalf("left %v", u.boxes())
			}
		})
	}
}

func TestJobOutlivesItsTerminal(t *testing.T) {
	u := newUser(t, "")
	u.Write("job", "#!/bin/sh\nset -e; until [ -e go ]; do sleep 0.02; done; echo still here; touch $1\n")
	u.dabs("recipe", "sh", "--no-command", "--name", "b")
	c := u.openConsole()
	for _, line := range []string{"'nohup ./job first &'", "'./job second &'", "'./job third &' >log 2>&1 </dev/null"} {
		c.press("dabs exec b " + line + "\n")
		c.expect("host> ")
	}
	u.Write("go", "")
	for _, name := range []string{"first", "second", "third"} {
		u.awaitFile(name)
	}
}

func TestStatusesOnATerminal(t *testing.T) {
	u := newUser(t, "")
	u.Write("no-hashbang", "echo hi\n")
	u.dabs("recipe", "sh", "--no-command", "--name", "b")
	c := u.openConsole()
	for command, status := range map[string]string{"nothing": "127", "./no-hashbang": "126", "sh -c 'kill -TERM $$'": "143", "true": "0"} {
		c.press("dabs exec b -- " + command + "; echo \"status\"=$?.\n")
		c.expect("status=" + status + ".")
	}
	// A redirected stdout gets the command's bytes, not a terminal's.
	c.press("dabs exec b 'echo out; echo err >&2' | od -An -c\n")
	c.expect(`o   u   t  \n`)
}

func TestQuestionsOnATerminal(t *testing.T) {
	u := newUser(t, "recipes: {far: {image: shell, sources: [{mount: /usr/share, path: /x, ro: true}]}}")
	c := u.openConsole()
	for _, exchange := range [][3]string{
		{"dabs recipe far --no-command --name b", "", "is not trusted"},
		{"dabs recipe far --no-command --name b", "y", "recipe booted"},
		{"dabs rm b", "n", "nothing was removed"},
		{"dabs rm b", "YES", "b removed"},
	} {
		c.press(exchange[0] + "\n")
		c.expect("[y/N] ")
		c.press(exchange[1] + "\n")
		c.expect(exchange[2])
		c.expect("host> ")
	}
	u.dabs("recipe", "far", "--no-command")
}

func TestStreamsBlock(t *testing.T) {
	u := newUser(t, "")
	const nonblocking = `^flags:.*[4-7]...$`
	u.Write("job", "#!/bin/sh\n! grep '"+nonblocking+"' /proc/$$/fdinfo/[012]\n")
	c := u.openConsole()
	for _, redirection := range []string{"", "<job >out 2>err", "</dev/null"} {
		c.press("dabs recipe -y sh -c ./job " + redirection + "; echo \"status\"=$?.\n")
		c.expect("status=0.")
	}
}

// Output that arrives before the user's terminal is raw gets a second carriage return.
func TestFirstOutputFindsTheTerminalRaw(t *testing.T) {
	u := newUser(t, "recipes: {plain: {image: shell, command: [sh]}}")
	u.Run("dabs", "recipe", "plain", "--no-command", "--name", "b")
	c := u.openConsole()
	const runs = 300
	c.press(fmt.Sprintf("for i in $(seq %d); do dabs exec b -- echo \"<$i>\"; done\n", runs))
	for i := 1; i <= runs; i++ {
		c.expect(fmt.Sprintf("<%d>\r\n", i))
	}
}
