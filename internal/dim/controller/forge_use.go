package controller

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os/exec"
	"strings"

	"paddock/internal/dim/forge"
	"paddock/internal/dim/forge/embedded"
	"paddock/internal/dim/forge/gitea"
	"paddock/internal/dim/project"
	"paddock/internal/sys/environ"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/state"
)

const defaultGiteaPort = 3301

type ForgeRequest struct {
	Name string
	// URL and Token name an existing Gitea. Without a URL, dim runs its own.
	URL, Token string
	Port       *int // of dim's own; 0 is any free one
	// Force leaves a Gitea whose latest changes cannot be read.
	Force bool
	Note  func(format string, args ...any)
}

// UseForge moves every project to a Git host, or changes nothing. The
// controller is stopped meanwhile, so that no push is left behind.
func UseForge(ctx context.Context, q ForgeRequest) (Forge, error) {
	paths, err := hostPaths()
	if err != nil {
		return Forge{}, err
	}
	was, err := readForgeChoice(paths.Root)
	if err != nil {
		return Forge{}, err
	}
	next, err := q.choose(ctx, was)
	if err != nil {
		return Forge{}, err
	}
	service, err := ServiceShow.Do(ctx, None{})
	if err != nil {
		return Forge{}, err
	}
	stays := next.Name == was.Name && (next.Supervised && was.Supervised || next.Login.URL == was.Login.URL)
	if was.Name == Gitea && !stays && !q.Force {
		if _, err := ForgeSync.Do(ctx, Named{}); err != nil {
			return Forge{}, refusal.New("cannot take the latest changes from %s; --force leaves them there: %w", was.Login.URL, err)
		}
	}
	if was.Name == Embedded && next.Name == Embedded {
		return ForgeShow.Do(ctx, None{})
	}
	err = whileStopped(ctx, paths, func() error { return q.move(ctx, paths, service, next) })
	// Workspaces need the controller back, whatever happened.
	now, startErr := ForgeSync.Do(context.WithoutCancel(ctx), Named{})
	if startErr != nil && err == nil {
		return ForgeShow.Do(ctx, None{})
	}
	return now, err
}

// choose checks all that can be checked while the controller runs.
func (q ForgeRequest) choose(ctx context.Context, was forgeChoice) (next forgeChoice, err error) {
	next = was
	next.Name, next.Owner = q.Name, cmp.Or(was.Owner, rand.Text()[:12])
	if was.Name == Embedded {
		next.Epoch = rand.Text()[:12]
	}
	switch {
	case q.Name != Embedded && q.Name != Gitea:
		return next, refusal.New("unknown Git host %q: use embedded or gitea", q.Name)
	case q.Name == Embedded && (q.URL != "" || q.Token != "" || q.Port != nil):
		return next, refusal.New("--url, --token-file and --port are for gitea")
	case q.Name == Embedded:
		return next, nil
	case q.URL == "" && was.Name == Gitea && !was.Supervised && q.Port == nil:
		q.URL = was.Login.URL // without --url or --port, the user means the same server
	}
	next.Supervised = q.URL == ""
	if next.Supervised {
		return q.chooseOwn(next)
	}
	if q.Port != nil {
		return next, refusal.New("--port is for dim's own Gitea, and cannot go with --url")
	}
	if next.Login.URL, err = serverURL(q.URL); err != nil {
		return next, err
	}
	if q.Token != "" || next.Login.URL != was.Login.URL {
		next.Login.Token = q.Token
	}
	if next.Login.Token == "" {
		return next, refusal.New("%s needs an access token: give --token-file FILE, or - for stdin", next.Login.URL)
	}
	next.Login.Account, _, err = next.Login.Identify(ctx)
	return next, refusal.Wrap(err)
}

func (q ForgeRequest) chooseOwn(next forgeChoice) (_ forgeChoice, err error) {
	if q.Token != "" {
		return next, refusal.New("--token-file needs --url")
	}
	program, err := exec.LookPath("gitea")
	if err != nil {
		return next, refusal.New("gitea is not on PATH: install it, or give the --url of a server")
	}
	if next.Login.URL != next.Server.URL() {
		next.Login.Token = "" // another server's
	}
	next.Server.Program, next.Server.Port = program, cmp.Or(next.Server.Port, defaultGiteaPort)
	if q.Port == nil {
		return next, nil
	}
	next.Server.Port = *q.Port
	if *q.Port < 0 || *q.Port > 65535 {
		return next, refusal.New("--port must be a port number, not %d", *q.Port)
	}
	if *q.Port == 0 {
		free, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return next, err
		}
		defer free.Close()
		next.Server.Port = free.Addr().(*net.TCPAddr).Port
	}
	return next, nil
}

