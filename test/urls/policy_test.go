package urls_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"paddock/test/harness"
)

func webhookAt(url string) string {
	return fmt.Sprintf(`"routePolicy":{"driver":"webhook","argument":%q}`, fmt.Sprintf(`{"url":%q}`, url))
}

func judge(w http.ResponseWriter, r *http.Request) {
	var q struct {
		Workspace                           struct{ ID, Name string }
		Ingress, RequestedSubdomain, Domain string
	}
	if json.NewDecoder(r.Body).Decode(&q) != nil || q.Workspace.ID == "" {
		return
	}
	switch q.RequestedSubdomain {
	case "denied":
		fmt.Fprintf(w, `{"allow":false,"reason":"not for %s on %s at %s"}`, q.Workspace.Name, q.Ingress, q.Domain)
	case "renamed":
		fmt.Fprint(w, `{"allow":true,"subdomain":"chosen"}`)
	case "dotted":
		fmt.Fprint(w, `{"allow":true,"subdomain":"a.b"}`)
	case "garbled":
		fmt.Fprint(w, `{"allow":true,`)
	case "failing":
		http.Error(w, `{"allow":true}`, http.StatusInternalServerError)
	case "silent":
		<-r.Context().Done()
	default:
		fmt.Fprint(w, `{"allow":true}`)
	}
}

func TestWebhookPolicy(t *testing.T) {
	w := newWorld(t)
	w.dim("admin", "grant", "issue", "acme", "one")
	w.dim("admin", "grant", "issue", "acme", "two")
	hook := httptest.NewServer(http.HandlerFunc(judge))
	defer hook.Close()
	w.dim(adding("http", "lan", "dev.example.test", webhookAt(hook.URL+"/?key=private"))...)
	w.says(2, "their routePolicy must be the same", adding("http", "twin", "dev.example.test", "")...)
	w.dim(adding("http", "twin", "dev.example.test", webhookAt(hook.URL+"/?key=private"))...)

	w.says(0, "http://one--0.dev.example.test:", requesting("one", "--ingress", "lan")...)
	for _, c := range []struct {
		workspace, ingress, subdomain string
		status                        int
		text                          string
	}{
		{"one", "lan", "shop", 0, "http://shop.dev.example.test:"},
		{"one", "twin", "shop", 0, "http://shop.dev.example.test:"},
		{"one", "lan", "renamed", 0, "http://chosen.dev"},
		{"two", "lan", "shop", 2, "bound to another target"},
		{"two", "twin", "renamed", 2, "bound to another target"},
		{"two", "lan", "health", 2, "bound to another target"},
		{"two", "lan", "denied", 2, "not for two on lan at dev.example.test"},
		{"two", "lan", "dotted", 2, "not one DNS label"},
		{"two", "lan", "garbled", 2, "failed, which denies"},
		{"two", "lan", "failing", 2, "500"},
		{"two", "lan", "silent", 2, "no answer within 5s"},
	} {
		w.says(c.status, c.text, requesting(c.workspace, "--ingress", c.ingress, "--subdomain", c.subdomain)...)
	}
	hook.Close()
	same(t, strings.Contains(w.says(2, "failed, which denies", requesting("two", "--ingress", "lan")...), "private"), false)
	same(t, len(w.list("--workspace", "two")), 0)

	socket := filepath.Join(w.home, "policy.sock")
	listener, err := net.Listen("unix", socket)
	check(t, err)
	defer listener.Close()
	go func() { _ = http.Serve(listener, http.HandlerFunc(judge)) }()
	w.dim(adding("http", "near", "near.example.test", webhookAt("unix:"+socket))...)
	w.says(0, "http://chosen.near.example.test:", requesting("two", "--ingress", "near", "--subdomain", "renamed")...)
}

// A port of the host that the workspace was given is not the workspace's to show.
func TestHostPortsGetNoURL(t *testing.T) {
	w := newWorld(t)
	database := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "of the host") }))
	defer database.Close()
	port := parse(t, database.URL).Port()
	w.project("near", "host_ports: ["+port+"]")
	w.dim("workspace", "create", "near", "web")
	harness.NeedProgram(t, "curl")
	same(t, w.in("web", "curl -fsS "+database.URL), "of the host")
	w.expect(w.request("web", "--port", port), http.StatusBadGateway, "is among its host_ports")
}
