package engine

import (
	"fmt"
	"path"
	"strings"

	"paddock/internal/driver"
	"paddock/internal/sys/authority"
)

// trustScript has the box trust the host's added authorities and its secrets'.
// It does with the image's own tools what package authority does elsewhere, and
// returns the variables that go with that.
func trustScript(spec driver.Spec) (script string, env []string) {
	added := authority.OfHost(func(string) {}).Added
	own := spec.Network.Authority.Certificate
	if len(own) > 0 {
		added = append(added, own)
	}
	if len(added) == 0 || driver.IsMounted(authority.Dir, spec.Mounts) {
		return "", nil
	}
	var lines strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&lines, format+"\n", args...) }
	policies := authority.ChromiumPolicies()
	var folders string
	for _, policy := range policies {
		if !driver.IsMounted(policy, spec.Mounts) {
			folders += " " + path.Dir(policy)
		}
	}
	line("mkdir -p %s /etc/ssl/certs%s || :", authority.Dir, folders)
	line("added=%s; printf %%s \"$added\" >%s", quote(string(authority.PEM(added...))), authority.AddedPath)
	if len(own) > 0 {
		line("mkdir -p %s; ln -sfn %s %s", authority.PublicDir, authority.BundlePath, authority.PublicBundlePath)
		line("printf %%s %s >%s", quote(string(authority.PEM(own))), authority.BoxPath)
	}
	for _, policy := range policies {
		if !driver.IsMounted(policy, spec.Mounts) {
			line("printf %%s %s >%s || :", quote(string(authority.ChromiumPolicy(added))), policy)
		}
	}
	line("store=")
	for _, bundle := range authority.Bundles() {
		if !driver.IsMounted(bundle, spec.Mounts) {
			line(`[ ! -f %s ] || { printf '\n%%s' "$added" >>%[1]s && store=${store:-%[1]s}; } || :`, bundle)
		}
	}
	if first := authority.Bundles()[0]; !driver.IsMounted(first, spec.Mounts) {
		line(`[ -n "$store" ] || { printf %%s "$added" >%s && store=%[1]s; } || :`, first)
	}
	line(`ln -sfn "${store:-%s}" %s`, authority.AddedPath, authority.BundlePath)
	// Each import starts a JVM. The box's own authority, which is the last, is always among them.
	const mostImports = 8
	line("if command -v keytool >/dev/null; then")
	for i, certificate := range added[max(0, len(added)-mostImports):] {
		const keytool = "keytool -cacerts -storepass changeit -noprompt -alias paddock-%d"
		line(keytool+" -delete >/dev/null 2>&1 </dev/null || :", i)
		line("printf %%s %s | "+keytool+" -importcert >/dev/null 2>&1 || :", quote(string(authority.PEM(certificate))), i)
	}
	line("fi")
	return lines.String(), authority.Env()
}
