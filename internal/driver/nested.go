package driver

import (
	"paddock/internal/guest"
)

// A NestedEngine is a container engine that runs inside a box.
type NestedEngine = guest.NestedEngine

// The values of a NestedEngine, and where its clients find it.
const (
	Docker       = guest.Docker
	Podman       = guest.Podman
	NoEngine     = guest.NoEngine
	EngineSocket = guest.EngineSocket
)
