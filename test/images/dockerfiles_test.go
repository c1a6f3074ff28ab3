package images

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/rogpeppe/go-internal/diff"
	"github.com/rogpeppe/go-internal/txtar"

	"paddock/internal/sys/userns"
	"paddock/test/harness"
	"paddock/test/images/fixture"
)

// inventory prints every file but those that a runtime adds and busybox's own.
const inventory = `cd / && /bin/busybox find . -xdev -mindepth 1 \( -path ./proc -o -path ./sys -o -path ./dev \) -prune -o -print | sort |
while IFS= read -r file; do
	case "$file" in ./.dockerenv|./etc/hosts|./etc/hostname|./etc/resolv.conf|./etc/gitconfig|./etc/mtab|./bin/busybox) continue;; esac
	case "$file" in ./etc/ssl*|./etc/paddock*|./etc/localtime*|./etc/timezone|./etc/zoneinfo*|./usr/share/zoneinfo*) continue;; esac
	case "$file" in ./usr|./usr/share) [ "$(echo usr/* usr/share/*)" = "usr/share usr/share/zoneinfo" ] && continue;; esac
	case "$file" in ./etc/group) [ "$(cat "$file")" = root:x:0: ] && continue;; esac
	case "$file" in ./bin/*) [ "$file" -ef /bin/busybox ] && continue;; esac
	if [ -L "$file" ]; then more="-> $(readlink "$file")"
	elif [ -f "$file" ]; then more="$(stat -c %h "$file") $(head -c 200 "$file" | tr -c ' -~' '|')"
	else more=; fi
	echo "$(stat -c '%A %u:%g' "$file") ${file#.} $more" | sed 's/ *$//'
done`

// A sample is a context with a Dockerfile. Its comment is a script that
// finishes the context, and its file "want" is what Docker makes of it.
type sample struct {
	file string
	*txtar.Archive
}

func eachSample(t *testing.T, test func(*testing.T, sample)) {
	for _, file := range fixture.Must(filepath.Glob("testdata/dockerfiles/*.txtar")) {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txtar"), func(t *testing.T) {
			t.Parallel()
			test(t, sample{file, fixture.Must(txtar.ParseFile(file))})
		})
	}
}

func shell(t *testing.T, dir, script string) {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	stdoutOf(t, cmd)
}

// lay writes the context, and returns the file that holds the result.
func (s sample) lay(p *project, host string) (want *txtar.File) {
	if strings.Contains(string(s.Comment), ".xz") {
		harness.NeedProgram(p.T, "xz")
	}
	for i, file := range s.Files {
		if file.Name == "want" {
			want = &s.Files[i]
		} else {
			p.write("context/"+file.Name, strings.ReplaceAll(string(file.Data), "@BASE@", host+"/base:1"))
		}
	}
	shell(p.T, p.dir+"/context", "umask 022; chmod -R u=rwX,go=rX .; find . -type f -exec chmod 644 {} +\n"+string(s.Comment))
	return want
}

func describe(config v1.Config, files string) string {
	config.ArgsEscaped, config.Image, config.Hostname = false, "", ""
	return string(fixture.Must(json.Marshal(config))) + "\n" + files + "\n"
}

type listedImage struct {
	Name   string
	Config v1.Config
}

func TestDockerfiles(t *testing.T) {
	t.Parallel()
	harness.Need(t, userns.HasRange(), "a subordinate ID range")
	host := newRegistry(t).host
	eachSample(t, func(t *testing.T, s sample) {
		p := newProject(t, "")
		p.use("{dockerfile: context/Dockerfile, args: {GIVEN: from-outside}}", "user: root", "workdir: /")
		want := s.lay(p, host)
		files := p.dabs("recipe", "--yes", "box", inventory)
		var images []listedImage
		check(t, json.Unmarshal([]byte(p.dabs("images", "--json")), &images))
		built := images[slices.IndexFunc(images, func(image listedImage) bool { return image.Name == "box" })]
		if got := describe(built.Config, files); got != string(want.Data) {
			t.Errorf("%s", diff.Diff("docker", want.Data, "dabs", []byte(got)))
		}
	})
}
