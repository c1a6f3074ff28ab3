package targets

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"paddock/internal/driver"
	"paddock/internal/driver/native"
	"paddock/internal/driver/remote"
	"paddock/internal/driver/remote/kube"
	"paddock/internal/driver/remote/ssh"
	"paddock/internal/sys/state"
)

// A Remote is the target of a Server. It records with each box the server as it was at the boot, so that
// changing or removing the list's entry never loses a box.
type Remote struct {
	*remote.Driver
	server Server
}

type serverRecord struct {
	Version state.Version `json:"version"`
	Server
}

func serverPath(ref driver.Ref) string { return filepath.Join(ref.Dir, "server.json") }

func (t Remote) Boot(ctx context.Context, spec driver.Spec) (driver.Booted, error) {
	if err := state.WriteJSON(serverPath(spec.Ref), serverRecord{Server: t.server}); err != nil {
		return nil, err
	}
	return t.Driver.Boot(ctx, spec)
}

func (t Remote) Diagnose(ctx context.Context) (string, error) {
	return fmt.Sprintf("%s answers over %s", t.server.Destination(), t.server.Via), t.Try(ctx, t.Driver)
}

func (r *Registry) newRemote(server Server) Remote {
	return Remote{&remote.Driver{Transport: server.transport(r.note), Server: server.Name, Note: r.note}, server}
}

func (r *Registry) remote(server Server) Remote {
	target, _ := r.remotes.LoadOrStore(server, r.newRemote(server))
	return target.(Remote)
}

func (r *Registry) remoteOf(name string, ref driver.Ref) Remote {
	record, err := state.ReadJSON[serverRecord](serverPath(ref))
	if err == nil {
		return r.remote(record.Server)
	}
	target := r.newRemote(Server{Name: name})
	// Without the record, no server has anything of the box, and none is asked.
	if !errors.Is(err, fs.ErrNotExist) {
		target.Unusable = err
	}
	return target
}

// ErrAgentUsage means that RunAgent's arguments are not any that a driver gives.
var ErrAgentUsage = errors.New("agent is for dabs's own use")

// RunAgent is "dabs agent", which the remote drivers start: on a server, in a
// Pod, or here to forward a port to either.
func RunAgent(args []string, in io.Reader, out io.WriteCloser) error {
	switch {
	case len(args) == 1 && args[0] == remote.ServerMode:
		return serveOnServer(in, out)
	case len(args) == 1 && args[0] == remote.PodMode:
		inside, err := kube.AgentDriver()
		if err != nil {
			return err
		}
		return (&remote.Agent{Dir: kube.AgentDir, Driver: inside}).Serve(in, out)
	case len(args) == 4 && args[0] == remote.PortMode:
		ref := driver.Ref{Instance: args[1], Dir: args[2]}
		record, err := state.ReadJSON[serverRecord](serverPath(ref))
		if err != nil {
			return err
		}
		return New("", func(string) {}).remote(record.Server).CarryPort(ref, args[3])
	}
	return ErrAgentUsage
}

func serveOnServer(in io.Reader, out io.WriteCloser) error {
	home, err := os.UserHomeDir()
	if err != nil {
		return err
	}
	dir, err := state.RealPath(filepath.Join(home, ssh.AgentDir))
	if err != nil {
		return err
	}
	agent := &remote.Agent{Dir: dir, Driver: native.Driver{}, Keeps: true}
	return agent.Serve(in, out)
}
