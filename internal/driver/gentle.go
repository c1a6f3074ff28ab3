package driver

import (
	"time"

	"paddock/internal/guest"
)

// ShutdownGrace is how long a box's processes may take over SIGTERM at a shutdown.
const ShutdownGrace = guest.ShutdownGrace

// Gentle is a Box that can ask its processes to end, without starting one.
type Gentle interface {
	// WindDown sends SIGTERM to every process, and kills those that outlast the
	// grace. The box is then good only for Stop.
	WindDown(grace time.Duration) error
}
