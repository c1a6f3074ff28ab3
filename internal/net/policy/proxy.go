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

// URLFor returns the proxy for a destination, or nil if that is dialled directly.
func (p Proxy) URLFor(d Destination) *url.URL {
	if p.URL == "" || strings.HasSuffix(d.Name, ".localhost") {
		return nil
	}
	choose := (&httpproxy.Config{HTTPSProxy: p.URL, NoProxy: p.Except}).ProxyFunc()
	const httpsPort = 443
	proxy, _ := choose(&url.URL{Scheme: "https", Host: WithPort(d.Host(), cmp.Or(d.Port, httpsPort))})
	return proxy
}

// Takes reports whether connections to a destination go through the proxy.
func (p Proxy) Takes(d Destination) bool { return p.URLFor(d) != nil }
