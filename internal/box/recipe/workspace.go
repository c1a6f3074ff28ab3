package recipe

import (
	"slices"

	"paddock/internal/sys/yamlfile"
)

// ParseWorkspace reads a project's workspace.yml, which has some of a recipe's
// keys. Without an image it gets the shell image, and ownImage is false.
func ParseWorkspace(n *yamlfile.Node) (r Recipe, ownImage bool, err error) {
	const what = "the file"
	fields := slices.DeleteFunc(r.fields(), func(f yamlfile.Field) bool { return f.Key == "ports" || f.Key == "publish" })
	err = n.Fields(what, append(fields,
		yamlfile.Into("image", &r.Image, readImage),
		yamlfile.Into("env", &r.Env, readEnv),
		yamlfile.Into("egress", &r.Egress, readEgress))...)
	if ownImage = r.Image != nil; !ownImage {
		r.Image = &Image{Name: ShellImage}
	}
	if err != nil {
		return r, ownImage, err
	}
	return r, ownImage, checkConfinement(r, n, what)
}
