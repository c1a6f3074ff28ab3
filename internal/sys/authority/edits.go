package authority

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"

	"paddock/internal/sys/state"
)

// Where a box finds the certificates to trust, if there are added ones.
const (
	Dir = "/etc/paddock"
	// BundlePath has them all.
	BundlePath = Dir + "/ca.crt"
	// AddedPath has the host's added authorities and the box's own.
	AddedPath = Dir + "/added.crt"
)

// What a box with secrets has besides.
const (
	PublicDir = "/run/dabs/pub"
	// BoxPath has the box's own authority alone, which signs for the hosts of its secrets.
	BoxPath = PublicDir + "/authority.crt"
	// PublicBundlePath is a link to BundlePath.
	PublicBundlePath = PublicDir + "/ca.crt"
)

const nodeVariable = "NODE_EXTRA_CA_CERTS"

// bundleVariables each name a file that takes the place of a program's own list.
func bundleVariables() []string {
	return []string{
		"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO",
		"AWS_CA_BUNDLE", "NIX_SSL_CERT_FILE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "HTTPLIB2_CA_CERTS",
	}
}

// Env points the programs that ignore the system's store at the files in Dir.
func Env() []string {
	env := []string{nodeVariable + "=" + AddedPath}
	for _, name := range bundleVariables() {
		env = append(env, name+"="+BundlePath)
	}
	return env
}

// A Root is the filesystem of a box. The paths that it is given are absolute,
// and have no link before their last name.
type Root interface {
	securejoin.VFS
	// Read returns the content of a regular file, or nil.
	Read(path string) []byte
	// List returns the names in a folder.
	List(dir string) []string
}

// An Edit gives a path of the box, which is free of links, new content.
type Edit struct {
	Path    string
	Content []byte
	IsLink  bool // Content is its target
}

// A Request says what a box is to trust, and what kind of box it is.
type Request struct {
	Host Set
	// Box is the authority of its secrets, if it has any.
	Box Certificate `json:",omitempty"`
	// Env has the box's variables, by which its JDK and further bundles are found.
	Env []string `json:",omitempty"`
	// Mounts are the paths at which it has the user's files.
	Mounts []string `json:",omitempty"`
	// HostSystem says that it shows the host's programs, and can install none.
	HostSystem bool `json:",omitempty"`
	// Build says that what it writes becomes an image, which must not keep our additions.
	Build bool `json:",omitempty"`
}

// Reads reports whether Edits depends on a variable of the box, given as NAME=value.
func Reads(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	return name == "PATH" || name == "JAVA_HOME" || slices.Contains(Variables(), name)
}

type editor struct {
	Request
	root  Root
	added []Certificate // the host's and the box's
	seen  map[string]bool
	edits []Edit
}

// Edits lists the changes after which the programs in a root trust what is
// requested. If there is an added authority, they include the files that Env names.
func Edits(root Root, request Request) []Edit {
	e := &editor{Request: request, root: root, added: slices.Clone(request.Host.Added), seen: map[string]bool{}}
	if len(e.Box) > 0 {
		e.added = append(e.added, e.Box)
	}
	if e.Build && len(e.added) == 0 {
		return nil // as any other builder would have it
	}
	system, content := e.editSystemBundles()
	e.editNamedBundles()
	e.editKeystores()
	if len(e.added) == 0 {
		return e.edits
	}
	e.put(AddedPath, PEM(e.added...))
	if len(e.Box) > 0 {
		e.put(BoxPath, PEM(e.Box))
		e.link(PublicBundlePath, BundlePath)
	}
	if e.Build {
		// A copy, since a step that installs the system's store makes that afresh.
		e.put(BundlePath, content)
	} else {
		// A link, so that it follows when the box installs more authorities.
		e.link(BundlePath, system)
	}
	e.addAnchors()
	e.addChromiumPolicies()
	return e.edits
}

// resolve follows links as the box would. It gives "" for a path that leads to nothing of use.
func (e *editor) resolve(name string) string {
	resolved, err := securejoin.SecureJoinVFS("/", name, e.root)
	if err != nil || state.WithinAny(resolved, []string{"/proc", "/sys", "/dev"}) {
		return ""
	}
	return resolved
}

// exists is true also for a link that leads nowhere.
func (e *editor) exists(name string) bool {
	dir := e.resolve(path.Dir(name))
	_, err := e.root.Lstat(path.Join(dir, path.Base(name)))
	return dir != "" && err == nil
}

// change edits a file, or makes it, once however many names it has. It returns the new content.
func (e *editor) change(name string, rewrite func(old []byte) []byte) []byte {
	resolved := e.resolve(name)
	if resolved == "" || e.seen[resolved] {
		return nil
	}
	e.seen[resolved] = true
	old := e.root.Read(resolved)
	if _, err := e.root.Lstat(resolved); old == nil && !securejoin.IsNotExist(err) {
		return nil // no regular file, or not ours to read
	}
	content := rewrite(old)
	if !bytes.Equal(content, old) {
		e.edits = append(e.edits, Edit{Path: resolved, Content: content})
	}
	return content
}

func (e *editor) put(name string, content []byte) {
	e.change(name, func([]byte) []byte { return content })
}

func (e *editor) link(name, target string) {
	if dir := e.resolve(path.Dir(name)); dir != "" && target != "" {
		e.edits = append(e.edits, Edit{path.Join(dir, path.Base(name)), []byte(target), true})
	}
}

