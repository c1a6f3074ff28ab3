package ingress

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"net/mail"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"paddock/internal/net/policy"
	"paddock/internal/sys/refusal"
)

const (
	driverHTTP = "http"
	// DriverCaddy serves HTTPS. It has the name and settings that DIM gave it, and runs no Caddy.
	DriverCaddy = "caddy"
	accessLink  = "link"
	// healthLabel is the subdomain that verify asks for.
	healthLabel = "health"
	maxLabel    = 63
)

// settings are an ingress's argument.
type settings struct {
	Domain       string      `json:"domain"`
	ListenHost   string      `json:"listenHost"`
	ListenPort   listenPort  `json:"listenPort"`
	PublicPort   *int        `json:"publicPort,omitempty"`
	UpstreamMode string      `json:"upstreamMode,omitempty"`
	RoutePolicy  routePolicy `json:"routePolicy,omitzero"`
	Access       string      `json:"access,omitempty"`

	DNSProvider   string        `json:"dnsProvider,omitempty"`
	DNSArgument   Argument      `json:"dnsArgument,omitempty"`
	DNSResolvers  []string      `json:"dnsResolvers,omitempty"`
	ACMEEmail     string        `json:"acmeEmail,omitempty"`
	ACMEDirectory string        `json:"acmeDirectory,omitempty"`
	StaticRoutes  []staticRoute `json:"staticRoutes,omitempty"`
}

// A listenPort is a port number, or autoPort. Zero means that none was given.
type listenPort int

const autoPort listenPort = -1

func (p *listenPort) UnmarshalJSON(data []byte) error {
	text := strings.Trim(string(data), `"`)
	number, err := strconv.ParseUint(text, 10, 16)
	*p = listenPort(number)
	if text == "auto" {
		*p = autoPort
	} else if err != nil || number == 0 {
		return fmt.Errorf(`listenPort must be from 1 to 65535, or "auto", not %s`, data)
	}
	return nil
}

type staticRoute struct {
	Subdomain string `json:"subdomain"`
	Upstream  string `json:"upstream"`
}

// A parsedSpec is an ingress, checked and ready to be opened.
type parsedSpec struct {
	Spec
	settings
	name    string
	builtin bool
	webhook *url.URL // nil for the workspace-prefix policy

	// For the caddy driver.
	dns     cloudflare
	record  dnsRecord
	statics map[string]*url.URL
	// recordSet spares the frontend a second look at the record.
	recordSet bool
}

func isLabel(text string) bool {
	return text != "" && len(text) <= maxLabel && text[0] != '-' && text[len(text)-1] != '-' && strings.IndexFunc(text, outsideLabel) < 0
}

func outsideLabel(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '-' }

// isDomain leaves room for a label in front.
func isDomain(text string) bool {
	_, notAddress := netip.ParseAddr(text)
	return notAddress != nil && len(text) < 253-maxLabel && !slices.ContainsFunc(strings.Split(text, "."), func(label string) bool { return !isLabel(label) })
}

func checkName(what, name string) error {
	if len(name) > maxLabel || !isLabel(strings.TrimRight(name, "-")) {
		return refusal.New("invalid %s name %q: use up to %d of a-z, 0-9 and -, starting with a letter or digit", what, name, maxLabel)
	}
	return nil
}

func parseSpec(name string, spec Spec, providers map[string]Provider) (p parsedSpec, err error) {
	if err := checkName("ingress", name); err != nil {
		return p, err
	}
	p = parsedSpec{Spec: spec, name: name}
	if err := p.parse(providers); err != nil {
		return p, refusal.New("ingress %s: %w", name, err)
	}
	return p, nil
}

func (p *parsedSpec) parse(providers map[string]Provider) (err error) {
	switch {
	case p.Driver != driverHTTP && p.Driver != DriverCaddy:
		return fmt.Errorf("unknown driver %q (known: %s, %s)", p.Driver, driverHTTP, DriverCaddy)
	case p.Scheme != "http" && p.Scheme != "https":
		return fmt.Errorf("the scheme must be http or https, not %q", p.Scheme)
	case p.Driver == DriverCaddy && p.Scheme != "https":
		return fmt.Errorf("the %s driver needs --scheme https", DriverCaddy)
	}
	if p.settings, err = decodeStrictly[settings]("the argument", p.Argument); err != nil {
		return err
	}
	p.Domain = policy.NormalName(p.Domain)
	_, notAddress := netip.ParseAddr(p.ListenHost)
	switch {
	case p.Domain == "" || p.ListenHost == "" || p.ListenPort == 0:
		return fmt.Errorf("the argument needs domain, listenHost and listenPort, as in %s", `{"domain":"dev.example.org","listenHost":"127.0.0.1","listenPort":"auto"}`)
	case !isDomain(p.Domain):
		return fmt.Errorf("domain must be a DNS name such as dev.example.org, with no scheme, port or *, not %q", p.Domain)
	case notAddress != nil && p.ListenHost != "localhost":
		return fmt.Errorf("listenHost must be an IP address, such as 127.0.0.1 or 0.0.0.0, not %q", p.ListenHost)
	case p.PublicPort != nil && !isPort(*p.PublicPort):
		return fmt.Errorf("publicPort must be from 1 to 65535, not %d", *p.PublicPort)
	case !slices.Contains([]string{"", "container-ip", "container-dns"}, p.UpstreamMode):
		return fmt.Errorf("upstreamMode must be container-ip or container-dns, not %q", p.UpstreamMode)
	case !slices.Contains([]string{"", "open", accessLink}, p.Access):
		return fmt.Errorf("access must be open or link, not %q", p.Access)
	}
	if p.webhook, err = p.RoutePolicy.parse(); err != nil {
		return err
	}
	if p.Driver == DriverCaddy {
		return p.parseHTTPS(providers)
	}
	if p.DNSProvider+string(p.DNSArgument)+p.ACMEEmail+p.ACMEDirectory != "" || len(p.DNSResolvers)+len(p.StaticRoutes) > 0 {
		return fmt.Errorf("dnsProvider, dnsArgument, dnsResolvers, acmeEmail, acmeDirectory and staticRoutes belong to the %s driver", DriverCaddy)
	}
	return nil
}

