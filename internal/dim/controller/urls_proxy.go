package controller

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"paddock/internal/dim/ingress"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/wire"
)

// A URLProxy runs in a workspace. It lets nested containers, which have no
// grant, get URLs on some ingresses and do nothing else.
type URLProxy struct {
	Socket                    string
	SocketMode, DirectoryMode fs.FileMode
	// SetDirectoryMode applies DirectoryMode to a folder that exists already, too.
	SetDirectoryMode bool
	Ingresses        []string
}

// Serve answers on the socket until ctx ends.
func (p URLProxy) Serve(ctx context.Context) error {
	if _, err := Ask[Discovery](ctx, http.MethodGet, "/api", None{}); err != nil {
		return err
	}
	if conn, err := wire.DialStream(p.Socket); err == nil {
		_ = conn.Close()
		return refusal.New("%s is in use: end the program that listens there, or choose another path", p.Socket)
	}
	dir := filepath.Dir(p.Socket)
	if _, missing := os.Stat(dir); missing != nil || p.SetDirectoryMode {
		if err := os.MkdirAll(dir, p.DirectoryMode); err != nil {
			return err
		}
		if err := os.Chmod(dir, p.DirectoryMode); err != nil {
			return err
		}
	}
	listener, err := listenAt(p.Socket, p.SocketMode)
	if err != nil {
		return err
	}
	defer os.Remove(p.Socket)
	server := &http.Server{Handler: p.handler(), ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 5 * time.Minute}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func forbidden(format string, args ...any) error {
	return &refusal.Error{Status: http.StatusForbidden, Err: fmt.Errorf(format, args...)}
}

// handler decodes each request and makes a new one, so that the controller
// reads nothing that was not checked here.
func (p URLProxy) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, 0, None{}, forbidden("this socket only lists, requests and revokes single URLs"))
	})
	mux.HandleFunc("GET /api", func(w http.ResponseWriter, r *http.Request) {
		d, err := p.discover(r.Context())
		reply(w, http.StatusOK, d, err)
	})
	mux.HandleFunc("GET "+URLsPath, func(w http.ResponseWriter, r *http.Request) {
		list, err := p.list(r.Context())
		reply(w, http.StatusOK, list, err)
	})
	mux.HandleFunc("POST "+URLsPath, func(w http.ResponseWriter, r *http.Request) {
		var made URLs
		in, err := decode[ingress.Request](w, r)
		if err == nil {
			made, err = p.request(r.Context(), in)
		}
		reply(w, http.StatusCreated, made, err)
	})
	mux.HandleFunc("DELETE "+URLsPath+"/{id}", func(w http.ResponseWriter, r *http.Request) {
		reply(w, http.StatusNoContent, None{}, p.revoke(r.Context(), r.PathValue("id")))
	})
	return mux
}

func (p URLProxy) hides(name string) bool { return !slices.Contains(p.Ingresses, name) }

func (p URLProxy) discover(ctx context.Context) (Discovery, error) {
	d, err := Ask[Discovery](ctx, http.MethodGet, "/api", None{})
	d.HostInputProviders = []string{}
	d.Routes = slices.DeleteFunc(d.Routes, func(r DescribedRoute) bool {
		return r.Discovery == nil || r.Method == http.MethodDelete && r.Path == URLsPath
	})
	for _, r := range d.Routes {
		r.Discovery.Ingresses = slices.DeleteFunc(r.Discovery.Ingresses, func(o ingress.Offer) bool { return p.hides(o.Name) })
	}
	return d, err
}

func (p URLProxy) list(ctx context.Context) (URLs, error) {
	list, err := Ask[URLs](ctx, http.MethodGet, URLsPath, None{})
	list.URLs = slices.DeleteFunc(list.URLs, func(e ingress.Entry) bool { return p.hides(e.Ingress) })
	return list, err
}

func (p URLProxy) request(ctx context.Context, in ingress.Request) (URLs, error) {
	if in.Ingress == "" && len(p.Ingresses) == 1 {
		in.Ingress = p.Ingresses[0]
	}
	if p.hides(in.Ingress) {
		return URLs{}, forbidden("this socket serves only the ingress %s", strings.Join(p.Ingresses, ", "))
	}
	return Ask[URLs](ctx, http.MethodPost, URLsPath, in)
}

func (p URLProxy) revoke(ctx context.Context, id string) error {
	list, err := p.list(ctx)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(list.URLs, func(e ingress.Entry) bool { return e.ID == id }) {
		return forbidden("this socket has no URL with that id")
	}
	_, err = Ask[None](ctx, http.MethodDelete, URLsPath+"/"+url.PathEscape(id), None{})
	return err
}
