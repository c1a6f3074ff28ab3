package engine

import (
	"fmt"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"paddock/internal/driver"
	"paddock/internal/driver/mux"
	"paddock/internal/guest"
	"paddock/internal/net/gateway"
	"paddock/internal/sys/wire"
)

// runRelay listens on each of its arguments: a TCP address, or the path of a socket.
func runRelay(none *wire.Conn) error {
	none.Close()
	go reap()
	var listeners []net.Listener
	for _, address := range os.Args[1:] {
		listener, err := listenInBox(address)
		if err != nil {
			return err
		}
		listeners = append(listeners, listener)
	}
	if _, err := os.Stdout.WriteString(endOfAnswer); err != nil {
		return err
	}
	session, err := mux.Server(os.Stdin, os.Stdout, relayWindow)
	if err != nil {
		return err
	}
	for i, listener := range listeners {
		go gateway.ServeForward(listener, func() (net.Conn, error) { return openStream(session, number(uint16(i))) })
	}
	serveStreams(session, func(host net.Conn, port uint16) {
		if port == shutDown {
			guest.EndOthers(driver.ShutdownGrace)
			os.Exit(0)
		}
		if box, err := net.Dial("tcp", fmt.Sprint("localhost:", port)); err == nil {
			_, _ = host.Write([]byte{0})
			gateway.Join(host, box)
		}
	})
	return nil
}

// reap collects the box's orphans, and lets no signal end its first process.
func reap() {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals)
	for {
		if pid, _ := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); pid <= 0 {
			<-signals
		}
	}
}

func listenInBox(address string) (net.Listener, error) {
	if !filepath.IsAbs(address) {
		return net.Listen("tcp", address)
	}
	_ = os.MkdirAll(filepath.Dir(address), 0o755)
	if info, err := os.Lstat(address); err == nil && info.Mode().Type() == os.ModeSocket {
		_ = os.Remove(address)
	}
	listener, err := net.Listen("unix", address)
	if err != nil {
		return nil, err
	}
	return listener, os.Chmod(address, 0o666)
}
