//go:build linux

package native

import (
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"paddock/internal/driver"
	"paddock/internal/guest/rootfs"
	"paddock/internal/net/gateway"
	"paddock/internal/sys/program"
	"paddock/internal/sys/wire"
)

const controlName = "supervisor.sock"

// Report spares a run's end the round trip, when this process is the supervisor.
func (b *bootedBox) Report() (gateway.Report, error) {
	if b.supervision != nil {
		return b.supervision.gateway.Report(), nil
	}
	return b.client.Report()
}

func (c client) DialServer(container netip.Addr, port uint16) (net.Conn, error) {
	if container.IsValid() {
		return gateway.DialBridged(netip.AddrPortFrom(container, port), c.Socket)
	}
	if err := c.CheckOwn(port); err != nil {
		return nil, err
	}
	return c.Dial(port)
}

// addPublishing lets the box publish services. This binary serves as its forward
// command, and the socket for that is the last of the configuration's sockets.
func (p *bootConfig) addPublishing(image driver.Image) error {
	if err := program.CheckStatic("`publish` in an image other than shell"); err != nil && !image.Host {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	p.Binds = append(p.Binds, rootfs.Bind{Source: wire.Text(self), Target: gateway.ForwardPath, ReadOnly: true})
	p.Sockets = append(p.Sockets, gateway.PublishSocket)
	for i, variable := range p.Env {
		if strings.HasPrefix(string(variable), "PATH=") {
			p.Env[i] += wire.Text(":" + filepath.Dir(gateway.ForwardPath))
		}
	}
	return nil
}
