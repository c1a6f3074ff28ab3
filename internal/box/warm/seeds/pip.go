package seeds

import (
	"archive/zip"
	"bytes"
	"io"
	"os"
	"path"
	"slices"
	"strings"
)

// pip keeps downloads by their addresses, and asks the index before it uses one. So the
// wheels among them become a plain folder, from which it can install with no index.
func (s *seeder) pip() {
	s.from(firstFolder(os.Getenv("PIP_CACHE_DIR"), amongCaches("pip")), "pip", func(c cache) {
		wheels := map[string][]wheel{}
		for _, name := range slices.Concat(c.glob("http-v2/*/*/*/*/*/*.body"), c.glob("http/*/*/*/*/*/*"), c.glob("wheels/*/*/*/*/*.whl")) {
			if w, isWheel := c.describeWheel(name); isWheel {
				wheels[w.project] = append(wheels[w.project], w)
			}
		}
		followRequirements(s.pipRequirements(), func(name string) (metadata []string) {
			for _, w := range wheels[name] {
				c.copyWheel(w)
				metadata = append(metadata, w.metadata)
			}
			return metadata
		})
	})
}

// pipRequirements has those of every file that the setup installs, and of the files that those include.
func (s *seeder) pipRequirements() []string {
	p := s.pyproject("pyproject.toml")
	lines := slices.Concat(p.buildTools(), p.Project.Dependencies)
	for _, extra := range p.Project.Extras {
		lines = append(lines, extra...)
	}
	for _, group := range p.Groups {
		for _, item := range group {
			if line, isRequirement := item.(string); isRequirement {
				lines = append(lines, line)
			}
		}
	}
	files := strings.Fields("requirements.txt requirements-dev.txt requirements_dev.txt requirements-test.txt requirements_test.txt " +
		"dev-requirements.txt dev_requirements.txt test-requirements.txt test_requirements.txt requirements/dev.txt requirements/test.txt")
	for i := 0; i < len(files); i++ {
		text := s.text(files[i])
		lines = append(lines, strings.Split(text, "\n")...)
		for _, match := range found(`^\s*(?:-r|--requirement)[\s=]*(\S+)`, text) {
			if included := path.Join(path.Dir(files[i]), match[0]); !slices.Contains(files, included) {
				files = append(files, included)
			}
		}
	}
	return lines
}

// A wheel is one in pip's cache, where it has no name.
type wheel struct {
	project, fileName, metadata string
	// It lies in this part of this file.
	path         string
	offset, size int64
}

func (c cache) describeWheel(name string) (w wheel, isWheel bool) {
	file := c.open(name)
	if file == nil {
		return w, false
	}
	defer file.Close()
	w.path = name
	w.offset, w.size = findBody(file)
	archive, err := zip.NewReader(io.NewSectionReader(file, w.offset, w.size), w.size)
	if err != nil {
		return w, false
	}
	for _, entry := range archive.File {
		release, isAbout := strings.CutSuffix(entry.Name, ".dist-info/WHEEL")
		project, _, hasVersion := strings.Cut(release, "-")
		if isAbout && hasVersion && !strings.Contains(release, "/") {
			w.project = normalName(project)
			w.fileName = release + "-" + wheelTags(readInZip(archive, entry.Name)) + ".whl"
			w.metadata, _, _ = strings.Cut(readInZip(archive, release+".dist-info/METADATA"), "\n\n")
			return w, !strings.Contains(w.fileName, "/")
		}
	}
	return w, false
}

// findBody knows that pip before 23.3 keeps a download inside a MessagePack record, as its first field.
func findBody(file *os.File) (offset, size int64) {
	const start = "cc=4,\x82\xa8response\x87\xa4body"
	head := make([]byte, len(start)+1+4)
	if _, err := io.ReadFull(file, head); err != nil {
		return 0, 0
	}
	rest, isRecord := bytes.CutPrefix(head, []byte(start))
	if !isRecord {
		size, _ = file.Seek(0, io.SeekEnd)
		return 0, size
	}
	width := map[byte]int{0xc4: 1, 0xc5: 2, 0xc6: 4}[rest[0]]
	for _, digit := range rest[1 : 1+width] {
		size = size<<8 | int64(digit)
	}
	return int64(len(start) + 1 + width), size
}

func readInZip(archive *zip.Reader, name string) string {
	file, err := archive.Open(name)
	if err != nil {
		return ""
	}
	defer file.Close()
	const largest = 1 << 20
	content, _ := io.ReadAll(io.LimitReader(file, largest))
	return strings.ReplaceAll(string(content), "\r\n", "\n")
}

// wheelTags joins the lines "Tag: PYTHON-ABI-PLATFORM" as a wheel's name has them.
func wheelTags(about string) string {
	var kinds [3][]string
	for line := range strings.Lines(about) {
		tag, isTag := strings.CutPrefix(strings.TrimSpace(line), "Tag: ")
		for i, part := range strings.SplitN(tag, "-", len(kinds)) {
			if isTag && !slices.Contains(kinds[i], part) {
				kinds[i] = append(kinds[i], part)
			}
		}
	}
	return strings.Join(kinds[0], ".") + "-" + strings.Join(kinds[1], ".") + "-" + strings.Join(kinds[2], ".")
}

func (c cache) copyWheel(w wheel) {
	if file := c.open(w.path); file != nil {
		defer file.Close()
		c.write(w.fileName, io.NewSectionReader(file, w.offset, w.size), false)
	}
}
