package testnet

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"

	"paddock/internal/sys/wire"
)

// Greeting is what port 25 says before it hears anything. It then echoes.
const Greeting = "220 ready\r\n"

func runRemote() error {
	if _, err := io.Copy(io.Discard, os.Stdin); err != nil { // ends once the link exists
		return err
	}
	if err := bringUp(One+"/24", Two+"/24", NameServer+"/24", OneV6+"/64"); err != nil {
		return err
	}
	err := errors.Join(startWeb(), startNames(),
		serveTCP(":7", func(conn net.Conn) { _, _ = io.Copy(conn, conn) }),
		serveTCP(":25", func(conn net.Conn) { _, _ = io.WriteString(conn, Greeting); _, _ = io.Copy(conn, conn) }))
	for _, address := range []string{One, Two, OneV6} {
		err = errors.Join(err, serveUDP(net.JoinHostPort(address, "7"), func(data []byte) []byte { return data }))
	}
	if err != nil {
		return err
	}
	requests, err := wire.Listen(path("remote.sock"))
	if err != nil {
		return err
	}
	if err := os.Chmod(path("remote.sock"), 0o777); err != nil {
		return err
	}
	fmt.Println("ready")
	for {
		conn, err := wire.Accept(requests)
		if err != nil {
			return err
		}
		if err := lendListener(conn); err != nil {
			_ = wire.Send(conn, err.Error())
		}
		conn.Close()
	}
}

func lendListener(conn *wire.Conn) error {
	address, _, err := wire.Receive[string](conn)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	defer listener.Close()
	file, err := listener.(*net.TCPListener).File()
	if err != nil {
		return err
	}
	defer file.Close()
	return wire.Send(conn, "", file)
}

// Serve handles each connection on a goroutine of its own, and then closes it,
// until the listener is closed.
func Serve(listener net.Listener, handle func(net.Conn)) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			handle(conn)
		}()
	}
}

func serveTCP(address string, handle func(net.Conn)) error {
	listener, err := net.Listen("tcp", address)
	if err == nil {
		go Serve(listener, handle)
	}
	return err
}

func serveUDP(address string, answer func([]byte) []byte) error {
	conn, err := net.ListenPacket("udp", address)
	if err != nil {
		return err
	}
	go func() {
		for buffer := make([]byte, 1<<16); ; {
			if size, from, err := conn.ReadFrom(buffer); err == nil {
				_, _ = conn.WriteTo(answer(buffer[:size]), from)
			}
		}
	}()
	return nil
}
