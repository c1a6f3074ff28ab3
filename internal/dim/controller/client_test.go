package controller

import (
	"errors"
	"net"
	"net/http"
	"path/filepath"
	"testing"
)

func TestAControllerThatDiesBeforeReadingCountsAsDown(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "socket")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			// One byte shows that the request has come. The rest stays unread.
			_, _ = conn.Read(make([]byte, 1))
			_ = conn.Close()
		}
	}()
	_, err = exchange[None, None](t.Context(), endpoint{socket: socket, header: http.Header{}}, http.MethodPost, "/", None{})
	if !errors.Is(err, errDown) {
		t.Fatalf("got %v, want %v", err, errDown)
	}
}
