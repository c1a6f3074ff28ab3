package controller

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"paddock/internal/dim/ci"
	"paddock/internal/dim/controller/giteasync"
	"paddock/internal/dim/forge"
	"paddock/internal/dim/forge/gitea"
	"paddock/internal/dim/ingress"
	"paddock/internal/dim/project"
	"paddock/internal/dim/review"
	"paddock/internal/driver"
	"paddock/internal/sys/environ"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/state"
	"paddock/internal/sys/wire"
)

// drainTime is how long a stopping controller lets requests finish.
const drainTime = 30 * time.Second

// A Page is the web page on which a person reads and judges reviews.
type Page interface {
	http.Handler
	// ReviewLink is the address of a review or, without a number, of the list.
	ReviewLink(id review.ID) string
}

// NewPage makes the Page that will be served at address.
type NewPage func(projects *project.Store, reviews *review.Service, runs *ci.Service, address string) Page

type Server struct {
	paths    Paths
	service  Service
	host     forge.Host
	projects *project.Store
	reviews  *review.Service
	ci       *ci.Service
	urls     *ingress.Service
	newPage  NewPage
	stop     context.CancelFunc

	choice     forgeChoice
	gitea      *gitea.Host // nil on the embedded host, as is sync
	sync       *giteasync.Sync
	supervisor *gitea.Supervisor // nil unless Gitea is our own

	mu      sync.Mutex
	servers []*http.Server

	pageMu sync.Mutex
	page   Page // nil until the first `review web`
}

// Serve runs a controller until ctx ends or it is told to stop. With a TCP
// address, it serves the workspace API there, and no admin API.
func Serve(ctx context.Context, paths Paths, address string, newPage NewPage) error {
	limit, err := maxPush()
	if err != nil {
		return err
	}
	if err := paths.check(); err != nil {
		return err
	}
	lock, err := state.TryLockFile(paths.lock("controller"))
	if errors.Is(err, state.ErrLocked) {
		return refusal.New("a controller is already running for %s: `dim controller stop` ends it", paths.Root)
	}
	if err != nil {
		return err
	}
	defer lock.Unlock()
	if err := paths.recordListening(address); err != nil {
		return err
	}
	defer os.Remove(listeningPath(paths.Root))
	// One that was started by hand must behave as one that was started on demand.
	if err := environ.Replace(environment(paths)); err != nil {
		return err
	}

	terminated := ctx
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s := &Server{paths: paths, newPage: newPage, stop: stop}
	choice, err := readForgeChoice(paths.Root)
	if err != nil {
		return err
	}
	if err := s.openForge(choice, limit); err != nil {
		return err
	}
	defer s.closeForge()
	service, listener, err := listenForGit(paths.Root)
	if err != nil {
		return err
	}
	s.service, s.projects = service, project.NewStore(paths.Root, s.host, service.Login().Origin)
	s.projects.PruneWarm = pruneWarm
	s.ci = ci.NewService(s.projects, s.host)
	s.reviews = review.NewService(s.projects, s.host, s.ci)
	defer s.ci.Close()
	// At a shutdown the runs get the signal too, and must not be taken to have failed.
	defer context.AfterFunc(terminated, s.ci.Close)()
	s.urls = ingress.Start(ctx, paths.Root, s.projects, workspaceBoxes(paths.Root))
	defer s.urls.Close()
	defer s.drain(terminated)
	defer s.reviews.StopWaiting()
	s.resumeForge(ctx)
	gate{s}.finishPushes(ctx)
	s.ci.Resume()
	if s.sync != nil {
		stopSync := s.sync.Start(ctx)
		defer stopSync()
	}
	s.serve(listener, s.host.Handler(gate{s}))
	if err := s.listenForAPIs(address); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

func (s *Server) listenForAPIs(address string) error {
	if address != "" {
		listener, err := net.Listen("tcp", address)
		if err == nil {
			s.serve(listener, s.workspaceAPI())
		}
		return err
	}
	// A workspace's user may be anyone; its credentials authenticate it.
	if err := s.serveSocket(s.paths.WorkspaceSocket, 0o755, 0o666, s.workspaceAPI()); err != nil {
		return err
	}
	return s.serveSocket(s.paths.AdminSocket, state.DirMode, state.FileMode, s.adminAPI())
}

// serveSocket leaves the folder in place, as running workspaces have it mounted.
func (s *Server) serveSocket(path string, dirMode, mode fs.FileMode, handler http.Handler) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(filepath.Dir(dir), state.DirMode); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, dirMode); err != nil {
		return err
	}
	listener, err := listenAt(path, mode)
	if err == nil {
		s.serve(listener, handler)
	}
	return err
}

// listenAt replaces any socket at path.
func listenAt(path string, mode fs.FileMode) (net.Listener, error) {
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() != fs.ModeSocket {
		return nil, refusal.New("%s exists and is not a socket", path)
	}
	// The socket is made where only we can reach it, and appears with its final mode.
	private, err := os.MkdirTemp(filepath.Dir(path), ".new-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(private)
	pending := filepath.Join(private, "socket")
	listener, err := wire.ListenStream(pending)
	if err != nil {
		return nil, err
	}
	if err = os.Chmod(pending, mode); err == nil {
		err = os.Rename(pending, path)
	}
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

func (s *Server) serve(listener net.Listener, handler http.Handler) {
	s.mu.Lock()
	defer s.mu.Unlock()
	server := newHTTPServer(handler)
	s.servers = append(s.servers, server)
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Print(err)
			s.stop()
		}
	}()
}

// drain lets the requests in progress finish. After a signal, which ends
// terminated, it waits only briefly, so as not to hold up a shutdown.
func (s *Server) drain(terminated context.Context) {
	ctx, cancel := context.WithTimeout(context.Background(), drainTime)
	defer cancel()
	defer context.AfterFunc(terminated, func() { time.AfterFunc(driver.ShutdownGrace, cancel) })()
	s.mu.Lock()
	servers := s.servers
	s.mu.Unlock()
	var all sync.WaitGroup
	for _, server := range servers {
		all.Go(func() { _ = server.Shutdown(ctx) })
	}
	all.Wait()
}

// reviewLink starts the review page if need be.
func (s *Server) reviewLink(id review.ID) (string, error) {
	s.pageMu.Lock()
	defer s.pageMu.Unlock()
	if s.page == nil {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return "", fmt.Errorf("start the review page: %w", err)
		}
		s.page = s.newPage(s.projects, s.reviews, s.ci, listener.Addr().String())
		s.serve(listener, s.page)
	}
	return s.page.ReviewLink(id), nil
}
