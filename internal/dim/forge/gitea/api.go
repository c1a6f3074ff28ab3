package gitea

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"paddock/internal/dim/forge"
	"paddock/internal/sys/refusal"
)

const (
	maxReply    = 32 << 20
	maxPages    = 2000
	callTimeout = time.Minute
)

// A Login is a Gitea server, and dim's account there.
type Login struct {
	URL     string `json:"url"`
	Account string `json:"account"`
	Token   string `json:"token"`
}

// An Error is an answer from Gitea other than success.
type Error struct {
	Status  int
	Request string
	Message string
}

func (e *Error) Error() string {
	text := fmt.Sprintf("%s: Gitea answered %d %s", e.Request, e.Status, cmp.Or(e.Message, http.StatusText(e.Status)))
	switch e.Status {
	case http.StatusUnauthorized:
		return text + "; " + newTokenAdvice
	case http.StatusForbidden:
		return text + "; dim's account must be allowed to create organisations, with a token that has " + scopes
	}
	return text
}

const (
	scopes         = "write:organization, write:repository, write:issue and read:user"
	newTokenAdvice = "if dim's token was revoked, `dim forge use gitea` takes a new one"
)

func answered(err error, status int) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.Status == status
}

// IsMissing reports whether Gitea answered that there is no such thing.
func IsMissing(err error) bool { return answered(err, http.StatusNotFound) }

// none is an empty request, or a reply that is not read.
type none struct{}

func call[Out, In any](ctx context.Context, l Login, method, path string, in In) (Out, error) {
	out, _, err := exchange[Out](ctx, l, method, path, in)
	return out, err
}

func get[Out any](ctx context.Context, l Login, path string) (Out, error) {
	return call[Out](ctx, l, http.MethodGet, path, none{})
}

func send[In any](ctx context.Context, l Login, method, path string, in In) error {
	_, err := call[none](ctx, l, method, path, in)
	return err
}

// remove counts what is already gone as removed.
func remove(ctx context.Context, l Login, path string) error {
	if err := send(ctx, l, http.MethodDelete, path, none{}); !IsMissing(err) {
		return err
	}
	return nil
}

// list reads every page. A short page is not the last one, as a server may cap
// pages below the size that was asked for.
func list[Item any](ctx context.Context, l Login, path, query string) ([]Item, error) {
	var all []Item
	for page := 1; page <= maxPages; page++ {
		items, header, err := exchange[[]Item](ctx, l, http.MethodGet, fmt.Sprintf("%s?limit=50&page=%d%s", path, page, query), none{})
		if err != nil {
			return nil, err
		}
		all = append(all, items...)
		if total, err := strconv.Atoi(header.Get("X-Total-Count")); len(items) == 0 || err == nil && len(all) >= total {
			return all, nil
		}
	}
	return nil, fmt.Errorf("GET %s: Gitea's list goes on past %d pages", path, maxPages)
}

func exchange[Out, In any](ctx context.Context, l Login, method, path string, in In) (out Out, header http.Header, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var body []byte
	if method != http.MethodGet {
		if body, err = json.Marshal(in); err != nil {
			return out, nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, l.URL+"/api/v1"+path, bytes.NewReader(body))
	if err != nil {
		return out, nil, err
	}
	request.Header.Set("Authorization", "token "+l.Token)
	request.Header.Set("Content-Type", "application/json")
	// No redirect is followed: it would lead to a repository that was renamed away.
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return out, nil, fmt.Errorf("cannot reach Gitea at %s: %w", l.URL, err)
	}
	defer response.Body.Close()
	reply := json.NewDecoder(io.LimitReader(response.Body, maxReply))
	if response.StatusCode >= http.StatusMultipleChoices {
		var said struct{ Message string }
		_ = reply.Decode(&said)
		err = &Error{response.StatusCode, method + " " + path, fmt.Sprintf("%.300s", strings.Join(strings.Fields(said.Message), " "))}
		if response.StatusCode == http.StatusUnprocessableEntity {
			err = refusal.Wrap(err)
		}
		return out, nil, err
	}
	if _, unread := any(out).(none); !unread {
		if err := reply.Decode(&out); err != nil {
			return out, nil, fmt.Errorf("%s %s: %s does not answer as Gitea does: %w", method, path, l.URL, err)
		}
	}
	return out, response.Header, nil
}

func orgPath(project string) string { return "/orgs/" + forge.Namespace(project) }

func repoPath(repo forge.Repo) string {
	return "/repos/" + forge.Namespace(repo.Project) + "/" + repo.Alias
}

type User struct {
	Login string `json:"login"`
}

// Identify asks whose the token is, and which version of Gitea answers.
func (l Login) Identify(ctx context.Context) (account, version string, err error) {
	user, err := get[User](ctx, l, "/user")
	if err != nil {
		return "", "", err
	}
	server, err := get[struct{ Version string }](ctx, l, "/version")
	if err == nil && (user.Login == "" || server.Version == "") {
		err = fmt.Errorf("%s does not answer as Gitea does", l.URL)
	}
	return user.Login, server.Version, err
}
