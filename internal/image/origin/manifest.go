package origin

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"runtime"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

const (
	largestDocument = 16 << 20
	deepestIndex    = 4
)

// ErrCorrupt marks content that is not what its digest promises.
var ErrCorrupt = errors.New("corrupt or truncated")

// A document is an image's manifest or an index of manifests.
type document struct {
	SchemaVersion int             `json:"schemaVersion"`
	Manifests     []v1.Descriptor `json:"manifests"`
	Config        v1.Descriptor   `json:"config"`
	Layers        []v1.Descriptor `json:"layers"`
}

// A repository opens content of one of the kinds below, by its digest or, for
// a manifest in a registry, its tag. Nothing that it returns is checked yet.
type repository func(ctx context.Context, kind, identifier string) (io.ReadCloser, error)

const manifests, blobs = "manifests", "blobs"

// open gives a reader that fails if the content is not what was wanted.
func (from repository) open(ctx context.Context, kind string, wanted v1.Descriptor) (io.ReadCloser, error) {
	content, err := from(ctx, kind, wanted.Digest.String())
	if err != nil {
		return nil, err
	}
	hash, err := v1.Hasher(wanted.Digest.Algorithm)
	if err != nil {
		hash = sha256.New() // and so never matches
	}
	return &verifier{ReadCloser: content, wanted: wanted, hash: hash}, nil
}

// readDocument and parseDocument take the results of opening a file, which they close.
func readDocument(content io.ReadCloser, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	defer content.Close()
	data, err := io.ReadAll(io.LimitReader(content, largestDocument+1))
	if len(data) > largestDocument {
		return nil, fmt.Errorf("its description is over the limit of %d MiB", largestDocument>>20)
	}
	return data, err
}

func parseDocument[T any](content io.ReadCloser, err error) (parsed T, _ error) {
	data, err := readDocument(content, err)
	if err != nil {
		return parsed, err
	}
	if err := json.Unmarshal(data, &parsed); err != nil {
		return parsed, fmt.Errorf("its manifest does not parse: %w", err)
	}
	return parsed, nil
}

// follow goes from an index or a manifest to this machine's image.
func follow(ctx context.Context, from repository, doc document) (*Image, error) {
	for depth := 0; len(doc.Manifests) > 0 && depth < deepestIndex; depth++ {
		chosen, err := forThisMachine(doc.Manifests, runtime.GOARCH)
		if err != nil {
			return nil, err
		}
		if doc, err = parseDocument[document](from.open(ctx, manifests, chosen)); err != nil {
			return nil, err
		}
	}
	if doc.SchemaVersion != 2 || doc.Config.Digest.Hex == "" {
		return nil, errors.New("it is not a container image, or has the retired schema 1 format")
	}
	image := &Image{Type: string(doc.Config.MediaType), Close: func() {}}
	var err error
	if image.Type != FeatureType { // whose configuration is empty
		image.Config, err = readDocument(from.open(ctx, blobs, doc.Config))
	}
	for _, layer := range doc.Layers {
		image.Layers = append(image.Layers, Blob{layer.Size, func(ctx context.Context) (io.ReadCloser, error) { return from.open(ctx, blobs, layer) }})
	}
	return image, err
}

// forThisMachine takes the variant that asks least of the processor.
func forThisMachine(index []v1.Descriptor, architecture string) (v1.Descriptor, error) {
	var matching []v1.Descriptor
	var others []string
	for _, m := range index {
		switch {
		case m.Platform == nil || (m.Platform.OS == "linux" && m.Platform.Architecture == architecture):
			matching = append(matching, m)
		case m.Platform.OS != "unknown":
			others = append(others, m.Platform.String())
		}
	}
	if len(matching) == 0 {
		return v1.Descriptor{}, fmt.Errorf("it is not made for linux/%s, only for: %s", architecture, strings.Join(others, ", "))
	}
	rank := func(m v1.Descriptor) string {
		if m.Platform == nil {
			return "~"
		}
		return m.Platform.Variant
	}
	return slices.MinFunc(matching, func(a, b v1.Descriptor) int { return cmp.Compare(rank(a), rank(b)) }), nil
}

// A verifier fails where its content departs from a descriptor. A size of
// zero is not known.
type verifier struct {
	io.ReadCloser
	wanted v1.Descriptor
	hash   hash.Hash
	size   int64
}

func (v *verifier) Read(data []byte) (int, error) {
	size, err := v.ReadCloser.Read(data)
	v.hash.Write(data[:size])
	v.size += int64(size)
	tooLong := v.wanted.Size > 0 && v.size > v.wanted.Size
	if tooLong || (errors.Is(err, io.EOF) && hex.EncodeToString(v.hash.Sum(nil)) != v.wanted.Digest.Hex) {
		return size, fmt.Errorf("%w: the %d bytes that came do not match %s", ErrCorrupt, v.size, v.wanted.Digest)
	}
	return size, err
}
