package wire

import (
	"net"
	"os"
)

// ListenStream is Listen for a server that speaks its own protocol.
func ListenStream(path string) (net.Listener, error) {
	file, err := Listen(path)
	if err != nil {
		return nil, err
	}
	return AsListener(file)
}

// DialStream is Dial for a client that speaks its own protocol.
func DialStream(path string) (net.Conn, error) {
	conn, err := Dial(path)
	if err != nil {
		return nil, err
	}
	return AsStream(conn.file)
}

// AsListener takes over the file of a listening socket.
func AsListener(socket *os.File) (net.Listener, error) {
	defer socket.Close()
	return net.FileListener(socket)
}

// AsStream takes over the file of a connected socket.
func AsStream(socket *os.File) (net.Conn, error) {
	defer socket.Close()
	return net.FileConn(socket)
}
