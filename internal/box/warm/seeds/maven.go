package seeds

import (
	"cmp"
	"encoding/xml"
	"io"
	"os"
	"path"
	"slices"
	"strings"
)

// mavenImplied are the folders of what Maven and Surefire use without a project naming it.
const mavenImplied = "org/apache/maven/plugins/maven-*-plugin org/apache/maven/surefire/* org/codehaus/plexus/plexus-utils " +
	"org/junit/platform/junit-platform-launcher org/junit/*/junit-*-engine"

// maven has no lock file. So this takes each artifact that the project's POMs lead to, in all the
// versions that the user has: to choose among those would take Maven itself.
func (s *seeder) maven() {
	s.from(atHome(".m2/repository"), "maven", func(c cache) {
		wanted := s.mavenArtifacts()
		for pattern := range strings.FieldsSeq(mavenImplied) {
			wanted = append(wanted, c.glob(pattern)...)
		}
		seen := map[string]bool{}
		for ; len(wanted) > 0; wanted = wanted[1:] {
			if folder := wanted[0]; !seen[folder] {
				seen[folder] = true
				wanted = append(wanted, c.copyArtifact(folder)...)
			}
		}
	})
}

// mavenArtifacts returns those that the project and its modules name.
func (s *seeder) mavenArtifacts() (artifacts []string) {
	modules := []string{"."}
	for i := 0; i < len(modules); i++ {
		pom := parsePOM(s.text(path.Join(modules[i], "pom.xml")))
		artifacts = append(artifacts, pom.artifacts(pom, false)...)
		for _, listed := range pom.child("modules").Children {
			if module := path.Join(modules[i], strings.TrimSpace(listed.Text)); !slices.Contains(modules, module) {
				modules = append(modules, module)
			}
		}
	}
	return artifacts
}

// copyArtifact returns the artifacts that this one names. It leaves out Maven's notes
// on where a file came from, which may have a login, and would tie the file to that place.
func (c cache) copyArtifact(folder string) (named []string) {
	for _, file := range append(c.globBelow(folder, "*/*"), c.globBelow(folder, "maven-metadata-*.xml")...) {
		name := path.Base(file)
		isOwn := strings.HasPrefix(name, path.Base(folder)+"-") || strings.HasPrefix(name, "maven-metadata-")
		isUnused := strings.HasSuffix(name, ".lastUpdated") || strings.Contains(name, "-sources.") || strings.Contains(name, "-javadoc.")
		if isOwn && !isUnused && c.copy(file) && path.Ext(name) == ".pom" {
			pom := parsePOM(string(c.read(file)))
			named = append(named, pom.artifacts(pom, false)...)
		}
	}
	return named
}

// An element is a POM, or a part of one.
type element struct {
	XMLName  xml.Name
	Text     string    `xml:",chardata"`
	Children []element `xml:",any"`
}

// parsePOM takes old files too, which have other encodings and HTML's entities. The names in them are ASCII.
func parsePOM(text string) (pom element) {
	decoder := xml.NewDecoder(strings.NewReader(strings.ToValidUTF8(text, "")))
	decoder.Strict = false
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	_ = decoder.Decode(&pom) // Maven will say what is wrong with it
	return pom
}

func (e element) child(name string) element {
	if i := slices.IndexFunc(e.Children, func(c element) bool { return c.XMLName.Local == name }); i >= 0 {
		return e.Children[i]
	}
	return element{}
}

// value returns a child's text, with the properties of its POM filled in.
func (e element) value(name string, pom element) string {
	return os.Expand(strings.TrimSpace(e.child(name).Text), func(property string) string {
		if strings.HasPrefix(property, "project.") && strings.HasSuffix(property, ".groupId") {
			return strings.TrimSpace(cmp.Or(pom.child("groupId").Text, pom.child("parent").child("groupId").Text))
		}
		return strings.TrimSpace(pom.child("properties").child(property).Text)
	})
}

// artifacts returns the folders of the parents, dependencies and plugins below an element. A managed dependency
// is not used for being listed, and a company's list has those of all its projects. So only imports count there.
func (e element) artifacts(pom element, areManaged bool) (folders []string) {
	for _, child := range e.Children {
		kind, name := child.XMLName.Local, child.value("artifactId", pom)
		if kind == "exclusions" {
			continue
		}
		if name != "" && (!areManaged || child.value("scope", pom) == "import") {
			group := cmp.Or(child.value("groupId", pom), "org.apache.maven.plugins")
			folders = append(folders, strings.ReplaceAll(group, ".", "/")+"/"+name)
		}
		folders = append(folders, child.artifacts(pom, areManaged || kind == "dependencyManagement")...)
	}
	return folders
}
