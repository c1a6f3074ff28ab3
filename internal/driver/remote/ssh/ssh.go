// Package ssh reaches a server through the user's own ssh program, so that
// their keys, aliases and jump hosts apply. The box there is a native one.
package ssh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"paddock/internal/driver"
	"paddock/internal/driver/native"
	"paddock/internal/driver/remote"
	"paddock/internal/net/policy"
)

// AgentDir is the agent's folder, below the home directory on a server.
const AgentDir = ".dabs/remote"

// A Site is a destination for ssh.
type Site struct{ Host string }

// Images implements remote.Site. Layers are made here, and sent with the box.
func (Site) Images() driver.Images { return native.Driver{} }

// Check implements remote.Site. The server's driver judges the rest.
func (Site) Check(driver.Needs) error {
	if _, err := exec.LookPath("ssh"); err != nil {
		return errors.New("ssh is not on PATH: install an OpenSSH client")
	}
	return nil
}

// Try implements remote.Site, by booting an empty box.
func (Site) Try(ctx context.Context, d *remote.Driver) error {
	dir, err := os.MkdirTemp("", "dabs-trial-")
	if err != nil {
		return err
	}
	ref := driver.Ref{Instance: filepath.Base(dir), Dir: dir}
	defer d.Abandon(ref) //nolint:errcheck // the boot's failure says more
	box, err := d.Boot(ctx, driver.Spec{Ref: ref, Image: driver.Image{Host: true}, Workdir: "/", Network: policy.New(policy.Open)})
	if err == nil {
		box.Close()
	}
	return err
}

// Provide implements remote.Site.
func (Site) Provide(context.Context, driver.Spec, []remote.Volume) error { return nil }

// Confine implements remote.Site.
func (Site) Confine(context.Context, *remote.Driver, driver.Spec) error { return nil }

// Release implements remote.Site.
func (Site) Release(driver.Ref) error { return nil }

// Explain implements remote.Site.
func (s Site) Explain(_ driver.Ref, failure error) error {
	if errors.Is(failure, remote.ErrSilent) {
		// The kept login may be what is dead. Those who still use it keep it.
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = exec.CommandContext(ctx, "ssh", s.arguments("-O", "stop")...).Run()
	}
	if said := failure.Error(); strings.Contains(said, "Permission denied (") || strings.Contains(said, "Host key verification") {
		return fmt.Errorf("%w\nssh %s must log in without a question: try it once by hand", failure, s.Host)
	}
	return failure
}

// Route implements remote.Site.
func (s Site) Route(driver.Ref) remote.Route {
	return remote.Route{
		Shell: s.shell, Folder: `"$HOME/` + AgentDir + "/" + remote.ProgramsName + `"`, Mode: remote.ServerMode, Patience: 10 * time.Second,
	}
}

func (s Site) shell(script string) (*exec.Cmd, error) {
	return exec.Command("ssh", append(s.arguments("-T"), "sh -c '"+script+"'")...), nil
}

// arguments adds our options and the host to the given ones.
func (s Site) arguments(args ...string) []string {
	for _, option := range append([]string{
		"BatchMode=yes", "ConnectTimeout=6", "ServerAliveInterval=15", "ServerAliveCountMax=4",
		"ForwardAgent=no", "ForwardX11=no", "ClearAllForwardings=yes", "RemoteCommand=none",
	}, sharing()...) {
		args = append(args, "-o", option)
	}
	return append(args, "--", s.Host)
}

// sharing keeps one login for later commands, if there is a folder for its
// socket that is ours alone and whose path is short enough.
func sharing() []string {
	const longestFolder = 45
	dir := filepath.Join(cmp.Or(os.Getenv("XDG_RUNTIME_DIR"), "/tmp"), "dabs-ssh-"+strconv.Itoa(os.Geteuid()))
	_ = os.Mkdir(dir, 0o700)
	info, err := os.Lstat(dir)
	if err != nil || info.Mode() != os.ModeDir|0o700 || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() ||
		len(dir) > longestFolder || strings.ContainsAny(dir, ` %"'$`) {
		return nil
	}
	return []string{"ControlMaster=auto", "ControlPersist=5m", "ControlPath=" + dir + "/%C"}
}