// serverURL vets the address that the token will be sent to.
func serverURL(given string) (string, error) {
	u, err := url.Parse(strings.TrimSpace(given))
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" || u.RawQuery != "" || u.Fragment != "":
		return "", refusal.New("--url must be the address of Gitea's front page, such as https://git.example.org")
	case u.User != nil:
		return "", refusal.New("--url must not hold a login: give the token with --token-file")
	case u.Scheme == "http" && u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback():
		return "", refusal.New("%s would get the token unencrypted: use https, or a tunnel to loopback", u)
	}
	return strings.TrimSuffix(strings.TrimRight(u.String(), "/"), "/api/v1"), nil
}

// whileStopped runs work in place of the controller. Other commands wait.
func whileStopped(ctx context.Context, paths Paths, work func() error) error {
	starting, err := state.LockFile(paths.lock("controller-start"))
	if err != nil {
		return err
	}
	defer starting.Unlock()
	lock, err := stopAndLock(ctx, paths)
	if err != nil {
		return err
	}
	defer lock.Unlock()
	return work()
}

func (q ForgeRequest) move(ctx context.Context, paths Paths, service Service, next forgeChoice) (err error) {
	if next.Name == Embedded {
		return state.WriteJSON(forgePath(paths.Root), next)
	}
	// The owner, which marks our organisations on Gitea, is saved first, so that a move
	// that is killed can be repeated.
	was, err := readForgeChoice(paths.Root)
	if err != nil {
		return err
	}
	was.Owner = cmp.Or(was.Owner, next.Owner)
	next.Owner = was.Owner
	if err := state.WriteJSON(forgePath(paths.Root), was); err != nil {
		return err
	}
	// This process now does a controller's work, and so with a controller's variables.
	if err := environ.Replace(environment(paths)); err != nil {
		return err
	}
	s := &Server{paths: paths}
	defer s.closeForge()
	if next.Supervised {
		q.Note("Starting Gitea at %s", next.Server.URL())
		s.supervisor = next.Server.Supervise()
		if next.Login, err = s.supervisor.SignUp(ctx, next.Login.Token); err != nil {
			return err
		}
		if err := next.Login.EnsureAdmin(ctx, service.AdminUsername, service.AdminPassword); err != nil {
			return err
		}
	}
	if err := s.openForge(next, embedded.DefaultMaxPush); err != nil {
		return err
	}
	projects, err := project.NewStore(paths.Root, s.host, "").List()
	if err != nil {
		return err
	}
	if err := q.copyProjects(ctx, s.gitea, projects); err != nil {
		return refusal.New("%w\nNothing was switched: the Git host is still %s", err, was.Name)
	}
	return state.WriteJSON(forgePath(paths.Root), next)
}

// copyProjects copies every repository to Gitea. If one fails, it deletes the organisations that it made.
func (q ForgeRequest) copyProjects(ctx context.Context, host *gitea.Host, projects []project.Project) (err error) {
	var fresh []string
	for _, p := range projects {
		if p.ID == "" {
			return errors.New(p.Error)
		}
		exists, err := host.HasOrganisation(ctx, p.Name)
		if err != nil {
			return err
		}
		if !exists {
			fresh = append(fresh, p.Name)
		}
	}
	for _, p := range projects {
		for _, r := range p.Repositories {
			q.Note("Copying %s/%s", p.Name, r.Alias)
			repo := forge.Repo{Project: p.Name, Alias: r.Alias}
			err = host.Ensure(ctx, repo)
			if err == nil {
				err = host.Protect(ctx, repo, r.Protection())
			}
			if err == nil {
				continue
			}
			err = fmt.Errorf("move %s/%s: %w", p.Name, r.Alias, err)
			for _, name := range fresh {
				undoErr := host.DeleteReplicas(context.WithoutCancel(ctx), name)
				err = errors.Join(err, undoErr)
			}
			return err
		}
	}
	return nil
}
