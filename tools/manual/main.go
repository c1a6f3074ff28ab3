// Command manual writes what is generated from the two command trees. It is
// apart from them so that they do not link it.
//
//	manual reference    prints docs/commands.md
//	manual share DIR    writes man pages and shell completions below DIR
package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/cpuguy83/go-md2man/v2/md2man"
	"github.com/spf13/cobra"

	"paddock/internal/front/dabs"
	"paddock/internal/front/dim"
	"paddock/internal/sys/version"
)

func main() {
	var err error
	switch args := os.Args[1:]; {
	case len(args) == 1 && args[0] == "reference":
		_, err = fmt.Print(reference(dabs.Commands(), dim.Commands()))
	case len(args) == 2 && args[0] == "share":
		err = errors.Join(share(args[1], dabs.Commands(), "dim"), share(args[1], dim.Commands(), "dabs"))
	default:
		err = errors.New("usage: manual reference | share DIR")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "manual:", err)
		os.Exit(1)
	}
}

func share(dir string, root *cobra.Command, sibling string) error {
	name := root.Name()
	var bash, zsh, fish bytes.Buffer
	err := errors.Join(root.GenBashCompletionV2(&bash, true), root.GenZshCompletion(&zsh), root.GenFishCompletion(&fish, true))
	for path, data := range map[string][]byte{
		"man/man1/" + name + ".1":                     manPage(root, sibling),
		"bash-completion/completions/" + name:         bash.Bytes(),
		"zsh/site-functions/_" + name:                 zsh.Bytes(),
		"fish/vendor_completions.d/" + name + ".fish": fish.Bytes(),
	} {
		path = filepath.Join(dir, path)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, 0o644))
	}
	return err
}

func manPage(root *cobra.Command, sibling string) []byte {
	name := root.Name()
	summary, _, _ := strings.Cut(root.Short+root.Long, ". ")
	var page strings.Builder
	fmt.Fprintf(&page, "%s 1 \"\" \"Paddock %s\" \"Paddock manual\"\n==\n\n# NAME\n\n%s - %s\n\n# SYNOPSIS\n\n**%[3]s** *command* [*flags*] [*arguments*]\n\n# DESCRIPTION\n\n",
		strings.ToUpper(name), version.Number, name, summary)
	describe(&page, root)
	page.WriteString("# COMMANDS\n\n")
	describeBelow(&page, root)
	fmt.Fprintf(&page, "# SEE ALSO\n\n**%s**(1), and the pages in share/doc/paddock.\n", sibling)
	return md2man.Render([]byte(page.String()))
}
