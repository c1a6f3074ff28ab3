package box

import (
	"cmp"

	"paddock/internal/driver"
	"paddock/internal/net/policy"
)

// Fittings are what Paddock itself adds to a recipe's box. They need no trust.
type Fittings struct {
	Mounts   []driver.Mount // shown as they are, with no private Git directory
	Links    []driver.Link
	Sockets  []driver.Socket
	Env      []string
	Programs string // a folder of the box to put first on its PATH
	Aliases  []policy.Alias
	// HostSearchPath is the user's PATH for the shell image, in place of this process's.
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
	if f.Programs != "" {
		spec.Env = append(spec.Env, "PATH="+f.Programs+":$PATH")
	}
}
