//go:build backends

package programs

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// Each script in testdata/managers uses real version and package managers. The folder
// $WORK/registry is served at $REGISTRY, on the port $PORT, and $REAL_HOME is the user's own.
func TestBackendManagers(t *testing.T) {
	params := scripts("testdata/managers")
	setUp := params.Setup
	params.Setup = func(env *testscript.Env) error {
		server := httptest.NewServer(http.FileServer(http.Dir(filepath.Join(env.WorkDir, "registry"))))
		env.Defer(server.Close)
		address, err := url.Parse(server.URL)
		if err != nil {
			return err
		}
		env.Setenv("REGISTRY", server.URL)
		env.Setenv("PORT", address.Port())
		env.Setenv("REAL_HOME", os.Getenv("HOME"))
		return setUp(env)
	}
	testscript.Run(t, params)
}
