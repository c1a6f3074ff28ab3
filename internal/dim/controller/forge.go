package controller

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"paddock/internal/dim/controller/giteasync"
	"paddock/internal/dim/forge"
	"paddock/internal/dim/forge/embedded"
	"paddock/internal/dim/forge/gitea"
	"paddock/internal/sys/state"
)

const (
	Embedded = "embedded"
	Gitea    = "gitea"
)

type Forge struct {
	Name       string   `json:"forge"`
	GitURL     string   `json:"gitUrl"`
	URL        string   `json:"url,omitempty"`
	Supervised bool     `json:"supervised"`
	Account    string   `json:"account,omitempty"`
	Version    string   `json:"version,omitempty"`
	Problems   []string `json:"problems"`
}

// A forgeChoice is the record of `dim forge use`. What it says of Gitea stays
// while the embedded host is in use, so that the user can switch back.
type forgeChoice struct {
	Version    state.Version `json:"schemaVersion"`
	Name       string        `json:"forge"`
	Owner      string        `json:"owner"`
	Epoch      string        `json:"term"`
	Login      gitea.Login   `json:"login"`
	Supervised bool          `json:"supervised"`
	Server     gitea.Server  `json:"server"`
}

func forgePath(root string) string { return filepath.Join(root, "services", "forge.json") }

func readForgeChoice(root string) (forgeChoice, error) {
	choice, err := state.ReadJSON[forgeChoice](forgePath(root))
	choice.Name, choice.Server.Dir = cmp.Or(choice.Name, Embedded), filepath.Join(root, "gitea")
	if errors.Is(err, fs.ErrNotExist) {
		return choice, nil
	}
	return choice, err
}

// recordsDir is the folder of what we know about the server's repositories. Each server
// has its own, so that a failed move to another one leaves those in use alone.
func (c forgeChoice) recordsDir(root string) string {
	server := url.QueryEscape(c.Login.URL)
	if c.Supervised {
		server = "own"
	}
	return filepath.Join(root, "gitea-records", server)
}

// openForge sets s.host. It does not wait for Gitea.
func (s *Server) openForge(choice forgeChoice, maxPush int64) error {
	local, err := embedded.Open(filepath.Join(s.paths.Root, "git"), maxPush)
	if err != nil {
		return err
	}
	s.host, s.choice = local, choice
	if choice.Name == Embedded {
		return nil
	}
	options := gitea.Options{Login: choice.Login, Dir: choice.recordsDir(s.paths.Root), Owner: choice.Owner, Epoch: choice.Epoch}
	if choice.Supervised {
		if s.supervisor == nil {
			s.supervisor = choice.Server.Supervise()
		}
		options.Ready = s.supervisor.Ready
	}
	s.gitea = gitea.New(local, options)
	s.host = s.gitea
	return nil
}

func (s *Server) closeForge() {
	if s.host != nil {
		s.host.Close()
	}
	if s.supervisor != nil {
		s.supervisor.Stop()
	}
}

// resumeForge completes what a crash left done only on Gitea. It must run before
// finishPushes and the reviews read the refs to see how far things got.
func (s *Server) resumeForge(ctx context.Context) {
	if s.gitea == nil {
		return
	}
	s.sync = &giteasync.Sync{Host: s.gitea, Gate: gate{s}, Projects: s.projects, Reviews: s.reviews, CI: s.ci}
	s.sync.Watch()
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	repos, err := s.sync.Repos("")
	for _, repo := range repos {
		resumeErr := s.gitea.Resume(ctx, repo)
		err = errors.Join(err, resumeErr)
	}
	if err != nil {
		log.Printf("finish what was sent to Gitea: %q", err)
	}
}

// syncForge exchanges the changes of one project with Gitea or, without a name, those of all.
func (s *Server) syncForge(ctx context.Context, name string) (Forge, error) {
	if s.sync != nil {
		repos, err := s.sync.Repos(name)
		if err != nil {
			return Forge{}, err
		}
		if err := s.sync.Now(context.WithoutCancel(ctx), repos...); err != nil {
			return Forge{}, err
		}
	}
	return s.describeForge(ctx), nil
}

func (s *Server) describeForge(ctx context.Context) Forge {
	f := Forge{Name: s.choice.Name, GitURL: s.service.Login().Origin, Problems: []string{}}
	if s.gitea == nil {
		return f
	}
	login, err := s.gitea.Login(ctx)
	f.URL, f.Account, f.Supervised = login.URL, login.Account, s.choice.Supervised
	if err == nil {
		_, f.Version, err = login.Identify(ctx)
	}
	if err != nil {
		f.Problems = append(f.Problems, err.Error())
	} else {
		f.Problems = append(f.Problems, s.sync.Problems()...)
	}
	return f
}

// catchUp lets an admin call about a review or a repository's refs see what
// people have just done on Gitea. It reads from the request's body which
// repository the call is about, and syncs that one, or else the whole project.
func (s *Server) catchUp(r *http.Request) {
	if s.sync == nil || !strings.HasPrefix(r.URL.Path, callsPath+"review.") && r.URL.Path != string(RepoOpen) {
		return
	}
	body, _ := io.ReadAll(io.LimitReader(r.Body, maxRequest+1))
	r.Body = io.NopCloser(bytes.NewReader(body))
	var about struct {
		Project, Alias, Repository string
		Number                     int
	}
	if json.Unmarshal(body, &about) != nil || about.Project == "" {
		return
	}
	alias := cmp.Or(about.Alias, about.Repository)
	reviews, _ := s.reviews.List(r.Context(), about.Project, true)
	for _, review := range reviews {
		if review.Number == about.Number {
			alias = review.Repository
		}
	}
	repos, _ := s.sync.Repos(about.Project)
	repos = slices.DeleteFunc(repos, func(repo forge.Repo) bool { return alias != "" && repo.Alias != alias })
	gitea.WaitBriefly(r.Context(), func(ctx context.Context) error {
		_ = s.sync.Now(ctx, repos...) // `dim forge show` has the failures
		return nil
	})
}
