package controller

import "testing"

func TestServerURL(t *testing.T) {
	for given, wanted := range map[string]string{
		"https://git.example.org":               "https://git.example.org",
		"https://git.example.org/gitea/":        "https://git.example.org/gitea",
		"https://git.example.org:8443/api/v1/":  "https://git.example.org:8443",
		"http://localhost:3000":                 "http://localhost:3000",
		"http://[::1]:3000/":                    "http://[::1]:3000",
		"http://git.example.org":                "",
		"http://127.0.0.1.example.org":          "",
		"https://name:secret@git.example.org":   "",
		"https://git.example.org/?token=secret": "",
		"ssh://git.example.org":                 "",
		"git.example.org":                       "",
	} {
		if got, err := serverURL(given); got != wanted || (err == nil) != (wanted != "") {
			t.Errorf("%q gave %q, %v; want %q", given, got, err, wanted)
		}
	}
}
