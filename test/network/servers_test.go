package network_test

import (
	"compress/gzip"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/net/websocket"

	"paddock/internal/net/gateway"
	"paddock/test/testnet"
)

// realKey is the credential that the test servers demand.
const realKey = "sk-real-0123456789/abcdefghijklmnop"

// serve is the script command "serve KIND VARIABLE". It starts a server for the
// length of the script, and puts its port in the variable.
func serve(ts *testscript.TestScript, _ bool, args []string) {
	kind, work := args[0], ts.Getenv("WORK")
	var listener net.Listener
	var err error
	switch kind {
	case "host", "proxy", "nothing":
		listener, err = net.Listen("tcp", ":0")
	default:
		listener, err = testnet.Listen(":0")
	}
	ts.Check(err)
	ts.Defer(func() { _ = listener.Close() })
	ts.Setenv(args[1], portOf(listener))
	switch kind {
	case "nothing":
		ts.Check(listener.Close())
	case "host":
		go func() {
			_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "the host itself") }))
		}()
	case "proxy":
		go func() { _ = http.Serve(listener, proxy(work+"/proxy.log")) }()
	case "sink":
		go testnet.Serve(listener, func(conn net.Conn) {
			size, err := io.Copy(io.Discard, conn)
			appendLine(work+"/sink.log", size, err)
		})
	case "cutter": // breaks off with a reset
		go testnet.Serve(listener, func(conn net.Conn) {
			_, _ = conn.Read(make([]byte, 1))
			_ = conn.(*net.TCPConn).SetLinger(0)
		})
	case "api":
		go testnet.ServeTLS(listener, api(work+"/api.log"))
	case "git":
		go testnet.ServeTLS(listener, gitOverHTTP(work))
	case "downloads":
		go testnet.ServeTLS(listener, downloads(work))
	case "ssh":
		go testnet.Serve(listener, func(conn net.Conn) { runSSH(conn, work) })
	default:
		ts.Fatalf("no server %q", kind)
	}
}

func portOf(listener net.Listener) string { return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port) }

func appendLine(path string, values ...any) {
	if file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644); err == nil {
		fmt.Fprintln(file, values...)
		_ = file.Close()
	}
}

// proxy tunnels to port 443 only, and knows a name that no resolver does.
func proxy(log string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		appendLine(log, r.Method, r.Host, r.Header.Get("Proxy-Authorization"))
		if !strings.HasSuffix(r.Host, ".test:443") {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		far, err := net.Dial("tcp", testnet.One+":443")
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		if client, _, err := http.NewResponseController(w).Hijack(); err == nil {
			fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
			gateway.Join(client, far)
		}
	}
}

// api logs the key of each request, and gives it back in every way that it can.
func api(log string) http.Handler {
	mux, next := http.NewServeMux(), make(chan struct{}, 1)
	mux.HandleFunc("/check", func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		fmt.Fprintln(w, r.Proto, "genuine:", r.Header.Get("X-Key") == realKey || password == realKey)
	})
	mux.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) {
		key := r.Header.Get("X-Key")
		w.Header().Set("X-Seen", key)
		w.WriteHeader(http.StatusEarlyHints)
		w.Header().Set("Trailer", "X-Last")
		_ = r.Header.Write(w)
		for _, c := range "slowly " + key + "\n" {
			fmt.Fprintf(w, "%c", c)
			w.(http.Flusher).Flush()
		}
		w.Header().Set("X-Last", key)
	})
	mux.HandleFunc("/packed/{encoding}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Encoding", r.PathValue("encoding"))
		packed := gzip.NewWriter(w)
		fmt.Fprintln(packed, "packed", r.Header.Get("X-Key"))
		_ = packed.Close()
	})
	// The second event comes only once the client, having seen the first, asks for it.
	mux.HandleFunc("/stream", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "data: first\n\n")
		w.(http.Flusher).Flush()
		select {
		case <-next:
			fmt.Fprint(w, "data: second\n\n")
		case <-r.Context().Done():
		}
	})
	mux.HandleFunc("/next", func(http.ResponseWriter, *http.Request) { next <- struct{}{} })
	mux.Handle("/socket", websocket.Server{Handler: func(socket *websocket.Conn) {
		key := socket.Request().Header.Get("X-Key")
		for message := ""; websocket.Message.Receive(socket, &message) == nil; {
			_ = websocket.Message.Send(socket, fmt.Sprint(key == realKey, " ", key, " ", message))
		}
	}})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		appendLine(log, r.Host, r.URL.Path, r.Header.Get("X-Key"))
		mux.ServeHTTP(w, r)
	})
}

func gitOverHTTP(work string) http.HandlerFunc {
	backend := gitBackend(work)
	return func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != realKey {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	}
}

func gitBackend(work string) http.Handler {
	git, _ := exec.LookPath("git")
	return &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + work, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=box"}}
}

// downloads serves the script's repositories, and its folder files, to anyone. It logs each request.
func downloads(work string) http.HandlerFunc {
	mux := http.NewServeMux()
	mux.Handle("/", gitBackend(work))
	mux.Handle("/files/", http.FileServer(http.Dir(work)))
	mux.HandleFunc("/redirect", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, r.FormValue("to"), http.StatusFound)
	})
	mux.HandleFunc("/huge", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", strconv.Itoa(9<<30)) })
	return func(w http.ResponseWriter, r *http.Request) {
		appendLine(work+"/downloads.log", r.URL.Path)
		mux.ServeHTTP(w, r)
	}
}

const sshd = "/usr/sbin/sshd"

// runSSH serves one connection. The key in the script's project is both the server's and the user's.
func runSSH(conn net.Conn, work string) {
	socket, err := conn.(*net.TCPConn).File()
	if err != nil {
		return
	}
	defer socket.Close()
	if os.Geteuid() == 0 {
		_ = os.MkdirAll("/run/sshd", 0o755)
	}
	key := work + "/project/key"
	server := exec.Command(sshd, "-i", "-f", os.DevNull, "-E", work+"/sshd.log", "-h", key, "-o", "AuthorizedKeysFile="+key+".pub",
		"-o", "StrictModes=no", "-o", "UsePAM=no", "-o", "PasswordAuthentication=no", "-o", "SetEnv=HOME="+work+"/home")
	server.Stdin, server.Stdout = socket, socket
	_ = server.Run()
}
