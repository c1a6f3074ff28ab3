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
	server := newHTTPServer(p.handler())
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
		replyError(w, forbidden("this socket only lists, requests and revokes single URLs"))
	})
	mux.Handle("GET /api", serveJSON(http.StatusOK, p.discover))
	mux.Handle("GET "+URLsPath, serveJSON(http.StatusOK, p.list))
	mux.Handle("POST "+URLsPath, serveJSON(http.StatusCreated, p.request))
	mux.Handle("DELETE "+URLsPath+"/{id}", serveJSON(http.StatusNoContent, p.revoke))
	return mux
}

func (p URLProxy) hides(name string) bool { return !slices.Contains(p.Ingresses, name) }

func (p URLProxy) discover(r *http.Request, _ None) (Discovery, error) {
	d, err := Ask[Discovery](r.Context(), http.MethodGet, "/api", None{})
	d.HostInputProviders = []string{}
	d.Routes = slices.DeleteFunc(d.Routes, func(route DescribedRoute) bool {
		return route.Discovery == nil || route.Method == http.MethodDelete && route.Path == URLsPath
	})
	for _, route := range d.Routes {
		route.Discovery.Ingresses = slices.DeleteFunc(route.Discovery.Ingresses, func(o ingress.Offer) bool { return p.hides(o.Name) })
	}
	return d, err
}

func (p URLProxy) list(r *http.Request, _ None) (URLs, error) {
	list, err := Ask[URLs](r.Context(), http.MethodGet, URLsPath, None{})
	list.URLs = slices.DeleteFunc(list.URLs, func(e ingress.Entry) bool { return p.hides(e.Ingress) })
	return list, err
}

func (p URLProxy) request(r *http.Request, in ingress.Request) (URLs, error) {
	if in.Ingress == "" && len(p.Ingresses) == 1 {
		in.Ingress = p.Ingresses[0]
	}
	if p.hides(in.Ingress) {
		return URLs{}, forbidden("this socket serves only the ingress %s", strings.Join(p.Ingresses, ", "))
	}
	return Ask[URLs](r.Context(), http.MethodPost, URLsPath, in)
}

func (p URLProxy) revoke(r *http.Request, _ None) (None, error) {
	id := r.PathValue("id")
	list, err := p.list(r, None{})
	if err != nil {
		return None{}, err
	}
	if !slices.ContainsFunc(list.URLs, func(e ingress.Entry) bool { return e.ID == id }) {
		return None{}, forbidden("this socket has no URL with that id")
	}
	return Ask[None](r.Context(), http.MethodDelete, URLsPath+"/"+url.PathEscape(id), None{})
}
