package box

import (
	"cmp"
	"strings"

	"paddock/internal/driver"
	"paddock/internal/driver/native"
	"paddock/internal/network"
)

// Fittings are what Paddock itself adds to a recipe's box. They need no trust.
type Fittings struct {
	Mounts   []driver.Mount // shown as they are, with no private Git directory
	Links    []driver.Link
	Sockets  []driver.Socket
	Env      []string
	Programs string // a folder of the box to put first on its PATH
	Aliases  []network.Alias
	// HostSearchPath is the shell image's PATH, in place of this process's.
	HostSearchPath string
	// User applies where neither the recipe nor the image names one.
	User string
	// ChosenImage says that the user named the image, not the recipe's author.
	ChosenImage bool
	// Subject names the box in errors, for users who wrote no recipe.
	Subject string
}

func (f Fittings) addTo(spec *driver.Spec) {
	spec.Mounts, spec.Links, spec.Env = append(spec.Mounts, f.Mounts...), append(spec.Links, f.Links...), append(spec.Env, f.Env...)
	spec.Sockets = append(spec.Sockets, f.Sockets...)
	spec.User, spec.Network = cmp.Or(spec.User, f.User), spec.Network.WithAliases(f.Aliases)
	if spec.Image.Host && f.HostSearchPath != "" {
		spec.Env = append([]string{"PATH=" + f.HostSearchPath}, spec.Env...)
	}
	if f.Programs == "" {
		return
	}
	search := "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	if spec.Image.Host {
		search = cmp.Or(native.HostSearchPath(), search)
	}
	for _, variable := range spec.Env {
		if value, ok := strings.CutPrefix(variable, "PATH="); ok {
			search = value
		}
	}
	spec.Env = append(spec.Env, "PATH="+f.Programs+":"+search)
}
