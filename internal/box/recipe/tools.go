package recipe

import "paddock/internal/sys/yamlfile"

func readTools(n *yamlfile.Node, what string) ([]string, error) {
	return readEach(n, what, func(name string) (string, error) { return name, nil })
}
