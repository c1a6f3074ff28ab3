package urls_test

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
)

func TestLifeOfAURL(t *testing.T) {
	w := newWorld(t)
	w.workspace("my.app")
	url := w.in("my.app", "dim external-url request --port 3000")
	if !regexp.MustCompile(`^http://my-app--0\.localhost:\d+/$`).MatchString(url) {
		t.Fatalf("the first URL is %s", url)
	}
	w.expect(url, http.StatusOK, "my.app")
	w.expect(strings.Replace(url, "--0", "--1", 1), http.StatusNotFound, "No workspace has this URL")
	w.expect(strings.Replace(url, ".localhost", ".example.test", 1), http.StatusNotFound, "No workspace")
	w.expect(strings.Replace(url, "my-app--0.localhost", "MY-APP--0.LOCALHOST.", 1), http.StatusOK, "my.app")
	w.says(0, "my-app--0.localhost", "project", "log", "acme")

	idle := w.request("my.app", "--port", "4000", "--path", "docs/a b")
	same(t, idle, strings.Replace(url, "--0", "--1", 1)+"docs/a%20b")
	w.expect(idle, http.StatusBadGateway, "Nothing listens on port 4000 in workspace my.app")

	w.dim("controller", "restart")
	w.expect(url, http.StatusOK, "my.app")

	w.dim("workspace", "stop", "my.app")
	w.expect(url, http.StatusBadGateway, "Workspace my.app is stopped")
	w.dim("controller", "restart")
	w.expect(w.request("my.app"), http.StatusBadGateway, "is stopped")
	w.dim("workspace", "start", "my.app")
	w.serve("my.app", "again [::1]:3000")
	w.expect(url, http.StatusOK, "again")

	// Revoking ends open connections, and frees the number.
	socket := w.talk(url, "again")
	w.in("my.app", "dim external-url revoke "+w.list()[0].ID)
	expectEnd(t, socket)
	w.expect(url, http.StatusNotFound, "revoked")
	same(t, w.request("my.app"), url)

	w.dim("workspace", "discard", "my.app", "--yes")
	w.expect(url, http.StatusNotFound, "revoked")
	w.dim("workspace", "create", "acme", "my.app")
	w.dim("controller", "restart")
	same(t, len(w.list()), 0)
}

func TestWhatPassesThrough(t *testing.T) {
	w := newWorld(t)
	w.workspace("web")
	url := w.request("web")

	const uri = "/request?a=1;b=%zz&c=%2F"
	seen := w.seen(url+uri[1:], "X-Forwarded-For", "192.0.2.9", "X-Forwarded-Proto", "ftp", "Forwarded", "for=192.0.2.9", "Cookie", "a=b", "Connection", "X-Hop", "X-Hop", "1")
	host := parse(t, url).Host
	for name, want := range map[string]string{
		"Host": host, "X-Forwarded-Host": host, "X-Forwarded-Proto": "http", "X-Forwarded-For": "127.0.0.1", "Forwarded": "", "Uri": uri, "Cookie": "a=b", "X-Hop": "",
	} {
		same(t, name+": "+seen.Get(name), name+": "+want)
	}

	for _, path := range []string{"stream", "stream?length"} {
		response, err := w.send(http.MethodGet, url+path, nil)
		check(t, err)
		lines := bufio.NewScanner(response.Body)
		lines.Scan()
		same(t, lines.Text(), "first")
		w.expect(url+"release", http.StatusOK, "")
		lines.Scan()
		same(t, lines.Text(), "second")
	}

	// Far more than the sockets hold, so both directions must move at once.
	upload := make([]byte, 32<<20)
	_, _ = rand.Read(upload)
	response, err := w.send(http.MethodPost, url+"echo", bytes.NewReader(upload))
	check(t, err)
	echoed, err := io.ReadAll(response.Body)
	check(t, err)
	same(t, bytes.Equal(echoed, upload), true)

	if response, err = w.send(http.MethodGet, url+"broken", nil); err == nil {
		if _, err = io.ReadAll(response.Body); err == nil {
			t.Fatal("a reply that was cut short looks complete")
		}
	}
	response, err = w.send(http.MethodHead, url+"large", nil)
	check(t, err)
	same(t, response.ContentLength, 256<<10)
	w.talk(url, "web")

	w.serve("web", "secure 127.0.0.1:3443 tls")
	w.expect(w.request("web", "--port", "3443", "--protocol", "https"), http.StatusOK, "secure")
	w.expect(w.request("web", "--protocol", "https"), http.StatusBadGateway, "gave no valid HTTPS reply")
}

