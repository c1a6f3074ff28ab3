package remote

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hashicorp/yamux"

	"paddock/internal/driver/mux"
	"paddock/internal/sys/capped"
	"paddock/internal/sys/program"
	"paddock/internal/sys/version"
)

// A Route is a way to an agent.
type Route struct {
	// Key is equal for routes that can share a connection.
	Key string
	// Shell prepares a program that runs a script for sh at the far end, on its own streams.
	Shell func(script string) *exec.Cmd
	// Folder is where the agent's program is kept there, as a word for sh.
	Folder string
	// Mode is the argument of "dabs agent".
	Mode string
	// Timeout is how long the far end may stay silent.
	Timeout time.Duration
}

// A connection is one agent, reached through one ssh or kubectl.
type connection struct {
	process  *exec.Cmd
	in       io.WriteCloser
	out      *bufio.Reader
	streams  *yamux.Session
	stderr   capped.Tail
	silence  atomic.Int32 // in seconds
	commands atomic.Int32 // that are running
	timedOut atomic.Bool
	ended    chan struct{}
}

const askForProgram = "dabs-send"

// LongTimeout is how long the far end may stay silent while a command runs, since giving up kills the command.
const LongTimeout = time.Minute

// ErrSilent is a far end that has said nothing for too long.
var ErrSilent = errors.New("it does not answer")

// bootstrap starts the agent. Where it is missing, the script asks for our own
// program; a machine that cannot run that must have a dabs of its own. It is
// one line without backslashes, which every login shell passes on unchanged.
func bootstrap(route Route, program os.FileInfo) string {
	machine := map[string]string{"linux/amd64": "Linux x86_64", "linux/arm64": "Linux aarch64"}[runtime.GOOS+"/"+runtime.GOARCH]
	return fmt.Sprintf(`d=%[1]s; f="$d/dabs-%[2]s-%[3]x-%[4]x"; [ -x "$f" ] || { `+
		`[ "$(uname -sm)" = "%[5]s" ] || { PATH="$PATH:$HOME/.local/bin:$HOME/go/bin:/usr/local/bin"; command -v dabs >/dev/null && exec dabs agent %[6]s; `+
		`echo "this dabs cannot run on $(uname -sm): install one there" >&2; exit 1; }; `+
		`(umask 077; mkdir -p "$d") && echo && echo %[7]s && head -c %[3]d >"$f.$$" && [ $(wc -c <"$f.$$") -eq %[3]d ] && chmod 755 "$f.$$" && mv "$f.$$" "$f" || { rm -f "$f.$$"; exit 1; }; `+
		`}; exec "$f" agent %[6]s`,
		route.Folder, version.Number, program.Size(), program.ModTime().UnixNano(), machine, route.Mode, askForProgram)
}

func connect(ctx context.Context, route Route, program string) (*connection, error) {
	info, err := os.Stat(program)
	if err != nil {
		return nil, err
	}
	c := &connection{process: route.Shell(bootstrap(route, info)), ended: make(chan struct{}), stderr: capped.Tail{Limit: 600}}
	out, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	// In a session of its own, so that Ctrl-C is the command's and not the end of the link.
	c.process.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	c.process.Stdout, c.process.Stderr, c.process.WaitDelay = theirs, &c.stderr, 200*time.Millisecond
	if c.in, err = c.process.StdinPipe(); err == nil {
		err = c.process.Start()
	}
	_ = theirs.Close()
	if err != nil {
		return nil, errors.Join(err, out.Close())
	}
	c.out = bufio.NewReaderSize(activityReader{out, c}, 64<<10)
	go func() {
		_ = c.process.Wait()
		// A shared ssh connection may hold the other end open.
		_ = out.Close()
		close(c.ended)
	}()
	go c.watch(route.Timeout)
	defer context.AfterFunc(ctx, c.close)()
	if err = c.greet(program); err == nil {
		c.streams, err = mux.Client(c.out, c.in, window)
	}
	if err != nil {
		err = c.explain(err)
		return nil, cmp.Or(ctx.Err(), err)
	}
	return c, nil
}

// An activityReader counts every read as a sign of life.
type activityReader struct {
	io.Reader
	connection *connection
}

func (h activityReader) Read(p []byte) (int, error) {
	n, err := h.Reader.Read(p)
	h.connection.silence.Store(0)
	return n, err
}

// watch ends a connection that has gone quiet; an agent sends a ping every second.
// It counts ticks and not time, as time also passes while this machine sleeps.
func (c *connection) watch(timeout time.Duration) {
	for {
		select {
		case <-c.ended:
			return
		case <-time.After(time.Second):
		}
		silence := time.Duration(c.silence.Add(1)) * time.Second
		if silence > timeout && (c.commands.Load() == 0 || silence > LongTimeout) {
			c.timedOut.Store(true)
			c.close()
		}
	}
}

// greet waits for the agent's first line, and skips whatever the far end's shell prints at login.
func (c *connection) greet(program string) error {
	const mostLines = 1000
	for range mostLines {
		data, err := c.out.ReadSlice('\n')
		if err != nil {
			return errCut
		}
		line := strings.TrimSpace(string(data))
		switch theirs, greeted := strings.CutPrefix(line, greeting); {
		case greeted && theirs == protocolVersion:
			return nil
		case greeted:
			return fmt.Errorf("its dabs speaks version %q of the exchange, and this one %s: install the same release on both", theirs, protocolVersion)
		case line == askForProgram:
			if err := c.upload(program); err != nil {
				return err
			}
		}
	}
	return errors.New("its shell prints without end at login")
}

func (c *connection) upload(path string) error {
	if self, _ := os.Executable(); path == self {
		if err := program.CheckStatic("copying dabs to another machine"); err != nil {
			return err
		}
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := io.Copy(c.in, activityReader{file, c}); err != nil {
		return errCut
	}
	return nil
}

func (c *connection) close() { _ = c.process.Process.Kill() }

// explain ends a failed connection, and says why in the words of ssh or kubectl.
func (c *connection) explain(err error) error {
	select {
	case <-c.ended:
	case <-time.After(time.Second):
		c.close()
		<-c.ended
	}
	switch said := strings.Join(strings.Fields(c.stderr.String()), " "); {
	case c.timedOut.Load():
		return ErrSilent
	case errors.Is(err, errCut) && said != "" && c.streams == nil:
		return errors.New(said)
	case errors.Is(err, errCut) && said != "":
		return fmt.Errorf("%w: %s", err, said)
	}
	return err
}
