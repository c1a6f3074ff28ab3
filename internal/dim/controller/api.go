package controller

import (
	"encoding/json"
	"errors"
	"io"
	"log"
	"net/http"
	"time"

	"paddock/internal/dim/project"
	"paddock/internal/sys/refusal"
)

const (
	apiVersion = 1
	maxRequest = 1 << 20
)

type failure struct {
	Error string `json:"error"`
}

// A Route describes one operation of an API.
type Route struct {
	Method  string `json:"method"`
	Path    string `json:"path"`
	Summary string `json:"summary"`
}

// A caller is one request to a controller. In the workspace API it has the workspace's
// grant. In the admin API the workspace grant is empty, so its Actor is the host.
type caller struct {
	*Server
	*http.Request
	project.WorkspaceGrant
}

type operation struct {
	Route
	serve func(http.ResponseWriter, caller)
}

func newOperation[In, Out any](r Route, status int, do func(caller, In) (Out, error)) operation {
	return operation{r, func(w http.ResponseWriter, c caller) {
		serveJSON(status, func(_ *http.Request, in In) (Out, error) { return do(c, in) })(w, c.Request)
	}}
}

// newMux has the routes that the admin API and the workspace API have in common.
func newMux() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		type health struct {
			OK         bool `json:"ok"`
			APIVersion int  `json:"apiVersion"`
		}
		reply(w, http.StatusOK, health{true, apiVersion})
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		replyError(w, refusal.NotFound("there is no %s %s", r.Method, r.URL.Path))
	})
	return mux
}

func reply[T any](w http.ResponseWriter, status int, value T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value)
}

func replyError(w http.ResponseWriter, err error) {
	if !refusal.Is(err) {
		log.Printf("%q", err)
	}
	reply(w, refusal.Status(err), failure{err.Error()})
}

// serveJSON answers with what do makes of the request's body. No body at all is the zero value.
func serveJSON[In, Out any](status int, do func(*http.Request, In) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var in In
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequest)).Decode(&in); err != nil && !errors.Is(err, io.EOF) {
			replyError(w, refusal.New("read the request's JSON: %w", err))
			return
		}
		out, err := do(r, in)
		if err != nil {
			replyError(w, err)
			return
		}
		reply(w, status, out)
	}
}

func newHTTPServer(handler http.Handler) *http.Server {
	return &http.Server{Handler: handler, ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 5 * time.Minute}
}
