package agent

import (
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"

	"paddock/internal/box/plan"
	"paddock/internal/box/recipe"
	"paddock/internal/net/policy"
	"paddock/internal/sys/refusal"
)

// addAccess lets the box reach the agent's API: with the keys that the user has
// set, and else with the kept login.
func (a *agent) addAccess(options *plan.Options) error {
	added := &options.Additions
	added.Secrets, added.Env = map[string]recipe.Secret{}, slices.Clone(added.Env)
	added.QuietHosts = slices.Concat(added.QuietHosts, a.BackgroundHosts)
	for _, name := range a.Variables {
		a.passVariable(added, name)
	}
	hasKey := false
	for _, name := range slices.Sorted(maps.Keys(a.Keys)) {
		hosts, err := a.hostsOf(a.Keys[name], added)
		if err != nil {
			return err
		}
		switch {
		case a.recipeSets(name):
			hasKey = true
		case strings.TrimSpace(os.Getenv(name)) != "":
			hasKey = true
			added.Secrets[name] = recipe.Secret{FromEnv: name, Hosts: hosts}
			added.Hosts = slices.Concat(added.Hosts, hosts)
		}
	}
	if hasKey || a.Login == nil {
		return nil
	}
	return a.useLogin(options)
}

// recipeSets reports whether the recipe gives a variable its own value, which then has the last word.
func (a *agent) recipeSets(name string) bool {
	_, isSecret := a.entry.Secrets[name]
	_, isPlain := a.entry.Env[name]
	return isSecret || isPlain
}

// passVariable gives the box a variable of the user's, and returns its value if it did.
func (a *agent) passVariable(added *plan.Additions, name string) string {
	value := os.Getenv(name)
	_, isKey := a.Keys[name]
	if value == "" || isKey || a.recipeSets(name) {
		return ""
	}
	if !slices.Contains(added.Env, name+"="+value) {
		added.Env = append(added.Env, name+"="+value)
	}
	return value
}

// hostsOf returns the hosts that may be sent a key. If the user has named another
// address for the API, the box gets that too, and the key goes only there. An
// address in the recipe's env never counts, as a project can set that unasked.
func (a *agent) hostsOf(key recipe.AgentKey, added *plan.Additions) ([]string, error) {
	address := a.passVariable(added, key.URL)
	if address == "" {
		return key.Hosts, nil
	}
	host, fault := hostOf(address)
	if fault != "" {
		return nil, refusal.New("$%s %s: unset it, or set it in the env of a recipe that extends %s", key.URL, fault, a.entry.Name)
	}
	added.Hosts = slices.Concat(added.Hosts, []string{host})
	return []string{host}, nil
}

// hostOf returns the host and port of an API's address, or why a key cannot be
// added to a box's requests there. The address may hold a password, so it is not quoted.
func hostOf(address string) (host, fault string) {
	parsed, err := url.Parse(strings.TrimSpace(address))
	switch {
	case err != nil || parsed.Scheme != "https":
		return "", "is not an https:// address, and a key is added only to HTTPS"
	case parsed.User != nil:
		return "", "holds a login, which the box would see"
	}
	pattern, err := policy.ParsePattern(parsed.Host)
	name := strings.ToLower(parsed.Hostname())
	switch {
	case name == "localhost" || strings.HasSuffix(name, ".localhost"):
		return "", fmt.Sprintf("names %s, which in a box is the box itself", name)
	case err != nil || !pattern.IsName() || strings.Contains(name, "*"):
		return "", "has no host name, and a key is sent only to one"
	}
	return pattern.String(), ""
}
