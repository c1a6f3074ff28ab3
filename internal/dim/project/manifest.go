package project

import (
	"errors"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/dim/forge"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/yamlfile"
)

// ManifestPath is where a root repository keeps its manifest.
const ManifestPath = ".dim/repos.yml"

// A Spec is what a manifest or a command line asks of one repository.
type Spec struct {
	Alias   string  `json:"alias"`
	URL     string  `json:"url,omitempty"`
	Mapping Mapping `json:"refNamespace,omitzero"`
	Root    bool    `json:"root,omitempty"`
	Ref     string  `json:"ref,omitempty"`
	// Protect is nil when unset, and empty for `protect: []`.
	Protect []string `json:"protect"`
	// AllRefs imports every ref, as `git clone --mirror` does.
	AllRefs bool `json:"mirror,omitempty"`
}

// Check vets a spec that did not come from a manifest.
func (s Spec) Check() error {
	var refErr error
	switch {
	case s.Ref != "" && !s.Root:
		return refusal.New("only the root repository takes a ref")
	case s.AllRefs && s.URL == "":
		return refusal.New("--mirror needs a URL")
	case s.Ref != "":
		_, refErr = BranchRef(s.Ref)
	}
	// All mistakes are reported at once.
	aliasErr := CheckName("alias", s.Alias)
	urlErr := CheckURL(s.URL)
	protectErr := checkProtect(s.Protect)
	return errors.Join(aliasErr, urlErr, protectErr, refErr)
}

func checkProtect(patterns []string) error {
	seen := map[string]bool{}
	for _, pattern := range patterns {
		if seen[pattern] {
			return refusal.New("protect lists %q twice", pattern)
		}
		seen[pattern] = true
		if err := forge.CheckPattern(pattern); err != nil {
			return err
		}
	}
	return nil
}

// CheckURL refuses an origin that holds a secret or would make git run a program.
func CheckURL(origin string) error {
	scheme, rest, _ := strings.Cut(strings.ToLower(origin), "://")
	authority, _, _ := strings.Cut(rest, "/")
	helper, _, hasHelper := strings.Cut(origin, "::")
	switch {
	case strings.HasPrefix(origin, "-") || hasHelper && !strings.ContainsAny(helper, "/["):
		return refusal.New("url %q is not a network URL or a path", origin)
	case (scheme == "http" || scheme == "https") && strings.Contains(authority, "@"):
		return refusal.New("an HTTP url may not hold credentials: let a Git credential helper supply them")
	}
	return nil
}

func isRelativePath(origin string) bool {
	host, _, remote := strings.Cut(origin, ":")
	return origin != "" && !filepath.IsAbs(origin) && (!remote || strings.Contains(host, "/"))
}

// AbsoluteURL resolves an origin that is a relative path against dir.
func AbsoluteURL(origin, dir string) (string, error) {
	if !isRelativePath(origin) {
		return origin, nil
	}
	return filepath.Abs(filepath.Join(dir, origin))
}

// A Manifest lists a project's repositories, the root first.
type Manifest []Spec

// Root returns the repository that a new project is built around.
func (m Manifest) Root() (Spec, error) {
	if !m[0].Root {
		return Spec{}, refusal.New("the manifest marks no repository with `root: true`; a project needs exactly one")
	}
	return m[0], nil
}

// ReadManifest reads a local file. Relative paths start from its folder.
func ReadManifest(path string) (Manifest, error) {
	document, err := yamlfile.Read(path, yamlfile.RefuseAliases)
	return manifestReader{dir: filepath.Dir(path)}.read(document, err)
}

// ParseManifest reads a manifest from a repository, which has no folder.
func ParseManifest(data []byte) (Manifest, error) {
	return manifestReader{}.read(yamlfile.Parse(ManifestPath, data, yamlfile.RefuseAliases))
}

type manifestReader struct {
	dir       string
	upstreams map[string]string
}

type manifestEntry struct {
	Spec
	upstream string
	node     *yamlfile.Node
}

func (r manifestReader) read(document *yamlfile.Node, err error) (Manifest, error) {
	if err != nil {
		return nil, refusal.Wrap(err)
	}
	entries, err := r.entries(document)
	if err != nil {
		return nil, refusal.Wrap(err)
	}
	var manifest Manifest
	for _, entry := range entries {
		if entry.Root {
			manifest = slices.Insert(manifest, 0, entry.Spec)
		} else {
			manifest = append(manifest, entry.Spec)
		}
	}
	return manifest, nil
}

func (r manifestReader) entries(document *yamlfile.Node) ([]manifestEntry, error) {
	var upstreams, repositories []yamlfile.Entry
	version := document
	err := document.Fields("the manifest",
		yamlfile.Field{Key: "schemaVersion", Read: func(n *yamlfile.Node) error { version = n; return nil }},
		yamlfile.Into("upstreams", &upstreams, (*yamlfile.Node).Map),
		yamlfile.Into("repositories", &repositories, (*yamlfile.Node).Map))
	switch {
	case err != nil:
		return nil, err
	case version.Value != "1":
		return nil, version.Errorf("schemaVersion must be 1")
	case len(repositories) == 0:
		return nil, document.Errorf("repositories must list at least one")
	}
	r.upstreams = map[string]string{}
	for _, upstream := range upstreams {
		name, origin := upstream.Key.Value, ""
		if err := at(upstream.Key, CheckName("upstream", name)); err != nil {
			return nil, err
		}
		if err := upstream.Value.Fields("upstream "+name, yamlfile.Into("url", &origin, r.url)); err != nil {
			return nil, err
		}
		if origin == "" {
			return nil, upstream.Key.Errorf("upstream %s needs a url", name)
		}
		r.upstreams[name] = origin
	}
	entries := make([]manifestEntry, len(repositories))
	for i, repository := range repositories {
		if entries[i], err = r.entry(repository); err != nil {
			return nil, err
		}
	}
	return entries, checkSiblings(entries)
}

