package ingress

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"paddock/internal/dim/project"
)

const (
	// linkKey names the secret in a link, and the cookie that a browser trades it for.
	linkKey   = "dim_link"
	cookieAge = 30 * 24 * time.Hour
)

// admit lets in a visitor who has the route's secret, and takes the secret out
// of the request. When it returns false, it has already sent a reply.
func (f *frontend) admit(w http.ResponseWriter, r *http.Request, to *route) bool {
	cookie := &http.Cookie{Name: linkKey, Value: to.Secret, Path: "/", MaxAge: int(cookieAge.Seconds()), HttpOnly: true, SameSite: http.SameSiteLaxMode}
	if f.Scheme == "https" {
		cookie.Name, cookie.Secure = "__Host-"+linkKey, true
	}
	var inLink, inCookie bool
	r.URL.RawQuery, inLink = takeSecret(r.URL.RawQuery, "&", linkKey, to.Secret)
	others, inCookie := takeSecret(strings.Join(r.Header.Values("Cookie"), "; "), ";", cookie.Name, to.Secret)
	r.Header.Del("Cookie")
	if others != "" {
		r.Header.Set("Cookie", strings.TrimSpace(others))
	}
	switch {
	case inLink && r.Method == http.MethodGet && strings.Contains(r.Header.Get("Accept"), "text/html"):
		// The secret leaves the address bar, and so the history and Referer.
		http.SetCookie(w, cookie)
		w.Header().Set("Cache-Control", "no-store")
		http.Redirect(w, r, f.Scheme+"://"+r.Host+r.URL.RequestURI(), http.StatusSeeOther)
		return false
	case inLink, inCookie && f.trustsOrigin(r, to):
		return true
	}
	explain(w, http.StatusForbidden, "This URL needs its secret link. `dim external-url list` prints it.")
	return false
}

// takeSecret removes every KEY=VALUE from a list, and leaves the rest as written.
func takeSecret(list, separator, key, secret string) (rest string, found bool) {
	kept := slices.DeleteFunc(strings.Split(list, separator), func(pair string) bool {
		value, ours := strings.CutPrefix(strings.TrimSpace(pair), key+"=")
		found = found || ours && project.SameSecret(value, secret)
		return ours
	})
	return strings.Join(kept, separator), found
}

// trustsOrigin keeps one workspace's page from using the visitor's cookie for
// another's URL. To a browser they are the same site, so SameSite does not.
func (f *frontend) trustsOrigin(r *http.Request, to *route) bool {
	origin := r.Header.Get("Origin")
	if origin == "" || r.Header.Get("Sec-Fetch-Site") == "same-origin" {
		return true
	}
	parsed, err := url.Parse(origin)
	if err != nil {
		return false
	}
	from := f.service.route(f.name, f.labelOf(parsed.Host))
	return from != nil && from.Workspace == to.Workspace
}
