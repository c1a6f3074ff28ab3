package controller

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"github.com/docker/go-units"

	"paddock/internal/dim/forge/embedded"
	"paddock/internal/dim/project"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/state"
)

// A Service is the Git host's address and the host's logins, which are fixed
// at first use because clones remember them.
type Service struct {
	Version state.Version `json:"schemaVersion"`
	Host    string        `json:"host"`
	Port    int           `json:"port"`
	Credentials
}

// Credentials are the two logins of the person on the host. They have the same
// rights, and no workspace is given either.
type Credentials struct {
	AdminUsername  string `json:"adminUsername"`
	AdminPassword  string `json:"adminPassword"`
	WriterUsername string `json:"writerUsername"`
	WriterPassword string `json:"writerPassword"`
}

// Address is where the Git host listens.
func (s Service) Address() string { return net.JoinHostPort(s.Host, strconv.Itoa(s.Port)) }

// Login is what the host's Git uses.
func (s Service) Login() project.Login {
	return project.Login{Origin: "http://" + s.Address(), Username: s.WriterUsername, Token: s.WriterPassword}
}

func newService() (Service, error) {
	setting := func(name, otherwise string) string { return cmp.Or(os.Getenv(name), otherwise) }
	port, err := strconv.ParseUint(setting("DIM_GITEA_PORT", "3300"), 10, 16)
	if err != nil {
		return Service{}, refusal.New("DIM_GITEA_PORT must be a port number, not %q", os.Getenv("DIM_GITEA_PORT"))
	}
	return Service{Host: setting("DIM_GITEA_HOST", "127.0.0.1"), Port: int(port), Credentials: Credentials{
		setting("DIM_GITEA_ADMIN_USERNAME", "dim-admin"), setting("DIM_GITEA_ADMIN_PASSWORD", project.NewSecret()),
		setting("DIM_GIT_USERNAME", "dim-workspace"), setting("DIM_GIT_TOKEN", project.NewSecret()),
	}}, nil
}

// listenForGit opens the Git host's port, and only then fixes its settings.
func listenForGit(root string) (Service, net.Listener, error) {
	path := filepath.Join(root, "services", "gitea.json")
	service, err := state.ReadJSON[Service](path)
	first, remedy := errors.Is(err, fs.ErrNotExist), "free the port, or change it in "+path
	if first {
		service, err = newService()
		remedy = "set DIM_GITEA_PORT to a free port"
	}
	if err != nil {
		return service, nil, err
	}
	if service.Host != "localhost" && !net.ParseIP(service.Host).IsLoopback() {
		return service, nil, refusal.New("DIM_GITEA_HOST is %q, but the Git host listens only on loopback", service.Host)
	}
	listener, err := net.Listen("tcp", service.Address())
	if err != nil {
		return service, nil, fmt.Errorf("start the Git host: %w; %s", err, remedy)
	}
	if first {
		service.Port = listener.Addr().(*net.TCPAddr).Port
		err = state.WriteJSON(path, service)
	}
	return service, listener, err
}

func maxPush() (int64, error) {
	setting := os.Getenv("DIM_MAX_PUSH_SIZE")
	if setting == "" {
		return embedded.DefaultMaxPush, nil
	}
	size, err := units.RAMInBytes(setting)
	if err != nil || size <= 0 {
		return 0, refusal.New("DIM_MAX_PUSH_SIZE must be a size such as 4g, not %q", setting)
	}
	return size, nil
}
