package embedded

import (
	"compress/gzip"
	"fmt"
	"io"
	"log"
	"net/http"
	"strings"

	"paddock/internal/dim/forge"
	"paddock/internal/git"
	"paddock/internal/sys/refusal"
)

// maxCommands limits what a client may send besides a pack.
const maxCommands = 64 << 20

// A request is one HTTP request from a Git or LFS client.
type request struct {
	*Host
	w     http.ResponseWriter
	r     *http.Request
	gate  forge.Gate
	repo  forge.Repo
	actor forge.Actor
	token string
}

func (h *Host) Handler(gate forge.Gate) http.Handler {
	mux := http.NewServeMux()
	route := func(method, path string, serve func(*request) error) {
		mux.HandleFunc(method+" /{namespace}/{repo}/"+path, func(w http.ResponseWriter, r *http.Request) {
			x := &request{Host: h, w: w, r: r, gate: gate}
			err := x.admit()
			if err == nil {
				err = serve(x)
			}
			if err == nil {
				return
			}
			if refusal.Status(err) == http.StatusUnauthorized {
				w.Header().Set("WWW-Authenticate", `Basic realm="dim"`)
			}
			http.Error(w, err.Error(), refusal.Status(err))
		})
	}
	route("GET", "info/refs", (*request).advertise)
	route("POST", "git-upload-pack", (*request).upload)
	route("POST", "git-receive-pack", (*request).receive)
	route("POST", "info/lfs/objects/batch", (*request).lfsBatch)
	route("GET", "info/lfs/objects/{oid}", (*request).lfsDownload)
	route("PUT", "info/lfs/objects/{oid}", (*request).lfsUpload)
	route("POST", "info/lfs/locks/verify", (*request).lfsNoLocks)
	return mux
}

func (x *request) admit() (err error) {
	if x.repo, x.token, err = forge.RepoOf(x.r); err != nil {
		return err
	}
	x.actor, err = x.gate.Admit(x.repo, x.token)
	return err
}

func (x *request) wantsV2() bool {
	return strings.Contains(x.r.Header.Get("Git-Protocol"), "version=2")
}

func (x *request) uploader() git.Repo {
	local := x.Local(x.repo).WithConfig("uploadpack.allowFilter=true", "uploadpack.allowReachableSHA1InWant=true")
	if x.wantsV2() {
		return local.WithEnv("GIT_PROTOCOL=version=2")
	}
	return local
}

func (x *request) reply(kind string) {
	x.w.Header().Set("Content-Type", "application/x-"+kind)
	x.w.Header().Set("Cache-Control", "no-cache")
}

func (x *request) advertise() error {
	service := x.r.URL.Query().Get("service")
	var local git.Repo
	switch service {
	case "git-upload-pack":
		if x.wantsV2() {
			return x.advertiseCapabilities()
		}
		local = x.uploader()
	case "git-receive-pack":
		local = x.receiver()
	default:
		return refusal.New("only Git's smart HTTP protocol is served")
	}
	refs, err := local.Output(x.r.Context(), nil, strings.TrimPrefix(service, "git-"), "--stateless-rpc", "--advertise-refs", ".")
	if err != nil {
		return err
	}
	x.reply(service + "-advertisement")
	banner := "# service=" + service + "\n"
	fmt.Fprintf(x.w, "%04x%s0000%s", len(banner)+4, banner, refs)
	return nil
}

// advertiseCapabilities answers from a cache, which saves each clone and fetch a run of git.
func (x *request) advertiseCapabilities() (err error) {
	x.mu.Lock()
	if len(x.capabilities) == 0 {
		x.capabilities, err = x.uploader().Output(x.r.Context(), nil, "upload-pack", "--stateless-rpc", "--advertise-refs", ".")
	}
	capabilities := x.capabilities
	x.mu.Unlock()
	if err == nil {
		x.reply("git-upload-pack-advertisement")
		_, _ = x.w.Write(capabilities)
	}
	return err
}

func (x *request) body(limit int64) (io.Reader, error) {
	if x.r.Header.Get("Content-Encoding") != "gzip" {
		return io.LimitReader(x.r.Body, limit), nil
	}
	plain, err := gzip.NewReader(x.r.Body)
	return io.LimitReader(plain, limit), refusal.Wrap(err)
}

func (x *request) upload() error {
	body, err := x.body(maxCommands)
	if err != nil {
		return err
	}
	control := http.NewResponseController(x.w)
	_ = control.EnableFullDuplex() // git may answer before it has read everything
	x.reply("git-upload-pack-result")
	var stderr strings.Builder
	cmd := x.uploader().Command(x.r.Context(), "upload-pack", "--stateless-rpc", ".")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = body, flusher{x.w, control}, &stderr
	if err := cmd.Run(); err != nil && x.r.Context().Err() == nil {
		log.Printf("upload-pack %s: %v: %q", x.repo.Path(), err, stderr.String())
	}
	return nil
}

// A flusher lets progress reach the client as git reports it.
type flusher struct {
	w       io.Writer
	control *http.ResponseController
}

func (f flusher) Write(data []byte) (int, error) {
	n, err := f.w.Write(data)
	if err != nil {
		return n, err
	}
	return n, f.control.Flush()
}
