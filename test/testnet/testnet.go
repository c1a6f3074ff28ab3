// Package testnet gives tests a small network of their own. The test runs in a
// new network namespace, "the host", whose one link leads to a second, "the
// remote". Neither has a route anywhere else.
//
// The host has its own /etc/hosts and /etc/resolv.conf, and trusts the
// authority behind the remote's certificates. Names lead to the remote:
//
//	one.test, *.one.test    One and OneV6
//	two.test, *.two.test    Two
//	six.test                OneV6
//	listed.test             One, in the hosts file only
//	intranet                Two, through the search domain two.test
//	loopback.test           127.0.0.1
//	mine.test               127.0.0.1, in the hosts file only
//	own.test                Host
//
// Every address of the remote serves HTTP on 80 and HTTPS on 443 (see web.go),
// an echo on TCP and UDP port 7, and a greeting on 25. Listen adds more.
package testnet

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/wire"
	"paddock/test/harness"
)

// The addresses, all from the blocks kept for documentation.
const (
	Host        = "203.0.113.1"
	HostV6      = "2001:db8::1"
	One         = "203.0.113.10"
	OneV6       = "2001:db8::10"
	Two         = "203.0.113.20"
	NameServer  = "203.0.113.53"
	Unreachable = "203.0.113.99" // the host's routes say so
)

const (
	dirVariable   = "PADDOCK_TESTNET"
	stageVariable = "PADDOCK_TESTNET_STAGE"
)

// Main is harness.Main inside the network. Tests that harness.RerunAsOrdinaryUser
// repeats share it.
func Main(m *testing.M, commands ...string) {
	Become()
	os.Exit(harness.Run(func() int {
		if Inside() {
			return m.Run()
		}
		return exitStatus(Rerun(os.Args[1:]...))
	}, commands...))
}

// Inside reports whether this process runs on the host of a test network.
func Inside() bool { return os.Getenv(dirVariable) != "" }

// Become returns at once, unless this process was started to be part of the
// network. A program that uses Rerun calls it first.
func Become() {
	stage := os.Getenv(stageVariable)
	_ = os.Unsetenv(stageVariable)
	switch stage {
	case "host":
		os.Exit(exitStatus(runHost()))
	case "remote":
		os.Exit(exitStatus(runRemote()))
	}
}

// Rerun runs this program again, with args, inside a new network.
func Rerun(args ...string) error {
	dir, err := os.MkdirTemp("", "paddock-testnet-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := os.Chmod(dir, 0o755); err != nil {
		return err
	}
	// In a network of their own making, an ordinary user has one ID. Only root can give them a range there.
	cmd := self(args, dirVariable+"="+dir, stageVariable+"=host", harness.RangeCoveredVariable+"=")
	attributes := cmd.SysProcAttr
	attributes.Cloneflags = unix.CLONE_NEWNET | unix.CLONE_NEWNS
	if uid, gid := os.Geteuid(), os.Getegid(); uid != 0 {
		attributes.Cloneflags |= unix.CLONE_NEWUSER
		attributes.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		attributes.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		attributes.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE}
	}
	runtime.LockOSThread() // the child ends with the thread that starts it
	defer runtime.UnlockOSThread()
	return cmd.Run()
}

func self(args []string, env ...string) *exec.Cmd {
	program, err := os.Executable()
	cmd := exec.Command(program, args...)
	cmd.Err = errors.Join(cmd.Err, err)
	cmd.Env = append(os.Environ(), env...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

func exitStatus(err error) int {
	var exit *exec.ExitError
	switch {
	case err == nil:
		return 0
	case !errors.As(err, &exit):
		fmt.Fprintln(os.Stderr, "test network:", err)
	}
	return 1
}

func path(name string) string { return filepath.Join(os.Getenv(dirVariable), name) }

// Authority is the file of the certificate that signs the remote's.
func Authority() string { return path("authority.pem") }

// Questions is a file with a line for each name that the name server was asked about.
func Questions() string { return path("questions") }

// Listen opens a TCP port on the remote. Port 0 picks a free one.
func Listen(address string) (net.Listener, error) {
	conn, err := wire.Dial(path("remote.sock"))
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if err := wire.Send(conn, address); err != nil {
		return nil, err
	}
	failure, files, err := wire.Receive[string](conn)
	if err != nil || len(files) != 1 {
		return nil, errors.Join(err, errors.New(failure))
	}
	defer files[0].Close()
	return net.FileListener(files[0])
}
