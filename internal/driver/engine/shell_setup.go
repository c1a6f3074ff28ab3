package engine

import (
	"fmt"
	"path"
	"strings"

	"paddock/internal/driver"
	"paddock/internal/guest"
	"paddock/internal/guest/accounts"
	"paddock/internal/net/gateway"
)

// setUpScript writes what the image lacks. It runs as root.
func (m *shellMachine) setUpScript(spec driver.Spec, before, after accounts.Files) string {
	var script strings.Builder
	line := func(parts ...string) { script.WriteString(strings.Join(parts, " ") + "\n") }
	// Starting a process is slow here, so the shell tests first whether one is needed.
	line("[ ! -e " + runDir + " ] || rm -rf " + runDir + "; [ -d /etc ] || mkdir /etc; mkdir -p -m 1777 /tmp " + runDir)
	if after != before {
		line("printf %s", quote(after.Passwd), ">/etc/passwd; printf %s", quote(after.Group), ">/etc/group")
	}
	for _, dir := range []string{m.Home, m.Workdir} {
		line("dir="+quote(dir)+`; [ -e "$dir" ] || { mkdir -p "$dir"; chown`, m.User, `"$dir"; }`)
	}
	script.WriteString(m.homeScript(spec))
	if original, _ := before.Find(spec.User); !strings.HasPrefix(m.User, fmt.Sprint(original.UID, ":")) && m.Home != "/" {
		// The user has a new ID, so the home must change hands, but not what is mounted in it.
		prune := ""
		for _, mount := range spec.Mounts {
			prune += " -path " + quote(strings.NewReplacer("*", `\*`, "?", `\?`, "[", `\[`, `\`, `\\`).Replace(mount.Target)) + " -prune -o"
		}
		line("find", quote(m.Home), prune, "-exec chown -h", m.User, "{} +")
	}
	if spec.GitConfig != "" {
		line("[ -e", driver.GitConfigPath, "] || printf %s", quote(spec.GitConfig), ">"+driver.GitConfigPath, "|| :")
	}
	if !m.driver.relayed() {
		// A VM's file sharing may show a mount as root's, whoever writes there. The box's repositories are all its user's.
		const trustAll = "[safe] directory = *"
		line("grep -qsxF", quote(trustAll), driver.GitConfigPath, `|| printf '\n%s\n'`, quote(trustAll), ">>"+driver.GitConfigPath, "|| :")
	}
	for _, link := range spec.Links {
		line("mkdir -p", quote(path.Dir(link.Path)), "; rmdir", quote(link.Path), "2>/dev/null || :; ln -sfn", quote(link.Target), quote(link.Path))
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
	line("printf %s", quote(env), ">"+envPath)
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
			words += " " + quote(folder)
		}
	}
	if words != "" {
		script.WriteString("mkdir -p" + words + " || :\n")
	}
	if words != "" && m.User != "0:0" {
		script.WriteString("chown " + m.User + words + " || :\n")
	}
	for _, file := range files {
		fmt.Fprintf(&script, "[ -e %s ] || printf %%s %s >%[1]s || :\n", quote(file.Path), quote(file.Content))
	}
	return script.String()
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

func isShellName(name string) bool {
	const letters, digits = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_", "0123456789"
	return strings.IndexAny(name, letters) == 0 && strings.Trim(name, letters+digits) == ""
}

// exports sets variables, each given as NAME=value.
func exports(env []string) string {
	var script strings.Builder
	for _, variable := range env {
		script.WriteString("export " + quote(variable) + "\n")
	}
	return script.String()
}
