package feature

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/image"
	"paddock/internal/image/build"
	"paddock/internal/sys/shell"
	"paddock/internal/sys/state"
	"paddock/internal/sys/tarball"
)

// buildDir is where the image has a Feature's files while that is installed.
const buildDir = "/.feature"

// Users are those of the image that Features are added to. Empty is root.
type Users struct {
	// Image is its USER, and the others are as in devcontainer.Settings.
	Image, Container, Remote string
}

// Build returns the build that adds the Features to an image. Its context is a folder of
// the store, which never changes.
func (s *Set) Build(ctx context.Context, users Users) (build.Request, error) {
	dockerfile, err := s.dockerfile(users)
	if err != nil {
		return build.Request{}, fmt.Errorf("%s: %w", s.file, err)
	}
	inputs := []string{"features", dockerfile}
	for i, f := range s.features {
		inputs = append(inputs, f.Digest, f.script(s.stepName(i), users))
	}
	id, err := s.store.Step(ctx, image.Key(inputs...), false, func(dir, _ string) error {
		for i, f := range s.features {
			if err := f.writeArchive(dir, s.stepName(i), users); err != nil {
				return fmt.Errorf("the Feature %s: %w", f.ID, err)
			}
		}
		return state.WriteFile(filepath.Join(dir, "Dockerfile"), []byte(dockerfile))
	})
	if err != nil {
		return build.Request{}, err
	}
	dir, err := state.RealPath(s.store.Dirs([]string{id})[0])
	return build.Request{Dockerfile: filepath.Join(dir, "Dockerfile"), Context: dir, Origin: s.file}, err
}

// stepName is what a build's progress shows of a Feature. It is fit for a path and for a Dockerfile.
func (s *Set) stepName(index int) string {
	return fmt.Sprintf("%d-%.40s", index+1, wordOf(path.Base(s.features[index].name), '-'))
}

func (s *Set) dockerfile(users Users) (string, error) {
	lines := []string{"ARG " + build.BaseArg, "FROM $" + build.BaseArg}
	if users.Image != "" {
		lines = append(lines, "USER 0")
	}
	for i, f := range s.features {
		for _, variable := range f.Env {
			name, value, _ := strings.Cut(variable, "=")
			if name != wordOf(name, '_') || strings.ContainsAny(value, "\r\n") {
				return "", fmt.Errorf("the Feature %s: containerEnv cannot set %q: a name has only letters, digits and _, and a value one line", f.ID, name)
			}
			// The builder fills in such forms as ${PATH}.
			lines = append(lines, "ENV "+name+"="+quoted(value))
		}
		name := s.stepName(i)
		lines = append(lines, fmt.Sprintf("ADD %s.tar %s/%[1]s/", name, buildDir), fmt.Sprintf(`RUN ["/bin/sh", "%s/%s.sh"]`, buildDir+"/"+name, name))
	}
	if users.Image != "" {
		if strings.ContainsAny(users.Image, "\r\n\"'\\$") {
			return "", fmt.Errorf("the image's user %q is no name of a user", users.Image)
		}
		lines = append(lines, "USER "+users.Image)
	}
	return strings.Join(lines, "\n") + "\n", nil
}

func quoted(value string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value) + `"`
}

// wordOf replaces all but letters, digits and underscores.
func wordOf(text string, filler rune) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return filler
	}, text)
}

// variableOf names the variable that carries an option.
func variableOf(option string) string {
	word := wordOf(option, '_')
	if rest := strings.TrimLeft(word, "0123456789_"); rest != word || word == "" {
		word = "_" + rest
	}
	return strings.ToUpper(word)
}

// installScript needs no program but the shell. The homes are looked up
// for each Feature, as an earlier one may have made the user.
const installScript = `home_of() {
	[ -r /etc/passwd ] && while IFS=: read -r name _ id _ _ home _; do
		if [ "$name" = "$1" ] || [ "$id" = "$1" ]; then echo "$home"; return; fi
	done </etc/passwd
	if [ "$1" = root ]; then echo /root; else echo "/home/$1"; fi
}
export _CONTAINER_USER=%s _REMOTE_USER=%s
export _CONTAINER_USER_HOME="$(home_of "$_CONTAINER_USER")" _REMOTE_USER_HOME="$(home_of "$_REMOTE_USER")"
(
	cd %s || exit
%s	./` + scriptName + `
) || { status=$?; printf '%%s\n' %s >&2; exit $status; }
rm -rf ` + buildDir + ` 2>/dev/null || :
`

func (f *feature) script(step string, users Users) string {
	var exports strings.Builder
	values := f.values()
	for _, option := range slices.Sorted(maps.Keys(values)) {
		fmt.Fprintf(&exports, "\texport %s=%s\n", variableOf(option), shell.Quote(values[option]))
	}
	nameOf := func(user string) string {
		name, _, _ := strings.Cut(user, ":")
		return shell.Quote(cmp.Or(name, "root"))
	}
	return fmt.Sprintf(installScript, nameOf(users.Container), nameOf(users.Remote), path.Join(buildDir, step, "files"),
		exports.String(), shell.Quote("the Feature "+f.ID+" did not install"))
}

// writeArchive writes STEP.tar, which has STEP.sh, and the Feature's own in the folder files.
func (f *feature) writeArchive(dir, step string, users Users) error {
	own, err := f.archive()
	if err != nil {
		return err
	}
	var whole bytes.Buffer
	err = tarball.Write(&whole, func(archive *tar.Writer) error {
		add := func(header *tar.Header, content io.Reader) error {
			if err := archive.WriteHeader(header); err != nil {
				return err
			}
			_, err := io.Copy(archive, content)
			return err
		}
		script := f.script(step, users)
		if err := add(&tar.Header{Name: step + ".sh", Mode: 0o755, Size: int64(len(script))}, strings.NewReader(script)); err != nil {
			return err
		}
		return tarball.Read(bytes.NewReader(own), func(header *tar.Header, content io.Reader) error {
			moved := &tar.Header{Name: path.Join("files", header.Name), Typeflag: header.Typeflag, Linkname: header.Linkname, Mode: header.Mode, Size: header.Size}
			if header.Typeflag == tar.TypeLink {
				moved.Linkname = path.Join("files", path.Join("/", header.Linkname))
			}
			return add(moved, content)
		})
	})
	if err != nil {
		return err
	}
	return state.WriteFile(filepath.Join(dir, step+".tar"), whole.Bytes())
}
