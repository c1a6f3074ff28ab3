package wire

import "net"

// ListenStream is Listen for a server that speaks its own protocol.
func ListenStream(path string) (net.Listener, error) {
	file, err := Listen(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return net.FileListener(file)
}

// DialStream is Dial for a client that speaks its own protocol.
func DialStream(path string) (net.Conn, error) {
	conn, err := Dial(path)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return net.FileConn(conn.file)
}
