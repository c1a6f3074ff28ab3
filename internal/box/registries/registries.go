// Package registries finds out which registries the user's package managers use, so that
// a box may reach those and is set to use them.
//
// It knows no registry. Each manager is asked, offline and outside any project, for its
// settings and its own default. An answer is kept until the manager or its settings change.
package registries

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"paddock/internal/box/tools"
	"paddock/internal/driver"
	"paddock/internal/driver/hostsystem"
	"paddock/internal/net/policy"
	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/state"
	"paddock/internal/sys/version"
)

// A Set is what one manager uses, or all of them. It holds no credential.
type Set struct {
	// Hosts are patterns for an allow-list.
	Hosts []string
	// Env and Files set a box's managers to the same registries. A file's name is its path in the box's home.
	Env   []string
	Files map[string]string
	// Local are the ports of registries on this machine's loopback, by manager.
	Local map[string]uint16
	// Problems say which managers could not be asked.
	Problems []string
}

// A manager is a package manager that can be asked.
type manager struct {
	// programs are its names on PATH. The first that is there is asked.
	programs []string
	// variables are the starts of the names of those that can change its answer, in upper case.
	variables []string
	ask       func(*question) error
}

func managers() []manager {
	return []manager{
		{[]string{"npm"}, []string{"NPM_CONFIG_", "PREFIX"}, askNpm},
		{[]string{"go"}, []string{"GOPROXY", "GOSUMDB", "GONO", "GOPRIVATE", "GOINSECURE", "GOENV", "GOROOT"}, askGo},
		{[]string{"pip3", "pip"}, []string{"PIP_", "XDG_CONFIG_DIRS"}, askPip},
		{[]string{"cargo"}, []string{"CARGO_REGISTR"}, askCargo},
		{[]string{"mvn"}, []string{"MAVEN_", "M2_"}, askMaven},
	}
}

// Find asks the managers that are installed, side by side. One that fails is among the result's Problems.
func Find(search tools.Search, stateDir string) Set {
	all := managers()
	answers := make([]Set, len(all))
	var group sync.WaitGroup
	for i, m := range all {
		group.Go(func() { answers[i] = m.answer(search, filepath.Join(stateDir, "cache", "registries")) })
	}
	group.Wait()
	found := newSet()
	for _, answer := range answers {
		found.Hosts = append(found.Hosts, answer.Hosts...)
		found.Env = append(found.Env, answer.Env...)
		found.Problems = append(found.Problems, answer.Problems...)
		maps.Copy(found.Files, answer.Files)
		maps.Copy(found.Local, answer.Local)
	}
	slices.Sort(found.Hosts)
	found.Hosts = slices.Compact(found.Hosts)
	return found
}

func newSet() Set { return Set{Files: map[string]string{}, Local: map[string]uint16{}} }

func (m manager) answer(search tools.Search, cache string) Set {
	env := environment(search)
	path := filepath.Join(cache, m.programs[0]+"-"+state.ShortHash(m.key(search, env)))
	load := func() (Set, bool) {
		return filestamp.Load(path, "/", func(kept Set) bool { return len(kept.Problems) == 0 || isRecent(path) })
	}
	if kept, holds := load(); holds {
		return kept
	}
	// Tasks that start together need not all ask.
	if lock, err := state.LockFile(filepath.Join(cache, m.programs[0]+".lock")); err == nil {
		defer lock.Unlock()
		if kept, holds := load(); holds {
			return kept
		}
	}
	q := &question{Set: newSet(), search: search, env: env, cache: cache, inputs: filestamp.Begin()}
	err := q.findProgram(m.programs)
	if err == nil {
		err = m.ask(q)
	}
	if err != nil && !errors.Is(err, tools.ErrMissing) {
		q.Set = Set{Problems: []string{fmt.Sprintf("packages leaves out the registries of %s: %v", m.programs[0], err)}}
	}
	// A refusal may be this project's alone, and a slow answer may come next time.
	if !errors.Is(err, errRefused) && !errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, context.Canceled) {
		_ = filestamp.Save(path, q.Set, q.inputs) // without it, the next boot asks again
	}
	return q.Set
}

// isRecent limits how long a failure is kept, since its cause may be in no file that is watched.
func isRecent(path string) bool {
	info, err := os.Stat(path)
	return err == nil && time.Since(info.ModTime()) < 10*time.Minute
}

