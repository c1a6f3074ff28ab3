package hostsystem

import (
	"encoding/base64"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// credentialLines have a %s where the credential goes.
func credentialLines() []string {
	return []string{
		"//registry.example.com/:_authToken=%s", "_auth = %s", "index-url = https://ann:%s@example.com/simple", "url = https://%s@example.com/x.git",
		"<password>%s</password>", `  "password": "%s",`, `"auth": "%s"`, "export GITHUB_TOKEN='%s'", "AWS_SECRET_ACCESS_KEY=%s", "db.pass: %s",
		"machine example.com login ann password %s", "requirepass %s", "client-key-data: %s", "license_key: %s", "'secret' => '%s',",
		"extraheader = Authorization: Bearer %s", "header Bearer %s", "ghp_%s", "http_proxy=http://ann:%s@proxy:3128",
		"<?php define('DB_PASSWORD', '%s');", `define( "AUTH_KEY" , "%s" );`, "$cfg['db']['password'] = '%s';", "define DB_PASSWORD %s",
		`BUNDLE_GEMS__TEST: "me:%s"`, "BUNDLE_GEM__FURY__IO: %s", `BUNDLE_HTTPS://GEMS__TEST/: "%s"`, "export BUNDLE_LOCALHOST=me:%s",
	}
}

func TestNoCredentialIsShown(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		credential := rapid.StringMatching(`[A-Za-z]{10}[0-9][A-Za-z0-9]{8,20}`).Draw(t, "credential")
		line := strings.Replace(rapid.SampledFrom(credentialLines()).Draw(t, "line"), "%s", credential, 1)
		comment := rapid.SampledFrom([]string{"", "#", "# ", " ; "}).Draw(t, "comment")
		end := rapid.SampledFrom([]string{"", "\n", "\r\nlast = 1\n"}).Draw(t, "end")
		shown, safe := WithoutCredentials("tool.conf", []byte("first = 1\n"+comment+line+end))
		if strings.Contains(string(shown), credential) {
			t.Fatalf("shown: %q", shown)
		}
		if safe != (comment != "") || safe && !strings.HasPrefix(string(shown), "first = 1\n") {
			t.Fatalf("only a comment leaves the rest of the file; got %q, %v", shown, safe)
		}
	})
}

func TestEncodedLoginsOfAnyLength(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		login := rapid.StringMatching(`[a-z]{1,8}:[ -~]{1,40}`).Draw(t, "login")
		form := rapid.SampledFrom([]string{`{"auths":{"r.test":{"auth":"%s"}}}`, "npmAuth: %s", "header Basic %s"}).Draw(t, "form")
		text := strings.Replace(form, "%s", base64.StdEncoding.EncodeToString([]byte(login)), 1)
		if _, safe := WithoutCredentials("config.json", []byte(text)); safe {
			t.Fatalf("shown: %s", text)
		}
	})
}

func TestOrdinarySettingsAreShownWhole(t *testing.T) {
	for _, text := range []string{
		"kpasswd\t\t464/tcp", "PREVENT_NO_AUTH superuser", "password =", `"password": ""`, "ask_password: true", "token = ${API_TOKEN}", "password=$PASSWORD",
		"password_file = /etc/tool/pw", "secret = /run/secrets/x", "# Type the password twice", "url = ssh://git@example.com/x", "prefix-key = C-b",
		"ssl_key = /etc/ssl/private/server-2048.key", `<policy domain="cache" name="shared-secret" value="passphrase"/>`,
		`BUNDLE_WITHOUT: "development:test"`, `BUNDLE_BUILD__PG: "--with-pg-config=/opt/pg"`, `BUNDLE_GEM__TEST: "rspec"`, "CA_BUNDLE_PATH=/a:/b",
		`BUNDLE_MIRROR__ALL: "https://mirror.test"`, `hide = ["password", "token"]`, "define('DB_PASSWORD', '');", `{"auths": {"r.test": {}}}`, "auth = basic",
		"-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n", "binary\x00password=x",
	} {
		if shown, safe := WithoutCredentials("tool.conf", []byte(text)); !safe || string(shown) != text {
			t.Errorf("%q became %q, %v", text, shown, safe)
		}
	}
}

func TestKeysAreLeftOutUnderAnyName(t *testing.T) {
	for _, kind := range []string{"", "RSA ", "OPENSSH ", "ENCRYPTED "} {
		if _, safe := WithoutCredentials("site.crt", []byte("-----BEGIN "+kind+"PRIVATE KEY-----\nMIIB\n")); safe {
			t.Errorf("a %sprivate key is shown", kind)
		}
	}
}

func TestNames(t *testing.T) {
	for names, want := range map[string]bool{
		"npmrc .npmrc npmrc.bak pip.conf pip.conf~ settings.xml NuGet.Config .env .env.local app.env environment munge.key site.p12 " +
			"ssh_host_rsa_key id_ed25519 api-token db_password.txt credentials.toml server.jks .netrc gitconfig": true,
		"m2.conf java.security cacerts truststore.jks inputrc envoy.yaml tokenizer.json keyboard ca-certificates.crt ld.so.cache": false,
	} {
		for name := range strings.FieldsSeq(names) {
			if IsCredentialName(name) != want {
				t.Errorf("IsCredentialName(%q) is %v", name, !want)
			}
		}
	}
}
