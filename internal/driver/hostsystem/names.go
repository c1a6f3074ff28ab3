package hostsystem

import (
	"io/fs"
	"path"
	"slices"
	"strings"
)

// The entries of /etc that a box never gets. A name also stands for its
// variants: passwd for passwd-, cron for cron.d.
const (
	// The box has its own.
	boxesOwn = "passwd group shadow gshadow subuid subgid hosts hostname resolv nsswitch gitconfig bash.bashrc machine-id " +
		"docker containerd cni"
	// These would set up a login, PATH included, as on the host, and often export tokens.
	logins = "profile environment default sysconfig conf.d pam security sudoers sudo doas polkit-1 ld.so.preload motd update-motd skel"
	// These run the machine. They are many, and of no use to a program in a box.
	system = "systemd init inittab rc rc0 rc1 rc2 rc3 rc4 rc5 rc6 rcS runit sv udev apparmor selinux audit kernel grub initramfs-tools dracut " +
		"modprobe modules modules-load sysctl tmpfiles cron crontab anacrontab logrotate logcheck rsyslog fwupd brltty console-setup sane"
	// These say how the machine reaches others, and as whom.
	connections = "ssh fstab crypttab network NetworkManager netplan wpa_supplicant wireguard openvpn ipsec ppp dhcp ufw firewalld " +
		"apt yum dnf zypp pacman nixos cloud kubernetes rancher letsencrypt sssd samba cups puppet puppetlabs salt chef ansible gitlab gitlab-runner"
)

func isMachinesOwn(name string) bool {
	for own := range strings.FieldsSeq(boxesOwn + " " + logins + " " + system + " " + connections) {
		rest, found := strings.CutPrefix(name, own)
		if found && (rest == "" || rest == "-" || rest[0] == '.') {
			return true
		}
	}
	return false
}

// isAboutImages knows the entries of /etc/containers that say where images come
// from and which to trust. The others set up this machine's engine, and would mislead a box's.
func isAboutImages(name string) bool {
	return isListed(name, "policy.json registries.conf registries.conf.d registries.d")
}

// The names of files that may hold credentials, in lower case and without a leading dot.
const (
	// Package managers and clients keep a login beside their other settings, in
	// more forms than a look at the text could find.
	clientSettings = "npmrc yarnrc yarnrc.yml pnpmrc bunfig.toml pip.conf pip.ini pypirc uv.toml condarc mambarc settings.xml " +
		"settings-security.xml gradle.properties gemrc nuget.config netrc gitconfig curlrc wgetrc pgpass pg_service.conf " +
		"debian.cnf odbc.ini boto.cfg s3cfg rclone.conf msmtprc kubeconfig dockercfg environment env envrc auth.conf auth.json auth.toml " +
		"id_rsa id_dsa id_ecdsa id_ed25519"
	// Keys, stores of keys, and files of variables.
	credentialExtensions = ".key .p12 .pfx .p8 .pk8 .ppk .keystore .keytab .kdbx .env .ovpn .tfvars .tfstate"
	// One of these is a word of the name.
	credentialWords = "secret secrets credential credentials creds password passwords passwd htpasswd shadow token tokens apikey privkey"
)

// IsCredentialName reports whether a file is likely to hold a credential, by its name alone.
func IsCredentialName(name string) bool {
	name = strings.TrimPrefix(strings.ToLower(name), ".")
	for client := range strings.FieldsSeq(clientSettings) {
		// A backup is as good as the file.
		rest, found := strings.CutPrefix(name, client)
		if found && (rest == "" || rest[0] == '.' || rest[0] == '~') {
			return true
		}
	}
	if isListed(path.Ext(name), credentialExtensions) || name == "key" || strings.HasSuffix(name, "_key") {
		return true
	}
	if path.Ext(name) == ".jks" {
		return !strings.Contains(name, "trust") && !strings.Contains(name, "cacerts")
	}
	words := strings.FieldsFunc(name, func(r rune) bool { return r < 'a' || r > 'z' })
	return slices.ContainsFunc(words, func(word string) bool { return isListed(word, credentialWords) })
}

// IsCredentialFolder is IsCredentialName for a folder.
func IsCredentialFolder(name string) bool {
	return isListed(strings.ToLower(name), "private secret secrets .secrets credentials credstore tokens keys auth.conf.d environment.d "+
		".ssh .gnupg .aws .azure .kube .docker .m2 .git .hg .svn .bzr")
}

// looksLikeSettings tells a file of settings from the programs, libraries and documents beside it.
func looksLikeSettings(name string, mode fs.FileMode) bool {
	extension := path.Ext(name)
	switch {
	case strings.HasPrefix(name, "."):
		return true
	case strings.HasPrefix(name, "package") || name == "go.env":
		return false // Node's and Go's own, which they need
	case extension == "":
		return mode&0o111 == 0 && name != strings.ToUpper(name)
	}
	return isListed(extension, ".conf .config .cfg .cnf .ini .toml .yaml .yml .json .properties .xml .pem .jks .txt "+credentialExtensions)
}

// isListed and startsWithListed take lists of words that are separated by spaces.
func isListed(word, list string) bool { return slices.Contains(strings.Fields(list), word) }

func startsWithListed(text, list string) bool {
	return slices.ContainsFunc(strings.Fields(list), func(start string) bool { return strings.HasPrefix(text, start) })
}
