package manual

import (
	"fmt"
	"net/url"
	"os"
	"path"
	"slices"
	"testing"
)

func TestLinksLeadSomewhere(t *testing.T) {
	pages := readPages(t)
	for name, p := range pages {
		for _, link := range p.links {
			if err := follow(pages, name, link); err != nil {
				t.Errorf("%s links to %s: %v", name, link, err)
			}
		}
	}
	for _, broken := range []string{"absent.md", "#absent", "boxes.md#Booting", "../Makefile#test"} {
		if follow(pages, "docs/ci.md", broken) == nil {
			t.Errorf("the check lets %s through", broken)
		}
	}
}

func follow(pages map[string]page, from, link string) error {
	address, err := url.Parse(link)
	if err != nil || address.IsAbs() {
		return err
	}
	target := from
	if address.Path != "" {
		target = path.Join(path.Dir(from), address.Path)
	}
	if _, err := os.Stat(path.Join(repository, target)); err != nil {
		return err
	}
	if address.Fragment != "" && !slices.Contains(pages[target].anchors, address.Fragment) {
		return fmt.Errorf("%s has no such heading", target)
	}
	return nil
}