// at gives err the position of n.
func at(n *yamlfile.Node, err error) error {
	if err == nil {
		return nil
	}
	return n.Errorf("%w", err)
}

func (r manifestReader) url(n *yamlfile.Node, key string) (string, error) {
	origin, err := n.Text(key)
	if err != nil {
		return "", err
	}
	if err := CheckURL(origin); err != nil {
		return "", at(n, err)
	}
	if r.dir != "" {
		return AbsoluteURL(origin, r.dir)
	}
	parsed, err := url.Parse(origin)
	unknown := strings.Contains(origin, "://") && (err != nil || !slices.Contains([]string{"https", "http", "ssh", "git", "file"}, parsed.Scheme))
	if unknown || isRelativePath(origin) {
		return "", n.Errorf("url %q must be a network URL, host:path or an absolute path", origin)
	}
	return origin, nil
}

func readRef(n *yamlfile.Node, key string) (string, error) {
	name, err := n.Text(key)
	if err != nil || name == "" {
		return "", err
	}
	ref, err := BranchRef(name)
	if err != nil {
		return "", n.Errorf("ref: %w", err)
	}
	return ref, nil
}

func readProtect(n *yamlfile.Node, key string) ([]string, error) {
	patterns, err := n.Texts(key)
	if err != nil {
		return nil, err
	}
	if n.Kind == yamlfile.List && patterns == nil {
		patterns = []string{}
	}
	return patterns, at(n, checkProtect(patterns))
}

func readPrefix(n *yamlfile.Node, key string) (string, error) {
	prefix, err := n.Text(key)
	if err == nil && !validPrefix(prefix) {
		err = n.Errorf("refPrefix %q must start with a letter or digit, use only A-Z a-z 0-9 . _ / -, and end in /", prefix)
	}
	return prefix, err
}

func (r manifestReader) entry(source yamlfile.Entry) (manifestEntry, error) {
	e := manifestEntry{Spec: Spec{Alias: source.Key.Value}, node: source.Key}
	aliasErr := at(e.node, CheckName("alias", e.Alias))
	err := source.Value.Fields("repository "+e.Alias,
		yamlfile.Into("url", &e.URL, r.url),
		yamlfile.Into("upstream", &e.upstream, (*yamlfile.Node).Text),
		yamlfile.Into("refPrefix", &e.Mapping.Prefix, readPrefix),
		yamlfile.Into("fallback", &e.Mapping.Fallback, (*yamlfile.Node).Bool),
		yamlfile.Into("root", &e.Root, (*yamlfile.Node).Bool),
		yamlfile.Into("ref", &e.Ref, readRef),
		yamlfile.Into("protect", &e.Protect, readProtect))
	prefixed := e.Mapping.Prefix != ""
	switch {
	case aliasErr != nil || err != nil:
		return e, errors.Join(aliasErr, err)
	case e.Ref != "" && !e.Root:
		return e, e.node.Errorf("%s: only the root takes a ref", e.Alias)
	case e.upstream == "" && (prefixed || e.Mapping.Fallback):
		return e, e.node.Errorf("%s: refPrefix and fallback need an upstream", e.Alias)
	case e.upstream == "":
		return e, nil
	case e.URL != "":
		return e, e.node.Errorf("%s: give url or upstream, not both", e.Alias)
	case r.upstreams[e.upstream] == "":
		return e, e.node.Errorf("%s: upstream %q is not declared under upstreams", e.Alias, e.upstream)
	case prefixed == e.Mapping.Fallback:
		return e, e.node.Errorf("%s: upstream needs exactly one of refPrefix and fallback", e.Alias)
	}
	e.URL = r.upstreams[e.upstream]
	return e, nil
}

// checkSiblings checks the entries against each other, and tells each fallback which
// prefixes its siblings claim.
func checkSiblings(entries []manifestEntry) error {
	for i := range entries {
		e := &entries[i]
		for j, other := range entries {
			siblings := i != j && e.upstream != "" && e.upstream == other.upstream
			mine, theirs := e.Mapping.Prefix, other.Mapping.Prefix
			switch {
			case j < i && e.Root && other.Root:
				return e.node.Errorf("%s: root is already %s", e.Alias, other.Alias)
			case !siblings:
			case j < i && e.Mapping.Fallback && other.Mapping.Fallback:
				return e.node.Errorf("%s: the fallback of upstream %s is already %s", e.Alias, e.upstream, other.Alias)
			case mine != "" && theirs != "" && strings.HasPrefix(mine, theirs):
				return e.node.Errorf("%s: refPrefix %s overlaps %s of %s", e.Alias, mine, theirs, other.Alias)
			case e.Mapping.Fallback && theirs != "":
				e.Mapping.Excluded = append(e.Mapping.Excluded, theirs)
			}
		}
		slices.Sort(e.Mapping.Excluded)
	}
	return nil
}
