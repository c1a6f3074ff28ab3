package ingress

import (
	"context"
	"crypto/tls"
	"fmt"
	"time"

	"github.com/caddyserver/certmagic"
	challenges "github.com/libdns/cloudflare"
)

const issueTimeout = 5 * time.Minute

// unattended never asks on the controller's terminal for an e-mail address.
type unattended struct{ *certmagic.ACMEIssuer }

func (u unattended) PreCheck(ctx context.Context, names []string, _ bool) error {
	return u.ACMEIssuer.PreCheck(ctx, names, false)
}

// certificates configures certmagic for the wildcard name, until ctx ends.
// Outcomes are reported: a failure, or nil for a new certificate.
func (p *parsedSpec) certificates(ctx context.Context, dir string, report func(error)) (*certmagic.Config, *certmagic.ACMEIssuer) {
	var magic *certmagic.Config
	cache := certmagic.NewCache(certmagic.CacheOptions{
		GetConfigForCert: func(certmagic.Certificate) (*certmagic.Config, error) { return magic, nil },
	})
	context.AfterFunc(ctx, cache.Stop)
	magic = certmagic.New(cache, certmagic.Config{
		Storage: &certmagic.FileStorage{Path: dir},
		// Let's Encrypt has no OCSP responders any more.
		OCSP: certmagic.OCSPConfig{DisableStapling: true},
		OnEvent: func(_ context.Context, event string, data map[string]any) error {
			switch event {
			case "cert_failed":
				report(fmt.Errorf("get a certificate for %s: %v", p.record.Name, data["error"]))
			case "cert_obtained":
				report(nil)
			}
			return nil
		},
	})
	issuer := certmagic.NewACMEIssuer(magic, certmagic.ACMEIssuer{
		CA: p.ACMEDirectory, Email: p.ACMEEmail, Agreed: true,
		DNS01Solver: &certmagic.DNS01Solver{DNSManager: certmagic.DNSManager{
			DNSProvider: &challenges.Provider{APIToken: p.dns.token, HTTPClient: p.dns},
			Resolvers:   p.DNSResolvers,
		}},
	})
	magic.Issuers = []certmagic.Issuer{issuer}
	return magic, issuer
}

// obtainCertificate makes one attempt, unless a certificate is stored already.
func (p *parsedSpec) obtainCertificate(ctx context.Context, dir string) error {
	ctx, cancel := context.WithTimeout(ctx, issueTimeout)
	defer cancel()
	magic, issuer := p.certificates(ctx, dir, func(error) {})
	magic.Issuers = []certmagic.Issuer{unattended{issuer}}
	if err := magic.ObtainCertSync(ctx, p.record.Name); err != nil {
		return fmt.Errorf("get a certificate: %w", err)
	}
	return nil
}

// manageCertificate serves the stored certificate, and gets or renews it in
// the background until ctx ends.
func (p *parsedSpec) manageCertificate(ctx context.Context, dir string, report func(error)) (*tls.Config, error) {
	magic, _ := p.certificates(ctx, dir, report)
	return &tls.Config{GetCertificate: magic.GetCertificate, MinVersion: tls.VersionTLS12}, magic.ManageAsync(ctx, []string{p.record.Name})
}
