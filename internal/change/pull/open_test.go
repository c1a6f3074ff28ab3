package pull

import (
	"testing"

	"paddock/internal/git"
)

func TestLinks(t *testing.T) {
	for address, want := range map[string]string{
		"git@github.com:acme/app.git":               "https://github.com/acme/app/compare/main...dabs/a%23b?expand=1",
		"https://me:token@github.com/acme/app/":     "https://github.com/acme/app/compare/main...dabs/a%23b?expand=1",
		"ssh://git@forge.example:2222/acme/app.git": "https://forge.example/acme/app/compare/main...dabs/a%23b",
		"http://forge.example:3000/acme/app.git":    "http://forge.example:3000/acme/app/compare/main...dabs/a%23b",
		"https://gitlab.example/group/team/app.git": "https://gitlab.example/group/team/app/-/merge_requests/new?merge_request%5Bsource_branch%5D=dabs%2Fa%23b&merge_request%5Btarget_branch%5D=main",
		"/srv/app.git":        "",
		"./odd:name.git":      "",
		"file:///srv/app.git": "",
	} {
		r := Request{Remote: "origin", Upstream: "origin", Base: "main", Branch: "dabs/a#b"}
		r.settings.Values = []git.Setting{{Key: "remote.origin.url", Value: address}}
		if got := r.Link(); got != want {
			t.Errorf("%s has the link %q, want %q", address, got, want)
		}
	}
}