// key has all that an answer depends on besides files.
func (m manager) key(search tools.Search, env []string) string {
	variables := slices.DeleteFunc(slices.Clone(env), func(variable string) bool {
		return !slices.ContainsFunc(m.variables, func(start string) bool { return strings.HasPrefix(strings.ToUpper(variable), start) })
	})
	slices.Sort(variables)
	return fmt.Sprintf("%s %q %q %q", version.Number, search.Folders, tools.Variables(), variables)
}

// addRegistry allows the host of a registry, and returns its URL without a login. It
// returns nothing for one that is not on the web, such as a folder.
func (q *question) addRegistry(address string) string {
	parsed, err := url.Parse(strings.TrimSpace(address))
	if err != nil || parsed.Hostname() == "" {
		return ""
	}
	// Cargo writes sparse+https.
	scheme := parsed.Scheme[strings.LastIndex(parsed.Scheme, "+")+1:]
	usualPort, onWeb := map[string]string{"http": "80", "https": "443"}[scheme]
	port, err := policy.ParsePort(cmp.Or(parsed.Port(), usualPort))
	if !onWeb || err != nil {
		return ""
	}
	q.addHost(parsed.Hostname(), port)
	parsed.User, parsed.RawQuery, parsed.Fragment = nil, "", ""
	if hasTokenInPath(parsed.Path) {
		q.Problems = append(q.Problems, fmt.Sprintf("%s in the box is not set to use %s, since that URL seems to hold a token: give it one in the recipe's env",
			q.name, parsed.Host))
		return ""
	}
	return parsed.String()
}

// hasTokenInPath knows the registries that take a token as a part of the path. A UUID there names a feed.
func hasTokenInPath(path string) bool {
	const shortest = 16
	return slices.ContainsFunc(strings.Split(path, "/"), func(part string) bool {
		isOneWord := strings.ContainsAny(part, "0123456789") && !strings.ContainsAny(part, "-_.")
		isRandom := len(part) >= shortest && (isOneWord || isJumbled(part))
		return isRandom || hostsystem.IsCredentialSetting("path", part)
	})
}

// isJumbled tells random letters from a name, by how often they go from one case to the other.
func isJumbled(text string) bool {
	letters := slices.DeleteFunc([]rune(text), func(r rune) bool { return !unicode.IsLetter(r) })
	changes := 0
	for i := 1; i < len(letters); i++ {
		if unicode.IsUpper(letters[i]) != unicode.IsUpper(letters[i-1]) {
			changes++
		}
	}
	return changes > 0 && changes*3 >= len(letters)
}

func (q *question) addHost(host string, port uint16) {
	address, _ := netip.ParseAddr(host)
	if host == "localhost" || address.IsLoopback() {
		q.Local[q.name] = port
		return
	}
	pattern := net.JoinHostPort(host, strconv.Itoa(int(port)))
	// No setting is to open more than a host.
	if _, err := policy.ParsePattern(pattern); err == nil && !strings.ContainsAny(host, "*/") {
		q.Hosts = append(q.Hosts, pattern)
	}
}

// Notes say what a box with these host ports will lack.
func (s Set) Notes(hostPorts []uint16) []string {
	notes := slices.Clone(s.Problems)
	for _, name := range slices.Sorted(maps.Keys(s.Local)) {
		if port := s.Local[name]; !slices.Contains(hostPorts, port) {
			notes = append(notes, fmt.Sprintf("your %s uses a registry on this machine, which packages does not open: add host_ports: [%d] to the recipe", name, port))
		}
	}
	return notes
}

// WriteFiles writes the set's files into a box's folder, and returns mounts whose targets start with ~.
func (s Set) WriteFiles(boxDir string) ([]driver.Mount, error) {
	var mounts []driver.Mount
	for _, name := range slices.Sorted(maps.Keys(s.Files)) {
		if err := os.MkdirAll(boxDir, state.DirMode); err != nil {
			return nil, err
		}
		path := filepath.Join(state.RealPathOrSame(boxDir), "registries-"+filepath.Base(name))
		if err := hostsystem.WriteFile(path, []byte(s.Files[name]), 0o644); err != nil {
			return nil, err
		}
		mounts = append(mounts, driver.Mount{Source: path, Target: "~/" + name, ReadOnly: true})
	}
	return mounts, nil
}
