package ship

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"paddock/internal/front/dabs"
)

func TestGuideMatchesTheCommandTree(t *testing.T) {
	u := newUser(t)
	guide := u.sh("dabs --help-full-for-agents")
	equal(t, u.sh("dabs --help-full"), guide)
	advice, _, _ := strings.Cut(guide, "## Commands")
	root := dabs.Commands()
	for commands := root.Commands(); len(commands) > 0; commands = commands[1:] {
		command := commands[0]
		if !command.IsAvailableCommand() {
			continue
		}
		commands = slices.Concat(commands, command.Commands())
		_, section, _ := strings.Cut(guide, "\n### "+command.CommandPath()+"\n")
		section, _, _ = strings.Cut(section, "\n### ")
		contains(t, section, "usage: "+command.Parent().CommandPath()+" "+command.Use)
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			if !flag.Hidden {
				contains(t, section, "--"+flag.Name)
			}
		})
	}
	mentions := regexp.MustCompile("`dabs ([^`]*)`").FindAllStringSubmatch(advice, -1)
	equal(t, len(mentions) > 5, true)
	for _, mention := range mentions {
		command, words, _ := root.Find(strings.Fields(mention[1]))
		if command == root {
			t.Errorf("the guide names an unknown command: %s", mention[0])
		}
		for _, word := range words {
			if name, isFlag := strings.CutPrefix(word, "--"); isFlag && command.Flags().Lookup(name) == nil {
				t.Errorf("the guide names an unknown flag: %s", mention[0])
			}
		}
	}
}

func TestGuideExamplesRun(t *testing.T) {
	u := newUser(t)
	advice, _, _ := strings.Cut(u.sh("dabs --help-full-for-agents"), "## Commands")
	examples := regexp.MustCompile(`(?m)^    dabs .*$`).FindAllString(advice, -1)
	contains(t, u.sh(strings.Join(examples, "\n")), "+hello", "task-b", "README")
}
