package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"paddock/internal/driver"
	"paddock/internal/driver/mux"
	"paddock/internal/driver/remote/mirror"
	"paddock/internal/guest/process"
	"paddock/internal/net/gateway"
	"paddock/internal/sys/filetree"
)

// The arguments of "dabs agent".
const (
	ServerMode = "server" // on a server, for any number of boxes
	PodMode    = "pod"    // inside the one box that it serves
	PortMode   = "port"   // here, for Driver.CarryPort
)

// An Agent is the far end of a connection.
type Agent struct {
	// Dir holds the boxes, and the layers and files that were sent for them.
	Dir    string
	Driver driver.Driver
	// Keeps says that what was sent is worth keeping for later boxes.
	Keeps bool

	attached sync.Map // each driver.Booted that ends with the connection, by its instance
	runs     sync.Map // the foreground commands, by the numbers that the client gave them
	clients  sync.Map // the context.CancelFunc of each attach, likewise
}

// Serve answers one client until it goes.
func (a *Agent) Serve(in io.Reader, out io.WriteCloser) error {
	// Dying of a write to a lost client would leave its commands running.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE, syscall.SIGHUP)
	if _, err := io.WriteString(out, "\n"+greeting+protocolVersion+"\n"); err != nil {
		return err
	}
	streams, err := mux.Server(in, out, window)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		for range time.Tick(time.Second) {
			go streams.Ping() //nolint:errcheck // only a sign of life
		}
	}()
	var working sync.WaitGroup
	for {
		accepted, err := streams.AcceptStream()
		if err != nil {
			break
		}
		working.Go(func() { a.serve(ctx, &stream{Stream: accepted}) })
	}
	cancel()
	working.Wait()
	for _, box := range a.attached.Range {
		box.(driver.Booted).Close()
	}
	return nil
}

func (a *Agent) serve(ctx context.Context, s *stream) {
	defer s.Close()
	r, err := receive[request](s, nil, nil)
	var answer reply
	switch {
	case err != nil:
	case !isName(r.Instance):
		err = fmt.Errorf("%q cannot name a box", r.Instance)
	default:
		answer, err = a.answer(ctx, s, r)
	}
	answer.Failure = process.FailureOf(err)
	_ = send(s, answer)
	// A client that is still sending reads the reply only afterwards.
	_, _ = io.Copy(io.Discard, s)
}

func isName(name string) bool {
	return filepath.IsLocal(name) && filepath.Base(name) == name && name != "."
}

func (a *Agent) path(instance, name string) string {
	return filepath.Join(a.Dir, boxPath(instance), name)
}

func (a *Agent) ref(instance string) driver.Ref {
	return driver.Ref{Instance: instance, Dir: a.path(instance, "box")}
}

func (a *Agent) answer(ctx context.Context, s *stream, r request) (answer reply, err error) {
	switch r.Op {
	case opAlive:
		answer.Alive, err = a.Driver.Alive(a.ref(r.Instance))
	case opPrepare:
		answer.Layers, err = a.prepare(ctx, r.Instance, r.Spec)
	case opLayer:
		err = a.receiveLayer(ctx, string(r.Name), s)
	case opKeep:
		err = a.keep(ctx, r.Instance, string(r.Name), r.Spec)
	case opHas:
		answer.Alive = a.hasLayer(string(r.Name))
	case opBoot:
		err = a.boot(ctx, r.Instance, r.Spec)
	case opDetach:
		err = a.detach(r.Instance)
	case opStop:
		err = a.stop(r.Instance)
	case opRemove:
		err = a.remove(r.Instance)
	case opList, opGet, opPut:
		return a.mirror(s, r)
	case opAttach, opResize, opSignal, opWait, opState, opWatch, opSend, opScreen, opLog:
		return a.answerForProcess(ctx, s, r)
	case opLeave:
		a.leave(r.Run)
	case opListen:
		answer.Port, err = listen()
	case opConnect:
		answer.Alive = canConnect(string(r.Name))
	default:
		return a.answerInBox(ctx, s, r)
	}
	return answer, err
}

