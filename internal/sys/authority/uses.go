package authority

import (
	"encoding/asn1"
	"slices"
)

// uses follow the certificate in OpenSSL's TRUSTED CERTIFICATE form. With a
// list of trusted uses, the certificate is good for no others.
type uses struct {
	Trusted  []asn1.ObjectIdentifier `asn1:"optional"`
	Rejected []asn1.ObjectIdentifier `asn1:"optional,tag:0"`
}

// cutUses splits that form. It returns no certificate if either part is damaged,
// since the damage could hide a rejection.
func cutUses(der []byte) (Certificate, uses) {
	var certificate asn1.RawValue
	rest, err := asn1.Unmarshal(der, &certificate)
	if err != nil || !isCertificate(certificate.FullBytes) {
		return nil, uses{}
	}
	var found uses
	if len(rest) == 0 {
		return certificate.FullBytes, found
	}
	rest, err = asn1.Unmarshal(rest, &found)
	if err != nil || len(rest) > 0 {
		return nil, uses{}
	}
	return certificate.FullBytes, found
}

// coversServers reports whether vouching for a TLS server is among the uses.
func coversServers(list []asn1.ObjectIdentifier) bool {
	serverAuth := asn1.ObjectIdentifier{1, 3, 6, 1, 5, 5, 7, 3, 1}
	anyUse := asn1.ObjectIdentifier{2, 5, 29, 37, 0}
	return slices.ContainsFunc(list, serverAuth.Equal) || slices.ContainsFunc(list, anyUse.Equal)
}
