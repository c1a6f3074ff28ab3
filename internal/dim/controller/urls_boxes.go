package controller

import (
	"context"
	"fmt"

	"paddock/internal/box"
	"paddock/internal/dim/project"
	"paddock/internal/dim/workspace"
	"paddock/internal/driver"
	"paddock/internal/sys/capped"
	"paddock/internal/sys/refusal"
)

// maxInspection is enough for the descriptions of a few thousand containers.
const maxInspection = 32 << 20

// workspaceBoxes is the ingress.Workspaces of a state root. It remembers nothing, as
// workspaces start and stop without the controller.
type workspaceBoxes string

func (root workspaceBoxes) live(name string) (box.Live, error) {
	m, err := workspace.Open(string(root), box.Config{})
	if err != nil {
		return box.Live{}, err
	}
	w, err := m.Get(name)
	if project.IsMissing(err) {
		return box.Live{}, driver.ErrGone
	} else if err != nil {
		return box.Live{}, err
	}
	return m.Live(w)
}

func (root workspaceBoxes) Open(name string) (driver.Serving, error) {
	running, err := root.live(name)
	if err != nil {
		return nil, err
	}
	connected, _ := running.Network()
	serving, ok := connected.(driver.Serving)
	if !ok {
		return nil, refusal.New("its back end has no way in for URLs")
	}
	return serving, nil
}

func (root workspaceBoxes) Output(ctx context.Context, name string, argv ...string) ([]byte, error) {
	running, err := root.live(name)
	if err != nil {
		return nil, err
	}
	output := &capped.Head{Limit: maxInspection}
	status, err := running.Run(ctx, driver.Command{Argv: argv, Workdir: "/"}, driver.Streams{Out: output})
	if err == nil && status != 0 {
		err = fmt.Errorf("exit status %d", status)
	}
	return output.Data, err
}