func (a *Agent) answerInBox(ctx context.Context, s *stream, r request) (answer reply, err error) {
	box, err := a.Driver.Open(a.ref(r.Instance))
	if err != nil {
		return answer, err
	}
	connected, isConnected := box.(driver.Connected)
	switch r.Op {
	case opRun:
		answer.Status, err = a.runCommand(ctx, box, s, r)
	case opStart:
		_, err = box.Start(r.Command.Decode(), driver.Streams{})
	case opArchive:
		err = box.Archive(string(r.Name), frameWriter{s, outFrame})
	case opExtract:
		err = box.Extract(string(r.Name), s)
	case opUsage:
		if metered, ok := box.(driver.Metered); ok {
			answer.Usage, err = metered.Usage()
		}
	case opReport:
		answer.Report.Unwatched = true
		if isConnected {
			answer.Report, err = connected.Report()
		}
	case opDial:
		err = dial(ctx, box, s, r.Port)
	case opAllow:
		if !isConnected {
			return answer, errors.New("the cluster carries this box's network, so dabs cannot change it")
		}
		err = connected.Allow(r.Pattern)
	default:
		err = fmt.Errorf("the dabs there does not know the request %q: install the same release on both", r.Op)
	}
	return answer, err
}

func (a *Agent) mirror(s *stream, r request) (answer reply, err error) {
	r.Tree.Root = filepath.Join(a.Dir, mountPath(r.Instance, r.Mount))
	if _, err := os.Lstat(r.Tree.Root); errors.Is(err, fs.ErrNotExist) {
		return answer, driver.ErrGone
	}
	listed := r.Tree.Root + ".listed"
	switch r.Op {
	case opGet:
		return answer, r.Tree.Send(frameWriter{s, outFrame}, r.Files)
	case opList:
		listing, err := r.Tree.Relist(listed)
		answer.Same = listing.Digest() == r.Digest
		if !answer.Same {
			answer.Entries = listing.Entries()
		}
		return answer, err
	}
	store := mirror.Store{Dir: filepath.Join(a.Dir, filesName)}
	if !a.Keeps {
		store.Dir = r.Tree.Root + ".incoming"
		defer os.RemoveAll(store.Dir)
	}
	if err = send(s, reply{Entries: store.Missing(r.Changes)}); err == nil {
		err = store.Receive(s)
	}
	if err == nil {
		answer.Made, err = r.Tree.Apply(r.Changes, store)
	}
	// Before the first boot only the agent has written here. It saves what it wrote
	// as the listing, so that the first command need not read every file back.
	if err == nil && !r.Tree.ReadOnly && !filetree.Exists(a.ref(r.Instance).Dir) {
		err = r.Tree.ListApplied(listed, r.Changes, answer.Made)
	}
	return answer, err
}

// dial replies first. After that the stream carries the connection's bytes, without
// frames. It ends up closed, so no last reply can get among them.
func dial(ctx context.Context, box driver.Box, s *stream, port uint16) error {
	conn, err := box.(dialer).Dial(port)
	if err != nil {
		return err
	}
	_ = send(s, reply{})
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	gateway.Join(conn, mux.Conn{Conn: s.Stream})
	return nil
}

// A dialer is the part of driver.Connected that a Pod's box has too.
type dialer interface {
	Dial(port uint16) (net.Conn, error)
}

// listen accepts connections, and says nothing on them, for as long as the agent runs.
func listen() (uint16, error) {
	listener, err := net.ListenTCP("tcp", nil)
	if err != nil {
		return 0, err
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	return listener.Addr().(*net.TCPAddr).AddrPort().Port(), nil
}

func canConnect(address string) bool {
	conn, err := net.DialTimeout("tcp", address, time.Second)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}
