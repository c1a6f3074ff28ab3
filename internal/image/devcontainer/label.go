package devcontainer

import (
	"encoding/json"
	"fmt"
	"strings"

	"paddock/internal/image"
	"paddock/internal/sys/textfile"
)

// label is where an image keeps settings for the dev containers made from it.
const label = "devcontainer.metadata"

// labelItems splits the label, which is a list of objects or one object.
func labelItems(config image.Config) ([]json.RawMessage, error) {
	text := strings.TrimSpace(config.Labels[label])
	if len(text) > textfile.Largest {
		return nil, fmt.Errorf("the image's label %s is over the limit of %d MiB", label, textfile.Largest>>20)
	}
	if !strings.HasPrefix(text, "[") {
		text = "[" + text + "]"
	}
	var items []json.RawMessage
	if err := json.Unmarshal([]byte(text), &items); err != nil {
		return nil, fmt.Errorf("the image's label %s is not JSON: %w; in a Dockerfile, put single quotes around it", label, err)
	}
	return items, nil
}

func readLabel(config image.Config) ([]entry, error) {
	items, err := labelItems(config)
	if err != nil {
		return nil, err
	}
	entries := make([]entry, len(items))
	for i, item := range items {
		if entries[i], err = readLabelItem(item); err != nil {
			return nil, fmt.Errorf("the image's label %s, item %d: %w", label, i+1, err)
		}
	}
	return entries, nil
}

func readLabelItem(item json.RawMessage) (entry, error) {
	keys, err := parseObject(item)
	if err != nil {
		return entry{}, err
	}
	source := "the image's label"
	if id := keys.text("id"); id != "" {
		source = "the Feature " + id
	}
	e := takeEntry(keys, source)
	e.foreign = true
	return e, keys.err()
}
