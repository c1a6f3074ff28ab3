package ingress

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"time"

	"paddock/internal/net/policy"
	"paddock/internal/sys/refusal"
)

const (
	driverCloudflare = "cloudflare"
	cloudflareAPI    = "https://api.cloudflare.com/client/v4"
	apiTimeout       = 30 * time.Second
	maxAPIReply      = 1 << 20
)

// cloudflare keeps the wildcard record of one zone. The libdns provider, which
// answers the DNS-01 challenge, cannot read or set whether a record is proxied.
type cloudflare struct{ token, zone string }

type dnsRecord struct {
	ID      string `json:"id,omitempty"`
	Type    string `json:"type"`
	Name    string `json:"name"`
	Content string `json:"content"`
	Proxied bool   `json:"proxied"`
	TTL     int    `json:"ttl"`
}

func (r dnsRecord) String() string {
	if r.Proxied {
		return fmt.Sprintf("%s %s (proxied)", r.Type, r.Content)
	}
	return r.Type + " " + r.Content
}

func (r dnsRecord) matches(other dnsRecord) bool {
	return r.Type == other.Type && policy.NormalName(r.Content) == policy.NormalName(other.Content) && r.Proxied == other.Proxied
}

func (p Provider) client() (cloudflare, error) {
	if p.Driver != driverCloudflare {
		return cloudflare{}, refusal.New("unknown DNS provider driver %q (known: %s)", p.Driver, driverCloudflare)
	}
	argument, err := decodeStrictly[struct {
		Credential string `json:"credential"`
	}]("the DNS provider's argument", p.Argument)
	token := strings.TrimSpace(argument.Credential)
	if err == nil && (token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' })) {
		err = refusal.New(`the DNS provider's argument must be {"credential":"TOKEN"}, with an API token and no spaces`)
	}
	return cloudflare{token: token}, err
}

func parseRecord(domain string, text Argument) (zone string, record dnsRecord, err error) {
	argument, err := decodeStrictly[struct {
		Zone    string `json:"zone"`
		Value   string `json:"value"`
		Proxied bool   `json:"proxied"`
	}]("dnsArgument", text)
	if err != nil {
		return "", record, err
	}
	const automaticTTL = 1
	zone = policy.NormalName(argument.Zone)
	record = dnsRecord{Type: "CNAME", Name: "*." + domain, Content: policy.NormalName(argument.Value), Proxied: argument.Proxied, TTL: automaticTTL}
	switch address, notAddress := netip.ParseAddr(argument.Value); {
	case !strings.HasSuffix("."+domain, "."+zone):
		err = fmt.Errorf("dnsArgument: zone must be %s or a domain above it, not %q", domain, argument.Zone)
	case address.Is4():
		record.Type = "A"
	case notAddress == nil:
		record.Type, record.Content = "AAAA", address.String()
	case !isDomain(record.Content):
		err = fmt.Errorf("dnsArgument: value must be an IP address or a host name, not %q", argument.Value)
	}
	return zone, record, err
}

