package recipe

import (
	"encoding/json"

	"paddock/internal/yamlfile"
)

// ShellImage is the bundled image: this machine's own system directories.
const ShellImage = "shell"

// An Image is a name, or a Dockerfile to build.
type Image struct {
	Name       string `json:"name,omitempty"`
	Dockerfile string `json:"dockerfile,omitempty"`
	Context    string `json:"context,omitempty"`
}

// imageFields is Image without its JSON methods.
type imageFields Image

func (i Image) String() string {
	if i.Name != "" {
		return i.Name
	}
	return "built from " + i.Dockerfile
}

// MarshalJSON writes a name as plain text, as in YAML.
func (i Image) MarshalJSON() ([]byte, error) {
	if i.Name != "" {
		return json.Marshal(i.Name)
	}
	return json.Marshal(imageFields(i))
}

// UnmarshalJSON reads either form.
func (i *Image) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &i.Name)
	}
	return json.Unmarshal(data, (*imageFields)(i))
}

func readImage(n *yamlfile.Node, what string) (*Image, error) {
	if n.Kind != yamlfile.Map {
		name, err := readLine(n, what)
		if name == "" {
			return nil, err
		}
		return &Image{Name: name}, err
	}
	var image Image
	err := n.Fields(what, yamlfile.Into("dockerfile", &image.Dockerfile, readLine), yamlfile.Into("context", &image.Context, readLine))
	if err == nil && image.Dockerfile == "" {
		err = n.Errorf("image needs a dockerfile, or write just a name")
	}
	return &image, err
}
