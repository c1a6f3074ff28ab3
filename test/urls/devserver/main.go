// Command devserver is the development server of the tests and benchmarks:
//
//	devserver NAME ADDRESS [tls]
//
// It prints a line once it listens.
package main

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"

	"golang.org/x/net/websocket"
)

const page = `<!doctype html><title>%s</title><body><script>
const socket = new WebSocket(location.origin.replace("http", "ws") + "/ws")
socket.onopen = () => socket.send("ping")
const show = text => document.body.insertAdjacentHTML("beforeend", "<p>" + text)
socket.onmessage = event => show(event.data)
socket.onerror = () => show("no WebSocket")
</script>`

func main() {
	listener, err := net.Listen("tcp", os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler(os.Args[1])}}
	if len(os.Args) > 3 {
		server.StartTLS()
	} else {
		server.Start()
	}
	fmt.Println(listener.Addr())
	select {}
}

func handler(name string) http.Handler {
	mux, release, large := http.NewServeMux(), make(chan struct{}), make([]byte, 256<<10)
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, name) })
	mux.HandleFunc("/page", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, page, name) })
	mux.HandleFunc("/close", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Connection", "close")
		fmt.Fprint(w, name)
	})
	mux.HandleFunc("/large", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", fmt.Sprint(len(large)))
		_, _ = w.Write(large)
	})
	mux.HandleFunc("/request", func(w http.ResponseWriter, r *http.Request) {
		r.Header["Host"], r.Header["Uri"] = []string{r.Host}, []string{r.RequestURI}
		_ = json.NewEncoder(w).Encode(r.Header)
	})
	mux.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		_ = control.EnableFullDuplex()
		_, _ = io.Copy(flushing{w, control}, r.Body)
	})
	// The second half of a stream comes only after a request for /release.
	mux.HandleFunc("/stream", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("length") {
			w.Header().Set("Content-Length", "13")
		}
		fmt.Fprintln(flushing{w, http.NewResponseController(w)}, "first")
		select {
		case <-release:
			fmt.Fprintln(w, "second")
		case <-r.Context().Done():
		}
	})
	mux.HandleFunc("/release", func(http.ResponseWriter, *http.Request) { release <- struct{}{} })
	mux.HandleFunc("/broken", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(flushing{w, http.NewResponseController(w)}, "half")
		panic(http.ErrAbortHandler)
	})
	mux.Handle("/ws", websocket.Handler(func(conn *websocket.Conn) {
		for text := ""; websocket.Message.Receive(conn, &text) == nil; {
			_ = websocket.Message.Send(conn, name+" heard "+text)
		}
	}))
	return mux
}

type flushing struct {
	io.Writer
	control *http.ResponseController
}

func (f flushing) Write(data []byte) (int, error) {
	defer func() { _ = f.control.Flush() }()
	return f.Writer.Write(data)
}
