package engine

import (
	"fmt"
	"time"

	"paddock/internal/driver"
	"paddock/internal/sys/environ"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/userns"
	"paddock/internal/sys/wire"
)

const companionRoleName = "paddock-companion"

type companionRequest struct{ Record, Dir wire.Text }

// companionRole runs the companion of a box that has no supervisor, until the
// record of the box's container is deleted.
func companionRole(job driver.CompanionJob) userns.Role {
	return userns.Role{Name: companionRoleName, Main: func(parent *wire.Conn) error {
		r, _, err := wire.Receive[companionRequest](parent)
		if err != nil {
			return err
		}
		defer job.Start(string(r.Dir))()
		for filetree.Exists(string(r.Record)) {
			time.Sleep(250 * time.Millisecond)
		}
		return nil
	}}
}

func startCompanion(spec driver.Spec) error {
	if spec.Companion.Dir == "" {
		return nil
	}
	conn, _, err := userns.StartInBackground(companionRoleName, environ.ForSupervisor())
	if err != nil {
		return fmt.Errorf("start the box's companion process: %w", err)
	}
	defer conn.Close()
	return wire.Send(conn, companionRequest{wire.Text(recordPath(spec.Ref)), wire.Text(spec.Companion.Dir)})
}
