package urls_test

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"
)

// However a configured "local" leaves the file, the open built-in one does not inherit its URLs.
func TestGuardedURLsNeverFallOpen(t *testing.T) {
	w := newWorld(t)
	w.workspace("shop")
	config := filepath.Join(w.home, ".config", "dim", "external-urls.json")
	for _, edit := range []string{
		`echo '{"schemaVersion":1,"ingresses":{}}' >"$0"`,
		`: >"$0"`,
		`dim controller stop; rm "$0"`,
		`sed -i 's/"local"/"renamed"/' "$0"`,
	} {
		t.Log(edit)
		w.request("shop", "--subdomain", "shop--before")
		w.dim(adding("http", "local", "localhost", `"access":"link"`)...)
		w.expect(w.request("shop", "--subdomain", "shop--after"), http.StatusOK, "shop")
		w.run("sh", "-ec", edit, config)
		same(t, len(w.list()), 0)

		check(t, os.RemoveAll(config))
		port := parse(t, w.request("shop", "--subdomain", "shop--open")).Port()
		w.expect("http://shop--open.localhost:"+port, http.StatusOK, "shop")
		w.expect("http://shop--before.localhost:"+port, http.StatusNotFound, "")
		w.expect("http://shop--after.localhost:"+port, http.StatusNotFound, "")
	}
}
