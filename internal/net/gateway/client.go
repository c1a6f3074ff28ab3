package gateway

import (
	"context"
	"net"
	"net/url"
)

// DialContext connects this process to HOST:PORT over TCP, if the box could
// connect there. It is for what Paddock downloads on a box's behalf.
func (g *Gateway) DialContext(ctx context.Context, _, address string) (net.Conn, error) {
	destination, err := requestedDestination(&url.URL{Host: address}, true)
	if err != nil {
		return nil, err
	}
	return g.dial(ctx, "tcp", destination)
}
