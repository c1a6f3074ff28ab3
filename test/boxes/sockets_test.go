package boxes

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"paddock/test/harness"
)

// greet serves a greeting on a socket until the listener is closed.
func greet(u user, path, greeting string) net.Listener {
	listener, err := net.Listen("unix", path)
	u.Check(err)
	u.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_, _ = io.WriteString(conn, greeting)
			_ = conn.Close()
		}
	}()
	return listener
}

func TestSockets(t *testing.T) {
	harness.NeedProgram(t, "perl")
	dir, err := os.MkdirTemp("", "s") // a socket's path must be short
	u := newUser(t, "recipes: {s: {image: shell, command: [./read], egress: none, user: agent, sources: [{mount: ., path: /work}], "+
		"sockets: [{socket: "+dir+"/granted, path: /run/app/sock}]}}")
	u.Check(err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	u.Write("read", "#!/usr/bin/perl\nuse IO::Socket::UNIX; $s = IO::Socket::UNIX->new('/run/app/sock') or die $!; print <$s>;\n")
	granted, other := filepath.Join(dir, "granted"), filepath.Join(dir, "other")
	refused := func(want string) {
		t.Helper()
		if output, err := u.command("recipe", "s").CombinedOutput(); err == nil || !strings.Contains(string(output), want) {
			t.Fatalf("want a refusal with %q, got %v: %s", want, err, output)
		}
	}
	refused("is not a socket")
	first := greet(u, granted, "one")
	refused("connect to the socket " + granted)
	u.dabs("trust")
	u.dabs("recipe", "s", "--no-command", "--name", "b")
	got := u.dabs("recipe", "s") + " " + u.dabs("exec", "b", "./read")

	u.Check(first.Close())
	second := greet(u, granted, "two")
	got += " " + u.dabs("exec", "b", "./read")

	// A link in the socket's place is not what was approved.
	u.Check(second.Close())
	greet(u, other, "other")
	u.Check(os.Symlink(other, granted))
	if got += u.dabs("exec", "b", "./read"); got != "one one two" {
		t.Fatalf("the box read %q", got)
	}
}
