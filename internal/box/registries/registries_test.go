package registries

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestNoLoginSurvivesInAListOfProxies(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var given, want strings.Builder
		var hosts []string
		for i := range rapid.IntRange(1, 4).Draw(t, "proxies") {
			host := fmt.Sprintf("%s.test:%d", rapid.StringMatching(`[a-z]{1,8}`).Draw(t, "host"), 1+i)
			login := url.UserPassword(rapid.String().Draw(t, "user"), rapid.String().Draw(t, "password")).String()
			separator := rapid.SampledFrom([]string{",", "|"}).Draw(t, "separator")
			fmt.Fprintf(&given, "https://%s@%s/mod?token=1%s", strings.ReplaceAll(login, ",", "%2C"), host, separator)
			fmt.Fprintf(&want, "https://%s/mod%s", host, separator)
			hosts = append(hosts, host)
		}
		q := &question{Set: newSet()}
		if got := q.addGoProxies(given.String() + "off"); got != want.String()+"off" || !slices.Equal(q.Hosts, hosts) {
			t.Fatalf("%s gave %s and %v", &given, got, q.Hosts)
		}
	})
}

func TestOnlyOneHostOnTheWebIsAllowed(t *testing.T) {
	for _, address := range []string{"", "/wheels", "file:///wheels", "ssh://git.test/index", "https://*/", "https://*.test/", "https://a.test:0/", "http://[::1]:8/"} {
		q := &question{Set: newSet()}
		q.addRegistry(address)
		if len(q.Hosts) > 0 {
			t.Errorf("%q allows %v", address, q.Hosts)
		}
	}
}

func TestATokenInThePathIsKeptOut(t *testing.T) {
	for path, isToken := range map[string]bool{
		"/1aB2cD-xYzKqRtWmNpLs9/team/":           true,
		"/qWeRtyUIopAsdFGh/team/npm/":            true,
		"/0123456789abcdef/":                     true,
		"/repository/npm-all-proxies-2024/":      false,
		"/_packaging/InternalPackageFeed/npm/":   false,
		"/123e4567-e89b-12d3-a456-426614174000/": false,
	} {
		q := &question{Set: newSet()}
		if got := q.addRegistry("https://a.test" + path); (got == "") != isToken {
			t.Errorf("%s gave %q", path, got)
		}
	}
}
