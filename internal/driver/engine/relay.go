package engine

import (
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"strings"

	"paddock/internal/driver"
	"paddock/internal/net/gateway"
	"paddock/internal/net/policy"
	"paddock/internal/sys/wire"
)

// A box on a foreign kernel has no network but its loopback. This binary runs in
// it as a relay, and takes over as its first process: it listens there, and
// carries each connection over the container's own streams to a supervisor
// outside, which trusts nothing that it says. The box ends with those streams.
//
// Each connection starts with a number. From the box, it is the index of the
// listener that accepted it. Into the box, it is shutDown or the port to dial, and
// the relay answers a dial that worked with one byte.
const (
	relayProgram   = ourDir + "/relay"
	supervisorRole = "paddock-relay-supervisor"
	proxyPort      = 61080
	relayWindow    = 256 << 10
	mostStreams    = 1024
	shutDown       = 0
	// The sockets in a box's folder.
	controlSocket = "supervisor.sock"
	dialSocket    = "dial.sock"
	publishSocket = "door.sock"
)

func number(n uint16) []byte { return binary.BigEndian.AppendUint16(nil, n) }

// proxyEnv points programs at the relay.
func proxyEnv(p policy.Policy) (env []string) {
	if p.Mode == policy.None || p.Mode == "" {
		return nil
	}
	proxy := fmt.Sprint("http://127.0.0.1:", proxyPort)
	for _, variable := range []string{"http_proxy=" + proxy, "https_proxy=" + proxy, "no_proxy=localhost,127.0.0.1,::1"} {
		name, value, _ := strings.Cut(variable, "=")
		env = append(env, variable, strings.ToUpper(name)+"="+value)
	}
	return append(env, "NODE_USE_ENV_PROXY=1")
}

// A relay reaches the supervisor of a running box. It is a driver.Connected.
type relay struct {
	gateway.Client
	dir string
}

func relayOf(ref driver.Ref) relay {
	return relay{gateway.Client(filepath.Join(ref.Dir, controlSocket)), ref.Dir}
}

func (r relay) Dial(port uint16) (net.Conn, error) {
	if port == shutDown {
		return nil, fmt.Errorf("connect to port %d: nothing listens there", port)
	}
	conn, err := wire.DialStream(filepath.Join(r.dir, dialSocket))
	if err != nil {
		return nil, gateway.ErrNoSupervisor
	}
	_, _ = conn.Write(number(port))
	if _, err := conn.Read(make([]byte, 1)); err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("connect to port %d: nothing listens there", port)
	}
	return conn, nil
}

func (r relay) DialServer(container netip.Addr, port uint16) (net.Conn, error) {
	if container.IsValid() || port == proxyPort {
		return nil, fmt.Errorf("that address %w", gateway.ErrOutside)
	}
	if err := r.CheckOwn(port); err != nil {
		return nil, err
	}
	return r.Dial(port)
}

type relayedBox struct {
	shellBox
	relay
}

type relayedMachine struct {
	*shellMachine
	relay
}
