package origin

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"paddock/internal/sys/version"
)

const manifestTypes = string(types.OCIImageIndex + "," + types.DockerManifestList + "," +
	types.OCIManifestSchema1 + "," + types.DockerManifestSchema2)

// A registry is one repository on a server.
type registry struct {
	name        name.Repository
	client      http.Client
	stallNotice *stallNotice
	credentials authn.Authenticator
	// helperErr is why we are anonymous although the user has a credential helper.
	helperErr error
}

func openRegistry(ctx context.Context, text string, note func(line string)) (*Image, error) {
	ref, guard, err := guardedTransport(text)
	if err != nil {
		return nil, err
	}
	r := &registry{name: ref.Context(), stallNotice: &stallNotice{host: ref.Context().RegistryStr(), note: note}}
	if err := r.findCredentials(ctx); err != nil {
		return nil, err
	}
	err = retry(ctx, func() (err error) {
		defer r.stallNotice.begin()()
		scopes := []string{ref.Scope(transport.PullScope)}
		r.client.Transport, err = transport.NewWithContext(ctx, r.name.Registry, r.credentials, transport.NewUserAgent(guard, "paddock/"+version.Number), scopes)
		return err
	})
	if err != nil {
		return nil, r.explain(err)
	}
	var doc document
	if digest, notDigest := v1.NewHash(ref.Identifier()); notDigest == nil {
		doc, err = parseDocument[document](repository(r.download).open(ctx, manifests, v1.Descriptor{Digest: digest}))
	} else {
		doc, err = parseDocument[document](r.download(ctx, manifests, ref.Identifier()))
	}
	if err != nil {
		return nil, err
	}
	image, err := follow(ctx, r.download, doc)
	if err == nil {
		image.Close = guard.inner.CloseIdleConnections
	}
	return image, err
}

// findCredentials lets a public pull go ahead if a helper is missing or fails: Docker
// Desktop leaves its name behind in config.json, and a keyring is locked over SSH.
func (r *registry) findCredentials(ctx context.Context) (err error) {
	r.credentials, err = authn.Resolve(ctx, authn.DefaultKeychain, r.name)
	// The helpers' library keeps only the text of a failure.
	if err != nil && strings.Contains(err.Error(), "error getting credentials") {
		r.credentials, r.helperErr = authn.Anonymous, err
	} else if err != nil {
		return fmt.Errorf("read the credentials for %s, as Docker's config.json sets them up: %w", r.name.RegistryStr(), err)
	}
	return nil
}

func (r *registry) download(ctx context.Context, kind, identifier string) (io.ReadCloser, error) {
	// The transport turns to plain HTTP if that is what answered on loopback.
	address := "https://" + r.name.RegistryStr() + "/v2/" + r.name.RepositoryStr() + "/" + kind + "/" + identifier
	d := &download{ctx: ctx, client: &r.client, stallNotice: r.stallNotice, address: address, accept: "*/*"}
	if kind == manifests {
		d.accept = manifestTypes
	}
	if err := retry(ctx, d.request); err != nil {
		return nil, r.explain(err)
	}
	return d, nil
}

// explain says what to do about a failed request.
func (r *registry) explain(err error) error {
	host := r.name.RegistryStr()
	var rejected *transport.Error
	var network *net.OpError
	var certificate *tls.CertificateVerificationError
	switch {
	case errors.As(err, &certificate):
		return fmt.Errorf("cannot trust %s: %w; if it has a private authority, name that file in SSL_CERT_FILE", host, certificate.Err)
	case errors.As(err, &rejected):
	case errors.As(err, &network):
		return fmt.Errorf("cannot reach %s: %w", host, network)
	case errors.Is(err, http.ErrSchemeMismatch) || errors.Is(err, errPlainHTTP):
		return fmt.Errorf("%s wants plain HTTP, which is for registries on loopback only: give it a certificate, or forward it to localhost", host)
	default:
		return err
	}
	var said []string
	for _, diagnostic := range rejected.Errors {
		said = append(said, diagnostic.Message)
	}
	answer := strings.TrimSuffix(fmt.Sprintf("%d %s: %s", rejected.StatusCode, http.StatusText(rejected.StatusCode), strings.Join(said, "; ")), ": ")
	login := "docker login " + host
	if host == name.DefaultRegistry {
		login = "docker login"
	}
	denied := rejected.StatusCode == http.StatusUnauthorized || rejected.StatusCode == http.StatusForbidden
	switch {
	case denied && r.helperErr != nil:
		return fmt.Errorf("%s wants credentials, or has no such repository (%s), and yours could not be read: %w\n"+
			"repair that helper, or take credsStore or credHelpers out of Docker's config.json and sign in with: %s", host, answer, r.helperErr, login)
	case denied && r.credentials == authn.Anonymous:
		return fmt.Errorf("%s wants credentials, or has no such repository (%s): check the name, or sign in with: %s", host, answer, login)
	case denied:
		return fmt.Errorf("%s refused your credentials for %s (%s): check the name, or sign in again with: %s", host, r.name.RepositoryStr(), answer, login)
	case rejected.StatusCode == http.StatusTooManyRequests:
		return fmt.Errorf("%s has reached its rate limit for you (%s): try later, or raise it by signing in with: %s", host, answer, login)
	case rejected.StatusCode == http.StatusNotFound:
		return fmt.Errorf("%s does not have it (%s): check the name and the tag", host, answer)
	}
	return fmt.Errorf("%s answered %s", host, answer)
}

// guardedTransport parses a reference, and returns the only way to its registry.
func guardedTransport(text string) (name.Reference, schemeGuard, error) {
	ref, err := name.ParseReference(text)
	if err != nil {
		return nil, schemeGuard{}, err
	}
	local := isLoopback((&url.URL{Host: ref.Context().RegistryStr()}).Hostname())
	if local {
		ref, _ = name.ParseReference(text, name.Insecure)
	}
	connections := http.DefaultTransport.(*http.Transport).Clone()
	connections.ResponseHeaderTimeout, connections.DisableCompression = longestSilence, true
	return ref, schemeGuard{connections, local}, nil
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || (err == nil && address.IsLoopback())
}

var errPlainHTTP = errors.New("plain HTTP is for registries on loopback only")

// A schemeGuard sees every request, redirects and token servers included.
type schemeGuard struct {
	inner         *http.Transport
	localRegistry bool
}

func (g schemeGuard) RoundTrip(request *http.Request) (*http.Response, error) {
	if !g.allows(request.URL) {
		return nil, errPlainHTTP
	}
	return g.inner.RoundTrip(request)
}

func (g schemeGuard) allows(address *url.URL) bool {
	return address.Scheme == "https" || (g.localRegistry && isLoopback(address.Hostname()))
}
