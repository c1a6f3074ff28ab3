//go:build linux

package guest

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"paddock/internal/guest/mediator"
	"paddock/internal/guest/process"
	"paddock/internal/guest/rootfs"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/wire"
)

const (
	engineLog = engineStorage + "/engine.log"
	// These hold process IDs and sockets, which must not outlive a start.
	engineRuntime = "/run/paddock-engine"
	engineScratch = engineRuntime + " /run/containerd /run/docker /run/libpod /run/crun /run/runc /run/netns /run/containers"
	// Each holds a few small files for each container, and a copy of the runtime at most.
	engineScratchSize = 128 << 20
	// Where Docker's packages put docker-init.
	dockerInitPath = "/usr/local/libexec/docker:/usr/libexec/docker:/usr/local/bin:/usr/bin"
)

// Limits are the box's, so neither engine is to manage cgroups. Both take the
// listener as systemd would pass it.
const (
	dockerScript = `exec dockerd --rootless --host fd:// --data-root ` + engineStorage + `/docker ` +
		`--exec-root /run/docker --pidfile ` + engineRuntime + `/pid $DABS_ENGINE_FLAGS`
	podmanScript = `exec podman --root ` + engineStorage + `/podman --storage-driver overlay $DABS_ENGINE_FLAGS system service --time 0`
	// Podman's clients read this too, and send some of it along.
	podmanSettings = `[containers]
cgroups = "disabled"
default_ulimits = []
log_driver = "k8s-file"
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
`
)

// runActivator starts the engine when a client first connects, and again after it has ended.
func runActivator(init *wire.Conn) error {
	_ = wire.Send(init, reply{}) // tells init that our program is loaded
	config, files, err := wire.Receive[activatorConfig](init)
	if err != nil {
		return err
	}
	// The engine may trace us, so we are to be no freer than it is.
	err = mediator.LoadEngineFilter()
	if err == nil {
		err = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
	}
	if err != nil {
		return wire.Send(init, reply{Failure: process.FailureOf(err)})
	}
	_ = wire.Send(init, reply{})
	init.Close()
	listener := files[0]
	for {
		readableWithin(int(listener.Fd()), forever)
		ended := make(chan error)
		go func() {
			runtime.LockOSThread() // for good: the thread takes the engine's mounts along
			ended <- config.runEngine(listener)
		}()
		refuseClients(listener, fmt.Sprintf("the box's %s ended (%v); see %s: %s", config.Engine, <-ended, engineLog, lastLogLine()))
	}
}

func (o activatorConfig) runEngine(listener *os.File) error {
	// A new cgroup namespace hides what lies above the box's limits.
	if err := unix.Unshare(unix.CLONE_NEWNS | unix.CLONE_NEWCGROUP | unix.CLONE_NEWUTS); err != nil {
		return fmt.Errorf("make its namespaces: %w", err)
	}
	for dir := range strings.FieldsSeq(engineScratch) {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		if err := rootfs.Mount("tmpfs", dir, unix.MS_NOSUID|unix.MS_NODEV, "mode=0755,uid=0,gid=0"+rootfs.SizeOptions(engineScratchSize)); err != nil {
			return err
		}
	}
	if o.Engine == Docker {
		loosenDockerInit()
	}
	// Runtimes look for cgroups even when they are to leave them alone.
	if !cgroup.IsUnified() {
		if err := rootfs.Mount("cgroup2", "/sys/fs/cgroup", unix.MS_RDONLY, ""); err != nil {
			return err
		}
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SHARED, ""); err != nil {
		return err
	}
	// With this on, a container's packets lose their way to the supervisor.
	_ = os.WriteFile("/proc/sys/net/bridge/bridge-nf-call-iptables", []byte("0"), 0)
	log, err := os.Create(engineLog)
	if err != nil {
		return err
	}
	defer log.Close()
	script := dockerScript
	if o.Engine == Podman {
		script = podmanScript
	}
	// Like the box's commands, the engine and its containers go first when memory runs out.
	const expendable = "echo 1000 >/proc/self/oom_score_adj; "
	engine := exec.Command("/bin/sh", "-c", expendable+`export PATH="$PATH:`+StandardPath+`" LISTEN_FDS=1 LISTEN_PID=$$; `+script)
	engine.Env = append(wire.Strings(o.Env), "HOME=/root", "XDG_RUNTIME_DIR="+engineRuntime)
	engine.Stdout, engine.Stderr, engine.ExtraFiles = log, log, []*os.File{listener}
	engine.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{}}
	return engine.Run()
}

// loosenDockerInit makes `docker run --init` work. runc remounts that program
// without nodev, which the kernel refuses on the box's locked mounts, so it is
// covered with a copy on a mount of the engine's own.
func loosenDockerInit() {
	const copies = engineRuntime + "/init"
	if os.Mkdir(copies, 0o755) != nil || rootfs.Mount("tmpfs", copies, 0, "mode=0755"+rootfs.SizeOptions(engineScratchSize)) != nil {
		return
	}
	for i, dir := range filepath.SplitList(dockerInitPath) {
		original, loose := dir+"/docker-init", fmt.Sprint(copies, "/", i)
		if program, err := os.ReadFile(original); err == nil && os.WriteFile(loose, program, 0o755) == nil {
			_ = unix.Mount(loose, original, "", unix.MS_BIND, "")
		}
	}
}

func lastLogLine() string {
	const mostBytes = 600
	log, _ := os.ReadFile(engineLog)
	tail := strings.TrimSpace(string(log[max(0, len(log)-mostBytes):]))
	return tail[strings.LastIndexByte(tail, '\n')+1:]
}

// refuseClients tells the clients of the next moment why there is no engine. A
// client asks several times, and each would otherwise wait for another failure.
func refuseClients(socket *os.File, reason string) {
	listener, err := net.FileListener(socket)
	if err != nil {
		return
	}
	defer listener.Close()
	deadline := time.Now().Add(time.Second)
	_ = listener.(*net.UnixListener).SetDeadline(deadline)
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		_ = client.SetDeadline(deadline)
		_, _ = client.Read(make([]byte, 4096))
		_, _ = io.WriteString(client, "HTTP/1.1 503 Service Unavailable\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\n"+reason)
		_ = client.Close()
	}
}
