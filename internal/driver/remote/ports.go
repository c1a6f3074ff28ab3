package remote

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"paddock/internal/driver"
	"paddock/internal/driver/mux"
	"paddock/internal/net/gateway"
	"paddock/internal/net/policy"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// Each forwarded port is a file in the box's folder, which the process that
// carries the port keeps locked. It ends when the file is deleted.
func portsDir(ref driver.Ref) string { return filepath.Join(ref.Dir, "ports") }

func (b box) Dial(port uint16) (net.Conn, error) {
	c, err := b.driver.begin(context.Background(), b.ref, request{Op: opDial, Port: port})
	if err != nil {
		return nil, err
	}
	if _, err := c.reply(nil, nil); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return mux.Conn{Conn: c.Stream}, nil
}

func (b box) Report() (gateway.Report, error) {
	answer, err := b.ask(request{Op: opReport})
	answer.Report.Ports = b.ports()
	return answer.Report, err
}

// ports lists those that are being carried.
func (b box) ports() (open []policy.Port) {
	entries, _ := os.ReadDir(portsDir(b.ref))
	for _, entry := range entries {
		port, err := policy.ParseForward(entry.Name())
		// Without the lock its process is gone, as after a reboot of this machine.
		if err == nil && state.IsLocked(filepath.Join(portsDir(b.ref), entry.Name())) {
			open = append(open, port)
		}
	}
	return open
}

func (box) Services() ([]gateway.Service, error) { return nil, nil }

func (b box) Allow(pattern policy.Pattern) error {
	_, err := b.ask(request{Op: opAllow, Pattern: pattern})
	return err
}

func (b box) Forward(port policy.Port) (policy.Port, error) {
	if open, found := port.Among(b.ports()); found {
		return open, nil
	}
	forward, err := gateway.Listen(port)
	if err != nil {
		return port, err
	}
	defer forward.Listener.Close()
	return forward.Port, b.carry(forward)
}

// carry hands a port to a process of its own, which calls CarryPort.
func (b box) carry(forward gateway.Forward) error {
	mark, err := state.LockForChild(filepath.Join(portsDir(b.ref), forward.String()))
	if err != nil {
		return err
	}
	defer mark.Close()
	carrier := exec.Command(b.driver.program(), "agent", PortMode, b.ref.Instance, b.ref.Dir, forward.String())
	carrier.Dir, carrier.ExtraFiles, carrier.SysProcAttr = "/", []*os.File{forward.Listener, mark}, &syscall.SysProcAttr{Setsid: true}
	if err := carrier.Start(); err != nil {
		return fmt.Errorf("forward port %d: %w", forward.Box, err)
	}
	go carrier.Wait() //nolint:errcheck // only to reap it
	return nil
}

// CarryPort is the process that carry starts. It outlasts lost connections.
func (d *Driver) CarryPort(ref driver.Ref, name string) error {
	const listenerFD, markFD = 3, 4
	unix.CloseOnExec(listenerFD)
	unix.CloseOnExec(markFD)
	port, err := policy.ParseForward(name)
	if err != nil {
		return err
	}
	listener, err := net.FileListener(os.NewFile(listenerFD, name))
	if err != nil {
		return err
	}
	go func() {
		for filetree.Exists(filepath.Join(portsDir(ref), name)) {
			time.Sleep(100 * time.Millisecond)
		}
		_ = listener.Close()
	}()
	gateway.ServeForward(listener, func() (net.Conn, error) {
		far, err := box{d, ref}.Dial(port.Box)
		if errors.As(err, new(*driver.UnreachableError)) {
			d.disconnect(ref)
			return box{d, ref}.Dial(port.Box)
		}
		return far, err
	})
	return nil
}

// closePorts returns once a box's ports are free.
func closePorts(ref driver.Ref) {
	entries, _ := os.ReadDir(portsDir(ref))
	var marks []*os.File
	for _, entry := range entries {
		if mark, err := os.Open(filepath.Join(portsDir(ref), entry.Name())); err == nil {
			marks = append(marks, mark)
		}
	}
	_ = os.RemoveAll(portsDir(ref))
	for _, mark := range marks {
		_ = unix.Flock(int(mark.Fd()), unix.LOCK_EX)
		_ = mark.Close()
	}
}
