package controller

import (
	"context"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"net/url"
	"sync"
)

// progressHeader carries a line of progress, in an interim response before a call's answer.
const progressHeader = "Dim-Progress"

// sendingNotes has the notes of a call sent to its caller as they are made.
func sendingNotes(w http.ResponseWriter, r *http.Request) *http.Request {
	var mu sync.Mutex
	return r.WithContext(WithNotes(r.Context(), func(message string) {
		mu.Lock()
		defer mu.Unlock()
		w.Header().Set(progressHeader, url.QueryEscape(message))
		w.WriteHeader(http.StatusProcessing)
		w.Header().Del(progressHeader)
	}))
}

// receivingNotes is the caller's side of sendingNotes.
func receivingNotes(ctx context.Context) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{Got1xxResponse: func(_ int, header textproto.MIMEHeader) error {
		if message, _ := url.QueryUnescape(header.Get(progressHeader)); message != "" {
			notesOf(ctx)(message)
		}
		return nil
	}})
}

// notesOf returns what WithNotes was given, or else a function that does nothing.
func notesOf(ctx context.Context) func(message string) {
	if note, wanted := ctx.Value(noteKey{}).(func(string)); wanted {
		return note
	}
	return func(string) {}
}
