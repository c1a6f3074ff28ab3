package projects

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Other is a package of another project's, and Login the user's secret for the registry.
const (
	Other = "otherprojects"
	Login = "login-of-the-user"
)

// A Registry serves each package manager Other, and answer, which the samples use. It listens on loopback.
type Registry struct {
	*httptest.Server
	files map[string]string
}

// files are an archive's, by name.
type files = map[string]string

// NewRegistry starts one. Each package has that many modules, of which its main one uses all.
func NewRegistry(modules int) *Registry {
	r := &Registry{files: map[string]string{}}
	r.Server = httptest.NewUnstartedServer(http.HandlerFunc(r.serve))
	for _, name := range []string{"answer", Other} {
		r.publishNode(name, modules)
		r.publishNode("@corp/"+name, 1)
		r.publishGo(name, modules)
		r.publishCrate(name, modules)
		r.publishWheel(name, modules)
	}
	r.publishBuildTools()
	r.Start()
	return r
}

func (r *Registry) address() string { return "http://" + r.Listener.Addr().String() }

func (r *Registry) serve(w http.ResponseWriter, request *http.Request) {
	content, found := r.files[request.URL.Path]
	if !found {
		http.NotFound(w, request)
		return
	}
	// As a public registry does, it lets clients keep an archive, and has them ask again for a list.
	switch {
	case strings.HasPrefix(content, "{"):
		w.Header().Set("Content-Type", "application/json")
	case strings.HasPrefix(content, "<"):
		w.Header().Set("Content-Type", "text/html")
	default:
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	http.ServeContent(w, request, "", published, strings.NewReader(content))
}

func (r *Registry) publishNode(name string, modules int) {
	identity := fmt.Sprintf(`"name": %q, "version": "1.0.0"`, name)
	content := files{"package/package.json": "{" + identity + "}"}
	for i := range modules {
		content[fmt.Sprintf("package/lib/%d/m%d.js", i/20, i)] = fmt.Sprintf("exports.add = n => n + %d\n", i)
		content["package/index.js"] += fmt.Sprintf("require('./lib/%d/m%d.js')\n", i/20, i)
	}
	content["package/index.js"] += "module.exports = 42\n"
	archive := tarred(content)
	path := fmt.Sprintf("/npm/%s/-/%s-1.0.0.tgz", name, filepath.Base(name))
	sum := sha512.Sum512([]byte(archive))
	r.files[path] = archive
	r.files["/npm/"+name] = fmt.Sprintf(
		`{"name": %q, "dist-tags": {"latest": "1.0.0"}, "time": {"1.0.0": "2020-01-01T00:00:00.000Z"}, "versions": {"1.0.0": {%s, "dist": {"tarball": %q, "shasum": "%x", "integrity": "sha512-%s"}}}}`,
		name, identity, r.address()+path, sha1.Sum([]byte(archive)), base64.StdEncoding.EncodeToString(sum[:]))
}

// publishGo gives the module a capital letter, which Go spells otherwise in paths.
func (r *Registry) publishGo(name string, modules int) {
	module := "corp.test/Team/" + name
	top := module + "@v1.0.0/"
	manifest := "module " + module + "\n"
	content := files{top + "go.mod": manifest, top + "value.go": "package " + name + "\nconst Value = 42\n"}
	for i := range modules {
		content[fmt.Sprintf("%sm%d.go", top, i)] = fmt.Sprintf("package %s\nfunc Add%d(n int) int { return n + %[2]d }\n", name, i)
	}
	path := "/go/corp.test/!team/" + name + "/@v/v1.0.0"
	r.files[path+".info"] = `{"Version": "v1.0.0"}`
	r.files[path+".mod"] = manifest
	r.files[path+".zip"] = zipped(content)
}

func (r *Registry) publishCrate(name string, modules int) {
	top := name + "-1.0.0/"
	content := files{
		top + "Cargo.toml": fmt.Sprintf("[package]\nname = %q\nversion = \"1.0.0\"\n", name),
		top + "src/lib.rs": "pub const VALUE: u8 = 42;\n",
	}
	for i := range modules {
		content[fmt.Sprintf("%ssrc/m%d.rs", top, i)] = fmt.Sprintf("pub fn show(n: u32) -> String { format!(\"{}\", n + %d) }\n", i)
		content[top+"src/lib.rs"] += fmt.Sprintf("pub mod m%d;\n", i)
	}
	archive := tarred(content)
	r.files["/cargo/config.json"] = fmt.Sprintf(`{"dl": "%s/crates"}`, r.address())
	r.files["/crates/"+name+"/1.0.0/download"] = archive
	r.files["/cargo/"+name[:2]+"/"+name[2:4]+"/"+name] = fmt.Sprintf(
		`{"name": %q, "vers": "1.0.0", "deps": [], "features": {}, "cksum": "%x"}`, name, sha256.Sum256([]byte(archive)))
}

func (r *Registry) publishWheel(name string, modules int) {
	about := name + "-1.0.dist-info/"
	content := files{
		name + "/__init__.py": "value = 42\n",
		about + "METADATA":    "Metadata-Version: 2.1\nName: " + name + "\nVersion: 1.0\n",
		about + "WHEEL":       "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		about + "RECORD":      "",
	}
	for i := range modules {
		content[fmt.Sprintf("%s/m%d.py", name, i)] = fmt.Sprintf("def add(n):\n    return n + %d\n", i)
		content[name+"/__init__.py"] += fmt.Sprintf("from . import m%d\n", i)
	}
	for _, file := range slices.Sorted(maps.Keys(content)) {
		content[about+"RECORD"] += file + ",,\n"
	}
	r.addWheel(name+"-1.0-py3-none-any.whl", zipped(content))
}

// publishBuildTools serves Debian's wheels of setuptools and wheel, which an editable install needs.
func (r *Registry) publishBuildTools() {
	paths, _ := filepath.Glob("/usr/share/python-wheels/*.whl")
	for _, path := range paths {
		content, _ := os.ReadFile(path) // pip says which one it lacks
		r.addWheel(filepath.Base(path), string(content))
	}
}

func (r *Registry) addWheel(file, archive string) {
	name, _, _ := strings.Cut(file, "-")
	r.files["/pip/"+name+"/"+file] = archive
	r.files["/pip/"+name+"/"] = fmt.Sprintf(`<!DOCTYPE html><a href="%s#sha256=%x">%[1]s</a>`, file, sha256.Sum256([]byte(archive)))
}

// tarred and zipped do not compress, so that a search finds what is inside. They write to memory, which cannot fail.
func tarred(content files) string {
	var data bytes.Buffer
	compressed, _ := gzip.NewWriterLevel(&data, gzip.NoCompression)
	archive := tar.NewWriter(compressed)
	for _, name := range slices.Sorted(maps.Keys(content)) {
		_ = archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(content[name])), ModTime: published})
		_, _ = archive.Write([]byte(content[name]))
	}
	archive.Close()
	compressed.Close()
	return data.String()
}

func zipped(content files) string {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for _, name := range slices.Sorted(maps.Keys(content)) {
		file, _ := archive.CreateHeader(&zip.FileHeader{Name: name, Modified: published})
		_, _ = file.Write([]byte(content[name]))
	}
	archive.Close()
	return data.String()
}
