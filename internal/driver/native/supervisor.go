package native

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"paddock/internal/driver"
	"paddock/internal/network"
	"paddock/internal/userns"
	"paddock/internal/wire"
)

const supervisorRole = "paddock-supervisor"

// duties are what a box needs done outside it. They come with init's files.
type duties struct {
	Network network.Policy
	Sockets []text // host paths
}

func dutiesOf(spec driver.Spec) duties {
	d := duties{Network: spec.Network}
	for _, socket := range spec.Sockets {
		d.Sockets = append(d.Sockets, text(socket.Source))
	}
	return d
}

// A supervision is the duties being done in this process.
type supervision struct {
	gateway   *network.Gateway
	listeners []net.Listener
}

// supervise takes over files.
func supervise(d duties, files []*os.File) (*supervision, error) {
	s := &supervision{}
	for i, source := range d.Sockets {
		listener, err := net.FileListener(files[i])
		if _ = files[i].Close(); err != nil {
			return s, err
		}
		s.listeners = append(s.listeners, listener)
		go relaySocket(listener, string(source))
	}
	var err error
	s.gateway, err = network.Serve(d.Network, files[len(d.Sockets):])
	return s, err
}

func (s *supervision) close() {
	for _, listener := range s.listeners {
		_ = listener.Close()
	}
	if s.gateway != nil {
		s.gateway.Drain()
		s.gateway.Close()
	}
}

// relaySocket dials anew for each connection, so the host's server may restart.
func relaySocket(listener net.Listener, source string) {
	for {
		inside, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(10 * time.Millisecond)
			continue
		}
		go func() {
			if outside, err := dialSocket(source); err == nil {
				network.Join(inside, outside)
			}
			_ = inside.Close()
		}()
	}
}

func dialSocket(path string) (net.Conn, error) {
	fd, err := openWithoutLinks(path)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	return net.Dial("unix", "/proc/self/fd/"+strconv.Itoa(fd))
}

// startSupervisor leaves the duties to a process that lives as long as init. A
// box with nothing to carry needs none.
func startSupervisor(d duties, init *userns.Child, lock *os.File, files []*os.File) (*userns.Child, error) {
	if len(files) == 0 {
		return nil, nil
	}
	pidfd, err := unix.FcntlInt(uintptr(init.PidFD), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	initFile := os.NewFile(uintptr(pidfd), "init")
	defer initFile.Close()
	child, err := userns.Spawn(supervisorRole, 0, append(os.Environ(), roleEnv()...))
	if err != nil {
		return nil, err
	}
	if err = wire.Send(child.Conn, d, append([]*os.File{initFile, lock}, files...)...); err == nil {
		_, _, err = receiveReply(child.Conn)
	}
	if err != nil {
		return child, fmt.Errorf("start the box's supervisor: %w", err)
	}
	return child, nil
}

func runSupervisor(parent *wire.Conn) error {
	d, files, err := wire.Receive[duties](parent)
	if err != nil {
		return err
	}
	init, lock := files[0], files[1]
	defer init.Close()
	defer lock.Close()
	s, err := supervise(d, files[2:])
	defer s.close()
	if err := errors.Join(err, holdByte(lock, supervisorByte)); err != nil {
		return wire.Send(parent, reply{Error: err.Error()})
	}
	_ = wire.Send(parent, reply{})
	parent.Close()
	awaitExit(int(init.Fd()), forever)
	return nil
}
