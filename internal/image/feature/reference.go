package feature

import (
	"cmp"
	"errors"
	"net/url"
	"path"
	"strings"

	"paddock/internal/image/origin"
	"paddock/internal/sys/state"
)

// A reference says where a Feature is. It has a folder, an address or an artifact.
type reference struct {
	folder   string // absolute
	address  *url.URL
	artifact *origin.Reference
	// name leaves out the version. It is what installsAfter and overrideFeatureInstallOrder go by.
	name string
}

// officialFeatures is where the Features went that were once written with a bare name.
const officialFeatures = "ghcr.io/devcontainers/features/"

// parseReference reads a Feature's ID. A relative path starts in dir.
func parseReference(id, dir string) (reference, error) {
	switch {
	case isLocal(id):
		folder := state.PathFrom(dir, id)
		return reference{folder: folder, name: folder}, nil
	case strings.Contains(id, "://"):
		address, err := url.Parse(id)
		if err != nil || address.Scheme != "https" || address.Hostname() == "" {
			return reference{}, errors.New("a tarball needs an address that starts with https://")
		}
		return reference{address: address, name: id}, nil
	case !strings.ContainsAny(id, "/:@"):
		renamed := map[string]string{"golang": "go", "common": "common-utils"}
		id = officialFeatures + cmp.Or(renamed[id], id) + ":1"
	}
	host, _, _ := strings.Cut(id, "/")
	name := strings.ToLower(withoutVersion(id))
	artifact, err := origin.ParseRegistry(name + id[len(withoutVersion(id)):])
	if err != nil || (!strings.ContainsAny(host, ".:") && host != "localhost") {
		return reference{}, errors.New("write it as REGISTRY/NAMESPACE/NAME[:TAG], as an https:// address, or as a folder that starts with ./")
	}
	return reference{artifact: &artifact, name: name}, nil
}

func isLocal(id string) bool { return strings.HasPrefix(id, "./") || strings.HasPrefix(id, "../") }

func withoutVersion(id string) string {
	id, _, _ = strings.Cut(id, "@")
	namespace, last := path.Split(id)
	last, _, _ = strings.Cut(last, ":")
	return namespace + last
}
