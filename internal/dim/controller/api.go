package controller

import (
	"encoding/json"
	"errors"
	"io"
	"log"
	"net/http"

	"paddock/internal/sys/refusal"
)

const (
	apiVersion = 1
	maxRequest = 1 << 20
)

type failure struct {
	Error string `json:"error"`
}

// newMux starts an API with what both have in common.
func newMux() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		type health struct {
			OK         bool `json:"ok"`
			APIVersion int  `json:"apiVersion"`
		}
		reply(w, http.StatusOK, health{true, apiVersion}, nil)
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		reply(w, 0, None{}, refusal.NotFound("there is no %s %s", r.Method, r.URL.Path))
	})
	return mux
}

func reply[T any](w http.ResponseWriter, status int, value T, err error) {
	w.Header().Set("Content-Type", "application/json")
	if err == nil {
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(value)
		return
	}
	if !refusal.Is(err) {
		log.Printf("%q", err)
	}
	reply(w, refusal.Status(err), failure{err.Error()}, nil)
}

// decode reads a request's body. None at all is the zero value.
func decode[T any](w http.ResponseWriter, r *http.Request) (T, error) {
	var value T
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequest)).Decode(&value); err != nil && !errors.Is(err, io.EOF) {
		return value, refusal.New("read the request's JSON: %w", err)
	}
	return value, nil
}
