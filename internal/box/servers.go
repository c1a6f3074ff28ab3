package box

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"paddock/internal/box/node"
	"paddock/internal/box/recipe"
	"paddock/internal/driver"
	"paddock/internal/driver/engine"
	"paddock/internal/driver/native"
	"paddock/internal/driver/remote"
	"paddock/internal/driver/remote/kube"
	"paddock/internal/driver/remote/servers"
	"paddock/internal/driver/remote/ssh"
	"paddock/internal/image/build"
	"paddock/internal/image/origin"
	"paddock/internal/net/policy"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/state"
)

// Servers is the user's list of servers.
func (e *Engine) Servers() servers.List { return servers.List{Dir: e.Dir} }

// A serverDriver leaves with each box the server as it was, so that changing or
// removing the list's entry never loses a box.
type serverDriver struct {
	*remote.Driver
	server servers.Server
}

type serverRecord struct {
	Version int `json:"version"`
	servers.Server
}

func serverPath(ref driver.Ref) string { return filepath.Join(ref.Dir, "server.json") }

func (d serverDriver) Boot(ctx context.Context, spec driver.Spec) (driver.Booted, error) {
	if err := errors.Join(os.MkdirAll(spec.Dir, state.DirMode), state.WriteJSON(serverPath(spec.Ref), serverRecord{1, d.server})); err != nil {
		return nil, err
	}
	return d.Driver.Boot(ctx, spec)
}

// driverAt returns a server's one driver, whose boxes share its connections.
func (e *Engine) driverAt(server servers.Server) serverDriver {
	var site remote.Site = ssh.Site{Host: server.Host}
	if server.Via == servers.Kubernetes {
		site = &kube.Site{Server: server, Note: e.Note}
	}
	d, _ := e.remotes.LoadOrStore(server, serverDriver{&remote.Driver{Site: site, Server: server.Name, Note: e.Note}, server})
	return d.(serverDriver)
}

// isServer tells a target from those of this machine.
func isServer(target string) bool { return target != "" && !servers.IsBuiltIn(target) }

// IsRemote reports whether a node is a box on a server.
func IsRemote(n node.Node) bool { return isServer(n.Target) }

// occupiesServer reports whether a server may still hold a box's files, or its Pod.
func occupiesServer(n node.Node) bool { return IsRemote(n) && isThere(serverPath(refOf(n))) }

// serverFor returns the driver for new boxes on a listed server.
func (e *Engine) serverFor(name string) (d serverDriver, err error) {
	server, listed, err := e.Servers().Find(name)
	if err == nil && !listed {
		err = fmt.Errorf("unknown target %q (known: %s): add a server with dabs servers add", name, strings.Join(e.Servers().Targets(), ", "))
	} else if err == nil && server.Via == servers.Kubernetes {
		server, err = kube.Pin(server)
	}
	if err != nil {
		return d, err
	}
	return e.driverAt(server), nil
}

// serverOf returns the driver of a box that was booted on a server.
func (e *Engine) serverOf(n node.Node) (serverDriver, error) {
	record, err := state.ReadJSON[serverRecord](serverPath(refOf(n)))
	if errors.Is(err, fs.ErrNotExist) {
		// Whatever the list says by now, no server has anything of it.
		return e.driverAt(servers.Server{Name: n.Target}), nil
	}
	return e.driverAt(record.Server), err
}

// driverOf returns the driver of an existing box.
func (e *Engine) driverOf(n node.Node) (driver.Driver, error) {
	if IsRemote(n) {
		return e.serverOf(n)
	}
	return e.driverFor(n.Target)
}

// checkServer refuses what a plan's server cannot do, before anything is made.
func (e *Engine) checkServer(p *Plan) error {
	d, isRemote := p.driver.(serverDriver)
	if !isRemote || !p.HasBox() {
		return nil
	}
	for _, s := range p.sources {
		if !s.isPlace() && !s.bound {
			return p.fault(s.Position, fmt.Errorf("a live %s cannot reach the server %s: use worktree: or copy:, whose work comes back", s.kind, p.target))
		}
	}
	rules, err := p.Egress.Rules()
	spec := driver.Spec{
		User: p.User, Limits: p.Resources, Publish: p.Publish, Sockets: make([]driver.Socket, len(p.sockets)),
		Network: policy.Policy{Mode: rules.Mode, HostPorts: p.HostPorts, Secrets: make([]policy.Secret, len(p.secrets))},
	}
	staged, source, _ := e.chooseImage(p)
	switch spec.Image.Name = e.pulledByCluster(p); {
	case spec.Image.Name != "":
	case staged != nil || source.pullsOrBuilds() || p.isOnCluster():
		spec.Image.Layers = []string{""}
	default:
		spec.Image.Host = true
	}
	if err = errors.Join(err, d.Check(spec)); err != nil {
		return p.fault(p.Position, err)
	}
	return nil
}

func (p *Plan) isOnCluster() bool {
	d, _ := p.driver.(serverDriver)
	return d.server.Via == servers.Kubernetes
}

// bundledShell asks for the image that shell is in a Pod, which cannot show a host's system.
func (e *Engine) bundledShell() (*build.Request, error) {
	dir := filepath.Join(e.Dir, "bundled", recipe.ShellImage)
	request := &build.Request{Name: recipe.ShellImage, Dockerfile: filepath.Join(dir, "Dockerfile"), Context: dir}
	return request, state.WriteFile(request.Dockerfile, []byte(engine.ShellDockerfile()))
}

// pulledByCluster gives the reference of a plan's image, if it need not pass through here.
func (e *Engine) pulledByCluster(p *Plan) string {
	if !p.isOnCluster() {
		return ""
	}
	_, source, _ := e.chooseImage(p)
	if source.reference == nil || source.reference.Kind != origin.Registry || source.container != nil {
		return ""
	}
	return source.reference.Name
}

// ServeAgent is the far end of a connection from another machine's dabs.
func ServeAgent(mode string, in io.Reader, out io.WriteCloser) (err error) {
	agent := &remote.Agent{Dir: kube.AgentDir}
	if mode == remote.PodMode {
		agent.Driver, err = kube.Inside()
	} else if agent.Dir, err = os.UserHomeDir(); err == nil {
		agent.Driver, agent.Keeps, agent.CheckLimits = native.Driver{}, true, cgroup.Check
		agent.Dir, err = state.RealPath(filepath.Join(agent.Dir, ssh.AgentDir))
	}
	if err != nil {
		return err
	}
	return agent.Serve(in, out)
}

// CarryPort forwards a port of a box on a server until the box stops.
func (e *Engine) CarryPort(ref driver.Ref, port string) error {
	record, err := state.ReadJSON[serverRecord](serverPath(ref))
	if err != nil {
		return err
	}
	return e.driverAt(record.Server).CarryPort(ref, port)
}

// A ServerCheck is a listed server, and what keeps boxes from running there.
type ServerCheck struct {
	servers.Server
	Fault error
}

// CheckServers tries every listed server, side by side. An entry that is
// invalid gives a check with no Server.
func (e *Engine) CheckServers(ctx context.Context) ([]ServerCheck, error) {
	all, invalid, err := e.Servers().All()
	checks := make([]ServerCheck, len(all))
	var group sync.WaitGroup
	for i, server := range all {
		group.Go(func() {
			d, err := e.serverFor(server.Name)
			if err == nil {
				err = d.Site.Try(ctx, d.Driver)
			}
			checks[i] = ServerCheck{server, err}
		})
	}
	group.Wait()
	for _, fault := range invalid {
		checks = append(checks, ServerCheck{Fault: fault})
	}
	return checks, err
}
