package recipe

import (
	"encoding/json"

	"paddock/internal/sys/yamlfile"
)

// An Image is a name, a Dockerfile to build, or a devcontainer.json.
type Image struct {
	Name         string                 `json:"name,omitempty"`
	Dockerfile   string                 `json:"dockerfile,omitempty"`
	Context      string                 `json:"context,omitempty"`
	Target       string                 `json:"target,omitempty"`
	Args         map[string]string      `json:"args,omitempty"`
	Secrets      map[string]BuildSecret `json:"secrets,omitempty"`
	Devcontainer string                 `json:"devcontainer,omitempty"`
	// Borrowed is the image of the recipe called Name, if the same file builds one.
	Borrowed *Image `json:"-"`
	Base     string `json:"-"` // see Source.Base
}

// A BuildSecret is where the value for a RUN --mount=type=secret comes from.
type BuildSecret struct {
	Env  string `json:"env,omitempty"`
	File string `json:"file,omitempty"`
}

// imageFields is Image without its JSON methods.
type imageFields Image

func (i Image) String() string {
	switch {
	case i.Name != "":
		return i.Name
	case i.Devcontainer != "":
		return "the dev container of " + i.Devcontainer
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
	err := n.Fields(what,
		yamlfile.Into("dockerfile", &image.Dockerfile, readLiteral),
		yamlfile.Into("context", &image.Context, readLiteral),
		yamlfile.Into("target", &image.Target, readLine),
		yamlfile.Into("args", &image.Args, readEnv),
		yamlfile.Into("secrets", &image.Secrets, readBuildSecrets),
		yamlfile.Into("devcontainer", &image.Devcontainer, readLiteral))
	switch {
	case err != nil:
	case image.Devcontainer != "" && len(n.Entries) > 1:
		err = n.Errorf("devcontainer stands alone under image: put the rest in that file")
	case image.Devcontainer == "" && image.Dockerfile == "":
		err = n.Errorf("image needs a dockerfile or a devcontainer, or write just a name")
	}
	return &image, err
}

func readBuildSecrets(n *yamlfile.Node, what string) (map[string]BuildSecret, error) {
	entries, err := n.Map(what)
	secrets := map[string]BuildSecret{}
	for _, entry := range entries {
		var secret BuildSecret
		if entry.Value.Kind == yamlfile.Map {
			err := entry.Value.Fields("a build secret", yamlfile.Into("env", &secret.Env, readLine), yamlfile.Into("file", &secret.File, readLine))
			if err != nil {
				return nil, err
			}
		}
		if (secret.Env == "") == (secret.File == "") {
			return nil, entry.Key.Errorf("the build secret %q must be either {env: VARIABLE} or {file: PATH}", entry.Key.Value)
		}
		secrets[entry.Key.Value] = secret
	}
	return secrets, err
}

// linkBuiltImages lets a recipe, or the task block, name the image that a recipe of its file builds.
func linkBuiltImages(file File) {
	built := map[string]*Image{}
	var named []*Image
	for _, r := range file.Recipes {
		if r.Image != nil && r.Image.Name == "" {
			built[r.Name] = r.Image
		}
		named = append(named, r.Image)
	}
	if file.Task != nil {
		named = append(named, file.Task.Image)
	}
	for _, image := range named {
		if image != nil && image.Name != "" {
			image.Borrowed = built[image.Name]
		}
	}
}
