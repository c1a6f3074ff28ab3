package registries

import (
	"fmt"
	"html"
	"maps"
	"slices"
	"strings"
)

// anyRepository is one that no settings know. A mirror that stands for it stands for all.
const anyRepository = "any-other"

const mavenProject = `<project><modelVersion>4.0.0</modelVersion>
<groupId>question</groupId><artifactId>question</artifactId><version>1</version><packaging>pom</packaging>
<repositories><repository><id>` + anyRepository + `</id><url>https://any-other.invalid/</url></repository></repositories>
</project>`

// askMaven has Maven plan an empty project offline, which needs no plugin, and reads its log.
func askMaven(q *question) error {
	if err := q.watch(q.atHome(".m2/settings.xml"), q.atHome(".mavenrc")); err != nil {
		return err
	}
	return q.inScratch(map[string]string{"pom.xml": mavenProject}, func(dir string) error {
		// The option makes Java start sooner. Without a base, Maven would look above the project for a folder .mvn.
		options := strings.TrimSpace("-XX:TieredStopAtLevel=1 " + q.getenv("MAVEN_OPTS"))
		argv := []string{q.program, "--batch-mode", "--offline", "-X", "-Dmaven.repo.local=" + dir + "/repository", "--file", dir + "/pom.xml", "validate"}
		log, _, err := q.run([]string{"MAVEN_OPTS=" + options, "MAVEN_BASEDIR=" + dir}, argv...)
		plan := readMavenLog(log)
		if err := q.watch(plan.settingsFiles...); err != nil {
			return err
		}
		if err == nil {
			q.addMavenPlan(plan)
		}
		return err
	})
}

// A mavenPlan is what Maven's log says of repositories.
type mavenPlan struct {
	settingsFiles []string
	// urls are by a repository's ID. A mirror takes the place of those that it stands for.
	urls     map[string]string
	mirrorOf map[string][]string
}

func readMavenLog(log string) mavenPlan {
	plan := mavenPlan{urls: map[string]string{}, mirrorOf: map[string][]string{}}
	for line := range strings.Lines(log) {
		line = strings.TrimSpace(strings.TrimPrefix(line, "[DEBUG]"))
		words := strings.Fields(line)
		switch {
		case strings.HasPrefix(line, "Reading ") && strings.Contains(line, " settings from "):
			_, path, _ := strings.Cut(line, " settings from ")
			plan.settingsFiles = append(plan.settingsFiles, strings.Trim(path, "'"))
		case strings.HasPrefix(line, "Using mirror ") && len(words) > 5:
			// Using mirror ID (URL) for ID (URL).
			if !slices.Contains(plan.mirrorOf[words[2]], words[5]) {
				plan.mirrorOf[words[2]] = append(plan.mirrorOf[words[2]], words[5])
			}
		case strings.HasPrefix(line, "Repositories ("):
			// Repositories (KIND): [ID (URL, default, releases), ...]
			_, list, _ := strings.Cut(line, "[")
			for entry := range strings.SplitSeq(list, "), ") {
				id, details, _ := strings.Cut(entry, " (")
				if address, _, _ := strings.Cut(details, ", "); id != anyRepository && !strings.Contains(details, ", blocked") {
					plan.urls[id] = address
				}
			}
		}
	}
	return plan
}

// addMavenPlan writes settings with the same mirrors and repositories, and none of the servers' logins.
func (q *question) addMavenPlan(plan mavenPlan) {
	var mirrors, repositories strings.Builder
	var unmirrored []string
	for _, id := range slices.Sorted(maps.Keys(plan.urls)) {
		if plan.mirrorOf[id] == nil {
			unmirrored = append(unmirrored, "!"+id)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(plan.urls)) {
		address := q.addRegistry(plan.urls[id])
		fields := fmt.Sprintf("<id>%s</id><url>%s</url>", html.EscapeString(id), html.EscapeString(address))
		stands := plan.mirrorOf[id]
		if slices.Contains(stands, anyRepository) {
			stands = append([]string{"*"}, unmirrored...)
		}
		switch {
		case address == "":
		case stands != nil:
			fmt.Fprintf(&mirrors, "<mirror>%s<mirrorOf>%s</mirrorOf></mirror>\n", fields, html.EscapeString(strings.Join(stands, ",")))
		case id != "central": // Maven's own, which it knows
			fmt.Fprintf(&repositories, "<repository>%s</repository>\n", fields)
		}
	}
	if mirrors.Len()+repositories.Len() == 0 {
		return
	}
	forPlugins := strings.ReplaceAll(repositories.String(), "repository>", "pluginRepository>")
	q.Files[".m2/settings.xml"] = fmt.Sprintf(`<settings>
<mirrors>
%s</mirrors>
<profiles><profile><id>packages</id>
<repositories>
%s</repositories>
<pluginRepositories>
%s</pluginRepositories>
</profile></profiles>
<activeProfiles><activeProfile>packages</activeProfile></activeProfiles>
</settings>
`, &mirrors, &repositories, forPlugins)
}
