package engine

import (
	"fmt"
	"path"
	"strings"

	"paddock/internal/driver"
	"paddock/internal/guest"
	"paddock/internal/guest/accounts"
	"paddock/internal/net/gateway"
	"paddock/internal/sys/authority"
	"paddock/internal/sys/locale"
	"paddock/internal/sys/shell"
)

// setUpScript writes what the image lacks. It runs as root.
func (m *shellMachine) setUpScript(spec driver.Spec, before, after accounts.Files) string {
	var script strings.Builder
	line := func(parts ...string) { script.WriteString(strings.Join(parts, " ") + "\n") }
	// Starting a process is slow here, so the shell tests first whether one is needed.
	line("[ ! -e " + runDir + " ] || rm -rf " + runDir + "; [ -d /etc ] || mkdir /etc; mkdir -p -m 1777 /tmp " + runDir)
	if after != before {
		line("printf %s", shell.Quote(after.Passwd), ">/etc/passwd; printf %s", shell.Quote(after.Group), ">/etc/group")
	}
	for _, dir := range []string{m.Home, m.Workdir} {
		line("dir="+shell.Quote(dir)+`; [ -e "$dir" ] || { mkdir -p "$dir"; chown`, m.User, `"$dir"; }`)
	}
	script.WriteString(m.homeScript(spec))
	if original, _ := before.Find(spec.User); !strings.HasPrefix(m.User, fmt.Sprint(original.UID, ":")) && m.Home != "/" {
		// The user has a new ID, so the home must change hands, but not what is mounted in it.
		prune := ""
		for _, mount := range spec.Mounts {
			prune += " -path " + shell.Quote(strings.NewReplacer("*", `\*`, "?", `\?`, "[", `\[`, `\`, `\\`).Replace(mount.Target)) + " -prune -o"
		}
		line("find", shell.Quote(m.Home), prune, "-exec chown -h", m.User, "{} +")
	}
	if spec.GitConfig != "" {
		line("[ -e", driver.GitConfigPath, "] || printf %s", shell.Quote(spec.GitConfig), ">"+driver.GitConfigPath, "|| :")
	}
	if !m.driver.relayed() {
		// A VM's file sharing may show a mount as root's, whoever writes there. The box's repositories are all its user's.
		const trustAll = "[safe] directory = *"
		line("grep -qsxF", shell.Quote(trustAll), driver.GitConfigPath, `|| printf '\n%s\n'`, shell.Quote(trustAll), ">>"+driver.GitConfigPath, "|| :")
	}
	for _, link := range spec.Links {
		line("mkdir -p", shell.Quote(path.Dir(link.Path)), "; rmdir", shell.Quote(link.Path), "2>/dev/null || :; ln -sfn", shell.Quote(link.Target), shell.Quote(link.Path))
	}
	trust, trustEnv := trustScript(spec)
	script.WriteString(trust)
	// The Docker client hands every container the user's proxies.
	env := "unset HTTP_PROXY HTTPS_PROXY FTP_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy ftp_proxy all_proxy no_proxy\n" +
		exports(trustEnv) + exports(driver.ResolvePath(spec.Env, driver.StandardPath))
	if m.driver.relayed() {
		env += exports(proxyEnv(spec.Network))
	}
	if spec.Publish {
		env += "PATH=$PATH:" + path.Dir(gateway.ForwardPath) + "\n"
	}
	line("printf %s", shell.Quote(env), ">"+envPath)
	return script.String()
}

// homeScript gives the user the folders that the engine made for mounts at home,
// and the default settings. Nothing is written in a mount.
func (m *shellMachine) homeScript(spec driver.Spec) string {
	var script strings.Builder
	home := driver.HomeIn(spec.Env, m.Home)
	files := driver.NewHomeFiles(home, spec.Mounts)
	paths := []string{m.Workdir}
	for _, mount := range spec.Mounts {
		paths = append(paths, mount.Target)
	}
	for _, file := range files {
		paths = append(paths, file.Path)
	}
	var words string
	for _, folder := range guest.FoldersInHome(home, paths) {
		if !driver.IsMounted(folder, spec.Mounts) {
			words += " " + shell.Quote(folder)
		}
	}
	if words != "" {
		script.WriteString("mkdir -p" + words + " || :\n")
	}
	if words != "" && m.User != "0:0" {
		script.WriteString("chown " + m.User + words + " || :\n")
	}
	for _, file := range files {
		fmt.Fprintf(&script, "[ -e %s ] || printf %%s %s >%[1]s || :\n", shell.Quote(file.Path), shell.Quote(file.Content))
	}
	return script.String()
}

func isShellName(name string) bool {
	const letters, digits = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_", "0123456789"
	return strings.IndexAny(name, letters) == 0 && strings.Trim(name, letters+digits) == ""
}

// exports sets variables, each given as NAME=value.
func exports(env []string) string {
	var script strings.Builder
	for _, variable := range env {
		script.WriteString("export " + shell.Quote(variable) + "\n")
	}
	return script.String()
}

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
	line("added=%s; printf %%s \"$added\" >%s", shell.Quote(string(authority.PEM(added...))), authority.AddedPath)
	if len(own) > 0 {
		line("mkdir -p %s; ln -sfn %s %s", authority.PublicDir, authority.BundlePath, authority.PublicBundlePath)
		line("printf %%s %s >%s", shell.Quote(string(authority.PEM(own))), authority.BoxPath)
	}
	for _, policy := range policies {
		if !driver.IsMounted(policy, spec.Mounts) {
			line("printf %%s %s >%s || :", shell.Quote(string(authority.ChromiumPolicy(added))), policy)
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
		line("printf %%s %s | "+keytool+" -importcert >/dev/null 2>&1 || :", shell.Quote(string(authority.PEM(certificate))), i)
	}
	line("fi")
	return lines.String(), authority.Env()
}

// localeScript replaces a locale or a time zone among the variables with one
// that works, if the image lacks its data. It starts no process.
func localeScript(env []string) string {
	hasLocale := func(name string) string {
		var tests []string
		for _, spelling := range locale.Spellings(name) {
			tests = append(tests, "[ -d "+shell.Quote(path.Join(locale.Dir, spelling))+" ]")
		}
		return "{ " + strings.Join(tests, " || ") + "; }"
	}
	var script strings.Builder
	for _, variable := range env {
		if name, wanted, needs := locale.NeedsData(variable); needs {
			// sh cannot look into an archive, so one counts as having every locale.
			fmt.Fprintf(&script, "%s || [ -f %s ] || ! %s || %s=%s\n", hasLocale(wanted), locale.Archive, hasLocale(locale.Neutral), name, locale.Neutral)
		}
	}
	if zone, found := locale.ZoneIn(env); found && zone.Rule() != "" {
		fmt.Fprintf(&script, "[ -f %s ] || TZ=%s\n", shell.Quote(zone.Path()), shell.Quote(zone.Rule()))
	}
	return script.String()
}
