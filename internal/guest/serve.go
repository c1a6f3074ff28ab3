//go:build linux

package guest

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/creack/pty"
	securejoin "github.com/cyphar/filepath-securejoin"
	"golang.org/x/sys/unix"

	"paddock/internal/guest/process"
	"paddock/internal/guest/session"
	"paddock/internal/sys/tarball"
	"paddock/internal/sys/wire"
)

// serve answers the request of one connection to init.
func (s *server) serve(conn *wire.Conn) {
	r, files, err := wire.Receive[request](conn)
	if err != nil {
		return
	}
	var result reply
	var toSend []*os.File
	switch {
	case r.Op == opRun:
		s.delivering.Add(1)
		defer s.delivering.Add(-1)
		result, err = s.run(conn, r, files)
	case r.Op == opStart && len(files) == session.FileCount:
		err = s.startDetached(r, files)
		if err != nil {
			wire.CloseAll(files)
		}
	case r.Op == opWindDown:
		s.windDown(r.Grace)
	case r.Op == opShutDown:
		s.windDown(r.Grace)
		os.Exit(0) //nolint:gocritic // the box ends here, and all that is deferred with it
	case r.Op == opTerminal:
		toSend, err = s.openTerminal(r.Command.User)
	case r.Op == opDetached:
		s.detached.Wait()
	case r.Op == opSocket:
		toSend, err = openSocket(r.Domain)
	case r.Op == opDiscard:
		for _, output := range files {
			go func() {
				defer output.Close()
				_, _ = io.Copy(io.Discard, output)
			}()
		}
	case (r.Op == opArchive || r.Op == opExtract) && len(files) == 1:
		err = s.copy(r, files[0])
	default:
		wire.CloseAll(files)
		err = errors.New("the box's init got a request that makes no sense")
	}
	result.Failure = process.FailureOf(err)
	_ = wire.Send(conn, result, toSend...)
	wire.CloseAll(toSend)
}

func (s *server) openTerminal(user string) ([]*os.File, error) {
	master, slave, err := pty.Open()
	if err != nil {
		return nil, err
	}
	if owner, err := s.account(user, ""); err == nil {
		_ = slave.Chown(owner.UID, owner.GID)
	}
	return []*os.File{master, slave}, nil
}

func (s *server) copy(r request, pipe *os.File) error {
	defer pipe.Close()
	path := absolute(string(s.config.Workdir), string(r.Path))
	// Resolved as text, so that no link in /proc leads to what only init can open.
	resolved, err := securejoin.SecureJoin("/", path)
	if err != nil {
		return err
	}
	if r.Op == opArchive {
		return tarball.Pack(pipe, resolved, tarball.NameOf(string(r.Path), filepath.Base(path)))
	}
	if err := createAs(s.config.Account.Owner); err != nil {
		return err
	}
	return tarball.Unpack(pipe, resolved, tarball.WantsDir(string(r.Path)))
}

func openSocket(domain int) ([]*os.File, error) {
	fd, err := unix.Socket(domain, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return []*os.File{os.NewFile(uintptr(fd), "socket")}, nil
}
