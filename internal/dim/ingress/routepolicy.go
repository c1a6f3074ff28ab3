package ingress

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"paddock/internal/dim/project"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/wire"
)

const (
	webhookTimeout  = 5 * time.Second
	maxWebhookReply = 64 << 10
)

// A routePolicy decides which subdomains a workspace may have.
type routePolicy struct {
	Driver   string   `json:"driver"`
	Argument Argument `json:"argument,omitempty"`
}

// parse returns the webhook, if the policy is one.
func (p routePolicy) parse() (*url.URL, error) {
	switch {
	case p == routePolicy{}, p.Driver == "workspace-prefix":
		return nil, nil
	case p.Driver != "webhook":
		return nil, fmt.Errorf("unknown routePolicy driver %q (known: workspace-prefix, webhook)", p.Driver)
	}
	hook, err := decodeStrictly[struct {
		URL string `json:"url"`
	}]("routePolicy's argument", p.Argument)
	if err != nil {
		return nil, err
	}
	parsed, err := url.Parse(hook.URL)
	if err != nil || !isWeb(parsed) && (parsed.Scheme != "unix" || parsed.Host != "" || !filepath.IsAbs(parsed.Path)) {
		return nil, errors.New("routePolicy's url must be an HTTP(S) URL, or unix:/PATH")
	}
	return parsed, nil
}

// prefixOf returns the text with which a workspace's subdomains start.
func prefixOf(workspace string) string {
	return strings.Map(func(r rune) rune {
		if outsideLabel(r) {
			return '-'
		}
		return r
	}, workspace) + "--"
}

// checkPrefix is the default policy. The longest prefix wins, so that the
// workspace a cannot take a--b--0 from the workspace a--b.
func checkPrefix(workspace, label string, all []project.WorkspaceGrant) error {
	prefix := prefixOf(workspace)
	if !strings.HasPrefix(label, prefix) {
		return refusal.New("the subdomain of workspace %s must start with %s, as in %[2]s%s", workspace, prefix, label)
	}
	for _, other := range all {
		if theirs := prefixOf(other.Workspace); len(theirs) > len(prefix) && strings.HasPrefix(label, theirs) {
			return refusal.New("the subdomain %s is kept for another workspace: choose another", label)
		}
	}
	return nil
}

type webhookRequest struct {
	Workspace struct {
		ID   string `json:"id"`
		Name string `json:"name"`
	} `json:"workspace"`
	Ingress            string `json:"ingress"`
	RequestedSubdomain string `json:"requestedSubdomain"`
	Domain             string `json:"domain"`
}

type webhookReply struct {
	Allow     bool   `json:"allow"`
	Reason    string `json:"reason"`
	Subdomain string `json:"subdomain"`
}

// askWebhook returns the subdomain that the workspace gets. Any failure denies.
func (p *parsedSpec) askWebhook(ctx context.Context, grant project.WorkspaceGrant, label string) (string, error) {
	q := webhookRequest{Ingress: p.name, RequestedSubdomain: label, Domain: p.Domain}
	q.Workspace.ID, q.Workspace.Name = grant.ID, grant.Workspace
	v, err := post(ctx, *p.webhook, q)
	chosen := cmp.Or(strings.ToLower(v.Subdomain), label)
	switch {
	case err != nil:
		return "", refusal.New("the route policy of ingress %s failed, which denies %s: %w", p.name, label, err)
	case !v.Allow:
		return "", refusal.New("the route policy of ingress %s denies %s: %s", p.name, label, cmp.Or(v.Reason, "it gave no reason"))
	case !isLabel(chosen):
		return "", refusal.New("the route policy of ingress %s chose %q, which is not one DNS label", p.name, chosen)
	}
	return chosen, nil
}

// post uses a bare transport: it follows no redirect, and its errors leave out
// the URL, which may hold a secret that the workspace must not read.
func post(ctx context.Context, hook url.URL, q webhookRequest) (v webhookReply, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, webhookTimeout, fmt.Errorf("no answer within %s", webhookTimeout))
	defer cancel()
	transport := &http.Transport{DisableKeepAlives: true}
	if socket := hook.Path; hook.Scheme == "unix" {
		transport.DialContext = func(context.Context, string, string) (net.Conn, error) { return wire.DialStream(socket) }
		hook = url.URL{Scheme: "http", Host: "localhost", Path: "/"}
	}
	body, _ := json.Marshal(q)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, hook.String(), bytes.NewReader(body))
	if err != nil {
		return v, err
	}
	request.Header.Set("Content-Type", "application/json")
	if password, given := hook.User.Password(); given {
		request.SetBasicAuth(hook.User.Username(), password)
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return v, err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return v, fmt.Errorf("it answered %s", response.Status)
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxWebhookReply)).Decode(&v); err != nil {
		return webhookReply{}, fmt.Errorf("read its answer: %w", err)
	}
	return v, nil
}
