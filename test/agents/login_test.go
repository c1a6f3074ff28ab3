//go:build backends

package agents_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// A loginServer plays the OAuth of Anthropic and OpenAI. The token of a login must
// be renewed at once, and as with the real ones, a refresh token works only once.
type loginServer struct {
	mutex  sync.Mutex
	tokens []string // the access tokens that it gave out
}

func (l *loginServer) gave(token string) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return slices.Contains(l.tokens, token)
}

// serve reports whether the request was one of its own.
func (l *loginServer) serve(w http.ResponseWriter, r *http.Request) bool {
	var answer object
	switch r.URL.Path {
	case "/api/accounts/deviceauth/usercode":
		answer = object{"device_auth_id": "device", "user_code": "ABCD-1234", "interval": "1"}
	case "/api/accounts/deviceauth/token":
		answer = object{"authorization_code": "code", "code_challenge": "challenge", "code_verifier": "verifier"}
	case "/api/oauth/profile":
		answer = object{
			"account":      object{"uuid": "account", "email": "user@example.com"},
			"organization": object{"uuid": "organization", "organization_type": "claude_max"},
		}
	case "/backend-api/wham/accounts/check":
		account := object{"id": "account", "workspace_backend_origin": "https://chatgpt.com", "account_routing_override": "NO_CONSTRAINT"}
		answer = object{"accounts": []object{account}}
	case "/oauth/token", "/v1/oauth/token":
		body, _ := io.ReadAll(r.Body)
		answer = l.grant(string(body))
	default:
		return false
	}
	w.Header().Set("Content-Type", "application/json")
	if answer["error"] != nil {
		w.WriteHeader(http.StatusBadRequest)
	}
	_, _ = io.WriteString(w, asJSON(answer))
	return true
}

func (l *loginServer) grant(request string) object {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	refreshToken := func() string { return fmt.Sprintf("refresh-%d.", len(l.tokens)) }
	life := 24 * time.Hour
	switch {
	case strings.Contains(request, "authorization_code"):
		life = time.Second
	case !strings.Contains(request, refreshToken()):
		return object{"error": "invalid_grant"}
	}
	encode := func(part object) string { return base64.RawURLEncoding.EncodeToString([]byte(asJSON(part))) }
	claims := object{
		"exp": time.Now().Add(life).Unix(), "jti": len(l.tokens), "email": "user@example.com",
		"https://api.openai.com/auth": object{"chatgpt_account_id": "account", "chatgpt_user_id": "user", "chatgpt_plan_type": "pro"},
	}
	token := encode(object{"alg": "none"}) + "." + encode(claims) + ".c2ln"
	l.tokens = append(l.tokens, token)
	return object{
		"access_token": token, "id_token": token, "refresh_token": refreshToken(), "token_type": "Bearer",
		"expires_in": life.Seconds(), "scope": "user:inference user:profile",
	}
}
