// Package network is a box's only way out. Capture, inside the box's network
// namespace, hands its traffic to sockets; Serve, outside, carries it under a
// Policy.
package network

// Mode is how much of the outside a box may reach.
type Mode string

// The modes. The zero Mode reaches nothing.
const (
	None Mode = "none"
	Open Mode = "open"
)

// A Policy says where a box may connect.
type Policy struct {
	Mode Mode `json:"mode"`
}
