package tools

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/driver/hostsystem"
	"paddock/internal/sys/filetree"
)

// People export keys in the scripts that they write around their tools.

// checkLooseScript refuses a script that holds a credential, unless it came with an installation.
// With the credential masked, it would override the box's own variable and fail for no clear reason.
func (r *resolver) checkLooseScript(path, text string) error {
	if _, around := r.nearestShown(filepath.Dir(path)); r.isForHost || around != 0 || r.shown[path] != mounted {
		return nil
	}
	if masked, safe := hostsystem.MaskCredentials(text); !safe || masked != text {
		return fmt.Errorf("the script %s seems to hold a credential, which the box would see: have it read a variable instead", path)
	}
	return nil
}

// coverActivation frames the programs of a virtual environment, if a script that activates it holds a credential.
func (r *resolver) coverActivation(environment string) {
	dir := environment + "/bin"
	if !r.has(environment, "pyvenv.cfg") || r.shown[dir] != mounted {
		return
	}
	entries := r.list(dir)
	harmless := slices.DeleteFunc(slices.Clone(entries), func(path string) bool {
		if !strings.Contains(filepath.Base(path), "activate") {
			return false
		}
		r.watch(path)
		content, _ := filetree.ReadRegular(path, largestCopy)
		shown, safe := hostsystem.WithoutCredentials(filepath.Base(path), content)
		return !safe || len(shown) != len(content)
	})
	if len(harmless) == len(entries) {
		return
	}
	r.shown[dir] = framed
	for _, path := range harmless {
		r.addEntry(path, mounted)
	}
}