// Do sends a request for cloudflareAPI to wherever the environment puts it.
func (c cloudflare) Do(request *http.Request) (*http.Response, error) {
	base := strings.TrimSuffix(cmp.Or(os.Getenv("DIM_CLOUDFLARE_API_BASE"), cloudflareAPI), "/")
	target, err := url.Parse(base + strings.TrimPrefix(request.URL.String(), cloudflareAPI))
	if err != nil {
		return nil, fmt.Errorf("DIM_CLOUDFLARE_API_BASE: %w", err)
	}
	request.URL, request.Host = target, ""
	request.Header.Set("Authorization", "Bearer "+c.token)
	response, err := (&http.Client{Timeout: apiTimeout}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	// Replies end up in messages and the log.
	reply, err := io.ReadAll(io.LimitReader(response.Body, maxAPIReply))
	if response.StatusCode >= http.StatusBadRequest {
		reply = bytes.ReplaceAll(reply, []byte(c.token), []byte("[credential]"))
	}
	response.Body = io.NopCloser(bytes.NewReader(reply))
	return response, err
}

// callAPI gives the result of one call. Its body is the record, if there is one.
func callAPI[Result any](ctx context.Context, c cloudflare, method, path string, record *dnsRecord) (Result, error) {
	var reply struct {
		Success bool
		Errors  []struct{ Message string }
		Result  Result
	}
	var body []byte
	if record != nil {
		body, _ = json.Marshal(record)
	}
	request, err := http.NewRequestWithContext(ctx, method, cloudflareAPI+path, bytes.NewReader(body))
	if err != nil {
		return reply.Result, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := c.Do(request)
	if err != nil {
		return reply.Result, fmt.Errorf("reach Cloudflare: %w", err)
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(&reply); err == nil && reply.Success {
		return reply.Result, nil
	}
	said := response.Status
	for _, failure := range reply.Errors {
		said += ": " + failure.Message
	}
	return reply.Result, refusal.New("Cloudflare answered %s", said)
}

// find returns the path of the zone's records, and the one with the name, if any.
func (c cloudflare) find(ctx context.Context, name string) (string, *dnsRecord, error) {
	zones, err := callAPI[[]struct{ ID string }](ctx, c, http.MethodGet, "/zones?name="+url.QueryEscape(c.zone), nil)
	if err == nil && len(zones) != 1 {
		err = refusal.New("the credential sees %d zones of that name: it needs Zone Read and DNS Edit on exactly one", len(zones))
	}
	if err != nil {
		return "", nil, fmt.Errorf("find the DNS zone %s: %w", c.zone, err)
	}
	path := "/zones/" + url.PathEscape(zones[0].ID) + "/dns_records"
	records, err := callAPI[[]dnsRecord](ctx, c, http.MethodGet, path+"?name="+url.QueryEscape(name), nil)
	switch {
	case err != nil:
		return "", nil, fmt.Errorf("read the DNS record %s: %w", name, err)
	case len(records) > 1:
		return "", nil, refusal.New("%s has %d DNS records: leave at most one", name, len(records))
	case len(records) == 1:
		return path, &records[0], nil
	}
	return path, nil, nil
}

// ensure returns the record that it replaced, if any.
func (c cloudflare) ensure(ctx context.Context, want dnsRecord) (replaced *dnsRecord, err error) {
	path, have, err := c.find(ctx, want.Name)
	if err != nil || have != nil && have.matches(want) {
		return nil, err
	}
	method := http.MethodPost
	if have != nil {
		method, path = http.MethodPut, path+"/"+url.PathEscape(have.ID)
	}
	if _, err = callAPI[dnsRecord](ctx, c, method, path, &want); err != nil {
		return nil, fmt.Errorf("set the DNS record %s: %w", want.Name, err)
	}
	return have, nil
}

func (c cloudflare) compare(ctx context.Context, want dnsRecord) error {
	switch _, have, err := c.find(ctx, want.Name); {
	case err != nil:
		return err
	case have == nil:
		return fmt.Errorf("the DNS record %s is missing: add the ingress again to make it", want.Name)
	case !have.matches(want):
		return fmt.Errorf("the DNS record %s is %s, not %s: add the ingress again to set it", want.Name, have, want)
	}
	return nil
}

var errRecordChanged = errors.New("someone else has changed it")

// remove deletes the record only while it is the one that we made.
func (c cloudflare) remove(ctx context.Context, ours dnsRecord) error {
	path, have, err := c.find(ctx, ours.Name)
	switch {
	case err != nil || have == nil:
		return err
	case !have.matches(ours):
		return fmt.Errorf("%w to %s", errRecordChanged, have)
	}
	if _, err = callAPI[dnsRecord](ctx, c, http.MethodDelete, path+"/"+url.PathEscape(have.ID), nil); err != nil {
		return fmt.Errorf("delete the DNS record %s: %w", ours.Name, err)
	}
	return nil
}