func TestWorkspacesStayApart(t *testing.T) {
	w := newWorld(t)
	w.workspace("a")
	w.workspace("a--b")
	mine, theirs := w.request("a"), w.request("a--b")
	same(t, w.in("a", "dim external-url list --json | grep -c '\"url\"'"), "1")
	same(t, len(w.list()), 2)
	id := w.list("--workspace", "a--b")[0].ID
	for command, refusal := range map[string]string{
		"request --port 3000 --subdomain a--b--7":            "kept for another workspace",
		"request --port 3000 --subdomain shop":               "must start with a--",
		"request --port 3001 --subdomain a--0":               "bound to another target",
		"request --port 3000 --workspace a--b":               "cannot act for a--b",
		"list --workspace a--b":                              "cannot act for a--b",
		"discover --workspace a--b":                          "cannot act for a--b",
		"revoke " + id:                                       "has no URL with the id",
		"ingress list":                                       "only the person on the host",
		"dns-provider list":                                  "only the person on the host",
		"ingress add http --name x --argument {}":            "only the person on the host",
		"request --port 80 --container http://127.0.0.1:80/": "invalid container name",
	} {
		w.says(2, refusal, append([]string{"exec", "a", "--", "dim", "external-url"}, strings.Fields(command)...)...)
	}
	same(t, w.request("a", "--subdomain", "A--0"), mine)

	// A port means the workspace's, though the host listens on it.
	_, port := occupy(t, "0")
	w.expect(w.request("a", "--port", port), http.StatusBadGateway, "Nothing listens")

	w.in("a", "dim external-url revoke --all")
	w.expect(mine, http.StatusNotFound, "")
	w.expect(theirs, http.StatusOK, "a--b")

	var all sync.WaitGroup
	for range 6 {
		all.Go(func() {
			if _, err := w.try(append([]string{"dim"}, requesting("a")...)...); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	for i, e := range w.list("--workspace", "a") {
		same(t, e.Subdomain, fmt.Sprint("a--", i))
	}

	// One workspace's damaged record blocks only that workspace.
	check(t, os.WriteFile(filepath.Join(w.home, ".local/state/dim/plugins/external-urls/urls/a.json"), []byte("{"), 0o600))
	w.dim("controller", "restart")
	w.expect(theirs, http.StatusOK, "a--b")
	w.says(1, "revoke --all", requesting("a")...)
	w.dim("external-url", "revoke", "--all", "--workspace", "a")
	same(t, w.request("a"), mine)
}

func TestChangingIngresses(t *testing.T) {
	w := newWorld(t)
	w.workspace("web")
	controller := w.dim("admin", "service", "ensure")
	local := w.request("web")
	w.dim(adding("http", "lan", "dev.example.test", "")...)
	w.expect(local, http.StatusOK, "web")
	w.says(2, "choose an ingress: lan, local", requesting("web")...)
	url := w.request("web", "--ingress", "lan")
	port := parse(t, url).Port()
	same(t, url, "http://web--0.dev.example.test:"+port+"/")
	w.says(0, "ok\t", "external-url", "ingress", "verify", "lan")

	_, busy := occupy(t, "0")
	w.says(2, "127.0.0.1:"+busy+" is in use", adding("http", "lan", "dev.example.test", `"listenPort":`+busy)...)
	w.says(2, "is in use", adding("http", "second", "two.example.test", `"listenPort":`+port)...)
	w.says(2, "not an address of this machine", adding("http", "lan", "dev.example.test", `"listenHost":"192.0.2.1"`)...)
	w.says(2, "not valid JSON", adding("http", "lan", "dev.example.test", `publicPort`)...)
	w.expect(url, http.StatusOK, "web")

	// A replacement keeps the port and the URLs.
	w.dim(append(adding("http", "lan", "new.example.test", `"listenHost":"0.0.0.0","publicPort":443`), "--scheme", "https")...)
	same(t, w.list()[1].URL, "https://web--0.new.example.test/")
	w.expect(url, http.StatusNotFound, "")
	same(t, w.seen("http://web--0.new.example.test:"+port+"/request").Get("X-Forwarded-Proto"), "https")
	same(t, w.dim("admin", "service", "ensure"), controller)

	// An edit by hand counts too, and a broken one changes nothing.
	path := filepath.Join(w.home, ".config/dim/external-urls.json")
	check(t, os.WriteFile(path, []byte("{\n  oops"), 0o600))
	w.says(2, "external-urls.json is not valid JSON at line 2, column 3", "external-url", "ingress", "list")
	w.request("web", "--ingress", "lan")
	check(t, os.WriteFile(path, []byte("\ufeff"+`{"schemaVersion":1,"ingresses":{"lan":{"driver":"http","scheme":"http",`+"\r\n"+
		`"argument":{"domain":"dev.example.test","listenHost":"127.0.0.1","listenPort":`+port+`}}}}`), 0o600))
	same(t, w.list()[1].URL, url)

	// While their ports are taken, the built-in ingress moves and the other waits.
	w.dim("controller", "stop")
	occupy(t, parse(t, local).Port())
	squatter, _ := occupy(t, port)
	urls := w.list()
	w.expect(urls[0].URL, http.StatusOK, "web")
	same(t, urls[1].URL == "" && strings.Contains(urls[1].Error, "is in use"), true)
	w.says(0, "is in use", "external-url", "ingress", "list")
	w.says(2, "is in use", requesting("web", "--ingress", "lan")...)
	check(t, squatter.Close())
	w.expect(w.list()[1].URL, http.StatusOK, "web")

	socket := w.talk(url, "web")
	w.says(0, "Revoked web--0 of workspace web", "external-url", "ingress", "remove", "lan")
	expectEnd(t, socket)
	same(t, len(w.list()), 1)
	occupy(t, port)
}

func TestSecretLinks(t *testing.T) {
	w := newWorld(t)
	w.workspace("web")
	w.dim("admin", "grant", "issue", "acme", "other")
	w.dim(adding("http", "lan", "dev.example.test", "")...)
	url, sibling, stranger := w.request("web"), w.request("web"), w.request("other")
	socket := w.talk(url, "web")
	w.dim(adding("http", "lan", "dev.example.test", `"access":"link"`)...)
	expectEnd(t, socket)

	urls := w.list("--workspace", "web")
	secret, siblings := parse(t, urls[0].URL).RawQuery, parse(t, urls[1].URL).RawQuery
	for _, query := range []string{"", "?dim_link=", "?" + siblings, "?" + secret[:len(secret)-1]} {
		w.expect(url+query, http.StatusForbidden, "needs its secret link")
	}
	w.expect(url, http.StatusForbidden, "secret link", "Cookie", siblings)
	same(t, w.seen(url+"request?a=1&"+secret+"&b=2").Get("Uri"), "/request?a=1&b=2")

	response, _ := w.expect(url+"/elsewhere.test/?x=1&"+secret, http.StatusSeeOther, "", "Accept", "text/html")
	same(t, response.Header.Get("Location"), url+"/elsewhere.test/?x=1")
	cookie := response.Cookies()[0]
	same(t, cookie.HttpOnly && cookie.Domain == "", true)
	jar := "a=1; " + cookie.Name + "=" + cookie.Value + "; b=2"
	same(t, w.seen(url+"request", "Cookie", jar).Get("Cookie"), "a=1; b=2")
	w.expect(url, http.StatusOK, "web", "Cookie", jar, "Origin", strings.TrimSuffix(sibling, "/"))
	w.expect(url, http.StatusForbidden, "secret link", "Cookie", jar, "Origin", strings.TrimSuffix(stranger, "/"))

	w.dim("controller", "restart")
	w.expect(url, http.StatusOK, "web", "Cookie", jar)
	w.says(2, "name the workspace", "external-url", "revoke", "--all")
	w.dim("external-url", "revoke", urls[0].ID)
	w.says(2, "no URL has the id", "external-url", "revoke", urls[0].ID)
	same(t, strings.HasPrefix(w.request("web"), url+"?dim_link="), true)
	w.expect(url, http.StatusForbidden, "secret link", "Cookie", jar)
}