func isPort(number int) bool { return number >= 1 && number <= 65535 }

func (p *parsedSpec) parseHTTPS(providers map[string]Provider) (err error) {
	if p.DNSProvider == "" || p.DNSArgument == "" {
		return fmt.Errorf("the %s driver needs dnsProvider and dnsArgument", DriverCaddy)
	}
	provider, known := providers[p.DNSProvider]
	if !known {
		return fmt.Errorf("unknown DNS provider %q: add it with `dim external-url dns-provider add`", p.DNSProvider)
	}
	if p.dns, err = provider.client(); err != nil {
		return err
	}
	if p.dns.zone, p.record, err = parseRecord(p.Domain, p.DNSArgument); err != nil {
		return err
	}
	if address, err := mail.ParseAddress(p.ACMEEmail); p.ACMEEmail != "" && (err != nil || address.Address != p.ACMEEmail) {
		return fmt.Errorf("acmeEmail must be a bare e-mail address, not %q", p.ACMEEmail)
	}
	if directory, err := url.Parse(p.ACMEDirectory); p.ACMEDirectory != "" && (err != nil || directory.Scheme != "https" || directory.Host == "") {
		return fmt.Errorf("acmeDirectory must be an https URL, not %q", p.ACMEDirectory)
	}
	for i, resolver := range p.DNSResolvers {
		if _, err := netip.ParseAddr(resolver); err == nil {
			p.DNSResolvers[i] = net.JoinHostPort(resolver, "53")
		} else if _, err := netip.ParseAddrPort(resolver); err != nil {
			return fmt.Errorf("dnsResolvers must hold IP addresses, each with an optional port, not %q", resolver)
		}
	}
	p.statics = map[string]*url.URL{}
	for _, static := range p.StaticRoutes {
		label := strings.ToLower(static.Subdomain)
		origin, err := url.Parse(strings.TrimSuffix(static.Upstream, "/"))
		switch {
		case !isLabel(label) || p.reserves(label):
			return fmt.Errorf("staticRoutes: the subdomain %q must be one DNS label, used once, and not %s", static.Subdomain, healthLabel)
		case err != nil || !isWeb(origin) || *origin != url.URL{Scheme: origin.Scheme, Host: origin.Host}:
			return fmt.Errorf("staticRoutes: the upstream of %s must be a bare origin such as http://127.0.0.1:3000", label)
		}
		p.statics[label] = origin
	}
	return nil
}

func isWeb(u *url.URL) bool { return (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" }

// reserves reports whether no workspace may have the label.
func (p *parsedSpec) reserves(label string) bool {
	return label == healthLabel || p.statics[label] != nil
}

// agreesWith refuses two ingresses that would treat one name in two ways.
func (p *parsedSpec) agreesWith(other *parsedSpec) error {
	differs := ""
	switch {
	case p.Domain != other.Domain:
	case cmp.Or(p.UpstreamMode, "container-ip") != cmp.Or(other.UpstreamMode, "container-ip"):
		differs = "upstreamMode"
	case fmt.Sprint(p.webhook) != fmt.Sprint(other.webhook):
		differs = "routePolicy"
	case p.Driver == DriverCaddy && other.Driver == DriverCaddy && p.record != other.record:
		differs = "dnsArgument"
	}
	if differs != "" {
		return refusal.New("ingress %s shares the domain %s with ingress %s, so their %s must be the same", p.name, p.Domain, other.name, differs)
	}
	return nil
}

// recordPort writes the port that was chosen into the argument.
func (p *parsedSpec) recordPort(port int) {
	if p.ListenPort == autoPort {
		p.ListenPort = listenPort(port)
		text, _ := json.Marshal(p.settings)
		p.Argument = Argument(text)
	}
}

func (p *parsedSpec) listenAddress() string {
	return net.JoinHostPort(p.ListenHost, strconv.Itoa(max(int(p.ListenPort), 0)))
}

// origin is where visitors find a subdomain.
func (p *parsedSpec) origin(label string) string {
	port := int(p.ListenPort)
	if p.PublicPort != nil {
		port = *p.PublicPort
	}
	origin := p.Scheme + "://" + label + "." + p.Domain
	if port == int(autoPort) || port == 80 && p.Scheme == "http" || port == 443 && p.Scheme == "https" {
		return origin
	}
	return origin + ":" + strconv.Itoa(port)
}

// labelOf returns the subdomain that a Host header names, if it is one of ours.
func (p *parsedSpec) labelOf(host string) string {
	name, _, _ := strings.Cut(host, ":")
	label, domain, _ := strings.Cut(policy.NormalName(name), ".")
	if domain != p.Domain {
		return ""
	}
	return label
}
