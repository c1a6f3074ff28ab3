package policy

import (
	"cmp"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpproxy"
)

// A Proxy is the host's HTTPS_PROXY and NO_PROXY.
type Proxy struct {
	URL    string `json:"url,omitempty"`
	Except string `json:"except,omitempty"`
}

func hostProxy() Proxy {
	config := httpproxy.FromEnvironment()
	if config.HTTPSProxy == "" {
		return Proxy{}
	}
	return Proxy{config.HTTPSProxy, config.NoProxy}
}

func (p Proxy) URLFor(t Destination) *url.URL {
	if p.URL == "" || strings.HasSuffix(t.Name, ".localhost") {
		return nil
	}
	choose := (&httpproxy.Config{HTTPSProxy: p.URL, NoProxy: p.Except}).ProxyFunc()
	proxy, _ := choose(&url.URL{Scheme: "https", Host: WithPort(t.Host(), cmp.Or(t.Port, 443))})
	return proxy
}

func (p Proxy) Takes(t Destination) bool { return p.URLFor(t) != nil }
