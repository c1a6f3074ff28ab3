//go:build linux

package guest

import (
	"encoding/binary"
	"encoding/json"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"paddock/internal/guest/process"
	"paddock/internal/guest/rootfs"
	"paddock/internal/sys/wire"
)

// carry sends raw bytes to init's reader, and hangs up.
func carry(t *testing.T, raw []byte) (request, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	conn := wire.FromFD(pair[0])
	defer conn.Close()
	go func() {
		_ = unix.Sendmsg(pair[1], raw, nil, nil, unix.MSG_NOSIGNAL)
		_ = unix.Close(pair[1])
	}()
	r, _, err := wire.Receive[request](conn)
	return r, err
}

func framed(r request) []byte {
	body, _ := json.Marshal(r)
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
}

func FuzzProtocol(f *testing.F) {
	f.Add(framed(commandRequest(opRun, process.Command{Argv: []string{"sh", "\xff\x00"}, Env: []string{"A=b", "A"}, Workdir: "/"})))
	f.Fuzz(func(t *testing.T, raw []byte) {
		if r, err := carry(t, raw); err == nil {
			r.Command.User = "" // it would be looked up in this machine's files
			_, _ = (&server{config: Config{Layout: rootfs.Layout{Workdir: "/nonexistent"}}}).resolve(r)
		}
		sent := commandRequest(opRun, process.Command{Argv: []string{string(raw)}})
		if got, err := carry(t, framed(sent)); err != nil || !slices.Equal(got.Command.Argv, sent.Command.Argv) {
			t.Fatalf("the argument %q arrived as %q: %v", raw, got.Command.Argv, err)
		}
	})
}