// editSystemBundles returns the path and the content of the first. An image without any gets one.
func (e *editor) editSystemBundles() (first string, content []byte) {
	bundles := slices.DeleteFunc(Bundles(), func(bundle string) bool { return !e.exists(bundle) })
	if len(bundles) == 0 {
		bundles = Bundles()[:1]
	}
	for _, bundle := range bundles {
		extended := e.change(bundle, e.extendBundle)
		if content == nil {
			first, content = bundle, extended
		}
	}
	return e.resolve(first), content
}

func (e *editor) extendBundle(old []byte) []byte {
	switch {
	case e.Build && len(old) == 0:
		return bundleWith(old, nil, slices.Concat(e.Host.Public, e.added))
	case e.Build:
		return bundleWith(old, nil, e.added)
	}
	return bundleWith(old, e.Host.Public, e.added)
}

// editNamedBundles extends the image's files that its own variables name.
func (e *editor) editNamedBundles() {
	if e.HostSystem {
		return // a recipe could name a file of the host that is hidden from it
	}
	for _, name := range Variables() {
		file := e.variable(name)
		if path.IsAbs(file) && e.exists(file) && !state.WithinAny(e.resolve(file), append([]string{Dir, PublicDir}, e.Mounts...)) {
			e.change(file, func(old []byte) []byte { return bundleWith(old, nil, e.added) })
		}
	}
}

func (e *editor) variable(name string) (value string) {
	for _, variable := range e.Env {
		if rest, found := strings.CutPrefix(variable, name+"="); found {
			value = rest
		}
	}
	return value
}

func (e *editor) editKeystores() {
	for _, home := range e.javaHomes() {
		for _, inside := range []string{"lib/security/cacerts", "jre/lib/security/cacerts"} {
			if keystore := path.Join(home, inside); e.exists(keystore) {
				e.change(keystore, e.extendKeystore)
			}
		}
	}
}

func (e *editor) extendKeystore(old []byte) []byte {
	wanted := e.added
	if len(old) == 0 {
		wanted = slices.Concat(e.Host.Public, e.added)
	}
	return keystoreWith(old, wanted, !e.HostSystem)
}

func (e *editor) javaHomes() (homes []string) {
	if home := e.variable("JAVA_HOME"); path.IsAbs(home) {
		homes = append(homes, home)
	}
	for dir := range strings.SplitSeq(e.variable("PATH"), ":") {
		if java := path.Join(dir, "java"); path.IsAbs(dir) && e.exists(java) {
			homes = append(homes, path.Dir(path.Dir(e.resolve(java))))
			break
		}
	}
	for _, parent := range []string{"/usr/lib/jvm", "/usr/lib64/jvm", "/usr/java", "/opt/java"} {
		for _, name := range e.root.List(e.resolve(parent)) {
			homes = append(homes, path.Join(parent, name))
		}
	}
	for i, home := range homes {
		homes[i] = e.resolve(home)
	}
	slices.Sort(homes)
	return slices.Compact(homes)
}

// addAnchors puts the authorities where the system's own tools take them from,
// so that they stay when those make the bundles afresh.
func (e *editor) addAnchors() {
	if e.HostSystem || e.Build {
		return
	}
	dir := "/usr/local/share/ca-certificates"
	for _, other := range []string{"/etc/pki/ca-trust/source/anchors", "/etc/pki/trust/anchors", "/etc/ca-certificates/trust-source/anchors"} {
		if e.exists(other) {
			dir = other
		}
	}
	if len(e.Box) > 0 {
		e.put(dir+"/paddock.crt", PEM(e.Box))
	}
	if e.isBare() {
		return
	}
	// Some of the tools read only the first certificate of a file, but hundreds of files would slow a boot.
	const mostFiles = 16
	number := 0
	for group := range slices.Chunk(e.Host.Added, len(e.Host.Added)/mostFiles+1) {
		number++
		e.put(fmt.Sprintf("%s/paddock-host-%d.crt", dir, number), PEM(group...))
	}
}

// isBare is true for an image that is too small ever to get a package.
func (e *editor) isBare() bool { return !e.exists("/usr/lib") }

// A chromiumPolicy is the one setting of ours. JSON has each certificate in base64.
type chromiumPolicy struct{ CACertificates []Certificate }

// ChromiumPolicies are the files by which Chromium and its relatives, which read
// no bundle, learn of authorities. Among a folder's files, the last by name wins.
func ChromiumPolicies() (files []string) {
	for _, settings := range []string{"/etc/chromium", "/etc/chromium-browser", "/etc/opt/chrome", "/etc/opt/chrome_for_testing"} {
		files = append(files, settings+policyFolder+"/zz-paddock.json")
	}
	return files
}

const policyFolder = "/policies/managed"

// ChromiumPolicy is the content of such a file.
func ChromiumPolicy(certificates []Certificate) []byte {
	text, _ := json.Marshal(chromiumPolicy{certificates})
	return text
}

func (e *editor) addChromiumPolicies() {
	for _, file := range ChromiumPolicies() {
		dir := path.Dir(file)
		if (e.Build || e.isBare()) && !e.exists(strings.TrimSuffix(dir, policyFolder)) {
			continue
		}
		// Ours hides the same setting in other files, so it repeats that.
		var present chromiumPolicy
		for _, name := range slices.Sorted(slices.Values(e.root.List(e.resolve(dir)))) {
			if name != path.Base(file) {
				_ = json.Unmarshal(e.root.Read(e.resolve(dir+"/"+name)), &present)
			}
		}
		e.put(file, ChromiumPolicy(slices.Concat(present.CACertificates, e.added)))
	}
}
