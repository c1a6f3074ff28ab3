package guest

// A NestedEngine is a container engine that runs inside a box, from the box's
// own image. It starts when a client first connects to EngineSocket.
type NestedEngine string

// The engines, named after their clients.
const (
	Docker NestedEngine = "docker"
	Podman NestedEngine = "podman"
)

// NoEngine lets a box make namespaces, as sandboxes do, and starts nothing.
const NoEngine NestedEngine = "none"

// IsEngine is false for NoEngine, and for a box that is not nested.
func (e NestedEngine) IsEngine() bool { return e != "" && e != NoEngine }

// EngineSocket is where a nested engine serves Docker's API.
const EngineSocket = "/run/docker.sock"

// Program is what an image must have to run the engine.
func (e NestedEngine) Program() string {
	if e == Docker {
		return "dockerd"
	}
	return string(e)
}
