package ingress

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"paddock/internal/dim/project"
)

func TestEachSubdomainHasOneOwner(t *testing.T) {
	name := rapid.StringMatching(`[ab][ab._-]{0,4}`)
	rapid.Check(t, func(t *rapid.T) {
		one, two := name.Draw(t, "one"), name.Draw(t, "two")
		all := []project.WorkspaceGrant{{Workspace: one}, {Workspace: two}}
		own := prefixOf(one) + "0"
		if err := checkPrefix(one, own, nil); err != nil || !isLabel(own) {
			t.Fatalf("%s cannot have %s: %v", one, own, err)
		}
		label := prefixOf(one) + rapid.StringMatching(`[ab-]{0,4}[ab0]`).Draw(t, "rest")
		if checkPrefix(one, label, all) == nil && checkPrefix(two, label, all) == nil && prefixOf(one) != prefixOf(two) {
			t.Fatalf("both may have %s", label)
		}
	})
}

func TestTakingASecretKeepsTheRest(t *testing.T) {
	pairs := rapid.SliceOf(rapid.StringMatching(`[a-z%;=_]{0,6}`))
	rapid.Check(t, func(t *rapid.T) {
		before, after := pairs.Draw(t, "before"), pairs.Draw(t, "after")
		given := rapid.SampledFrom([]string{"secret", "secre", "secrets", ""}).Draw(t, "given")
		query := strings.Join(slices.Concat(before, []string{linkKey + "=" + given}, after), "&")
		rest, found := takeSecret(query, "&", linkKey, "secret")
		if found != (given == "secret") || rest != strings.Join(slices.Concat(before, after), "&") {
			t.Fatalf("%s left %s, found: %t", query, rest, found)
		}
	})
}

const httpsArgument = `{"domain":"dev.example.test","listenHost":"::","listenPort":"auto","dnsProvider":"cf","dnsResolvers":["::1"],` +
	`"dnsArgument":{"zone":"example.test","value":"::1"},"routePolicy":{"driver":"webhook","argument":"{\"url\":\"unix:/p\"}"},` +
	`"staticRoutes":[{"subdomain":"git","upstream":"http://127.0.0.1:3300/"}],"access":"link"}`

func httpsSpec(argument string) (parsedSpec, error) {
	return parseSpec("x", Spec{Driver: DriverCaddy, Scheme: "https", Argument: Argument(argument)}, map[string]Provider{"cf": {driverCloudflare, `{"credential":"t"}`}})
}

// A damaged argument is refused, or else means the same once its port is saved.
func TestArgumentsSurviveSaving(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		from := rapid.IntRange(0, len(httpsArgument)).Draw(t, "from")
		to := min(from+rapid.IntRange(0, 3).Draw(t, "cut"), len(httpsArgument))
		p, err := httpsSpec(httpsArgument[:from] + rapid.StringMatching(`[a1"{.\n]?`).Draw(t, "put") + httpsArgument[to:])
		if err != nil {
			return
		}
		p.recordPort(8443)
		again, err := httpsSpec(string(p.Argument))
		if err != nil || !reflect.DeepEqual(p, again) {
			t.Fatalf("%+v became %+v: %v", p, again, err)
		}
	})
}

func TestHTTPSSettings(t *testing.T) {
	for more, want := range map[string]string{
		`"dnsArgument":{"zone":"ample.test","value":"::1"}`:                     "zone must be",
		`"dnsArgument":{"value":"::1"}`:                                         "zone must be",
		`"dnsArgument":{"zone":"example.test","value":"http://x"}`:              "value must be",
		`"dnsArgument":"zone=example.test"`:                                     "dnsArgument is not valid JSON",
		`"acmeEmail":"Ops <ops@example.test>"`:                                  "acmeEmail",
		`"acmeDirectory":"http://127.0.0.1/dir"`:                                "acmeDirectory",
		`"dnsResolvers":["ns.example.test"]`:                                    "dnsResolvers",
		`"staticRoutes":[{"subdomain":"a.b","upstream":"http://x"}]`:            "one DNS label",
		`"staticRoutes":[{"subdomain":"health","upstream":"http://x"}]`:         "one DNS label",
		`"staticRoutes":[{"subdomain":"a","upstream":"http://x/path"}]`:         "bare origin",
		`"staticRoutes":[{"subdomain":"a","upstream":"http://user:secret@x/"}]`: "bare origin",
		`"staticRoutes":[{"subdomain":"a","upstream":"x:80"}]`:                  "bare origin",
	} {
		if _, err := httpsSpec(strings.TrimSuffix(httpsArgument, "}") + "," + more + "}"); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: want %q, got %v", more, want, err)
		}
	}
}

func TestFindingAContainer(t *testing.T) {
	var all []container
	if err := json.Unmarshal([]byte(`[
		{"Id":"db12","Name":"/app-web-1","Config":{"Labels":{"com.docker.compose.service":"web","com.docker.compose.container-number":"1"}},"NetworkSettings":{"Networks":{"a":{"IPAddress":""},"b":{"IPAddress":"172.18.0.2"}}}},
		{"Id":"2","Name":"/app-web-run-1","Config":{"Labels":{"com.docker.compose.service":"web","com.docker.compose.container-number":"1","com.docker.compose.oneoff":"True"}}},
		{"Id":"6","Name":"/by-hand","Config":{"Labels":{"com.docker.compose.service":"web"}}},
		{"Id":"3","Name":"sidecar","HostConfig":{"NetworkMode":"container:db12"}},
		{"Id":"4","Name":"/app-api-1","Config":{"Labels":{"com.docker.compose.service":"api","com.docker.compose.container-number":"1"}}},
		{"Id":"5","Name":"/api","HostConfig":{"NetworkMode":"host"}}]`), &all); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"web": "172.18.0.2 <nil>", "sidecar": "172.18.0.2 <nil>", "api": "invalid IP <nil>", "app-api-1": "on no network", "db": "no container",
	} {
		c, err := pick(all, name)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(c.address(all))
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: want %q, got %q", name, want, got)
		}
	}
}
