package gitea

import (
	"net"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// serveOnBusyPort starts a server whose port stays taken for the given time. The
// clock is fake and moves only while serve waits, so serve always finds it taken.
func serveOnBusyPort(t *testing.T, busy time.Duration) (err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	server := Server{Program: "false", Port: listener.Addr().(*net.TCPAddr).Port, Dir: filepath.Join(t.TempDir(), "gitea")}
	synctest.Test(t, func(t *testing.T) {
		defer time.AfterFunc(busy, func() { _ = listener.Close() }).Stop()
		err = server.serve(t.Context(), func() { t.Error("another program was taken for Gitea") })
	})
	return err
}

func TestServerWaitsForTheGiteaOfAKilledController(t *testing.T) {
	// The program ends at once, which shows that it was started.
	if err := serveOnBusyPort(t, time.Second); !strings.Contains(err.Error(), "false has stopped") {
		t.Fatal(err)
	}
}

func TestServerRefusesAPortThatStaysTaken(t *testing.T) {
	if err := serveOnBusyPort(t, time.Hour); !strings.Contains(err.Error(), "free the port") {
		t.Fatal(err)
	}
}
