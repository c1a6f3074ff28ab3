package registries

import (
	"encoding/json"
	"fmt"
	"strings"
)

// askGo finds the proxies and the checksum database. The hosts that Go would
// fetch from directly are Git's, and not a registry's.
func askGo(q *question) error {
	output, _, err := q.run([]string{"GOFLAGS=", "GOWORK=off"}, q.program, "env", "-json", "GOPROXY", "GOSUMDB", "GOPRIVATE", "GONOPROXY", "GONOSUMDB", "GOENV", "GOROOT")
	if err != nil {
		return err
	}
	var settings map[string]string
	if err := json.Unmarshal([]byte(output), &settings); err != nil {
		return fmt.Errorf("read the output of go env: %w", err)
	}
	if err := q.watch(settings["GOENV"], settings["GOROOT"]+"/go.env"); err != nil {
		return err
	}
	settings["GOPROXY"] = q.addGoProxies(settings["GOPROXY"])
	settings["GOSUMDB"] = q.addChecksumDatabase(settings["GOSUMDB"])
	for _, name := range []string{"GOPROXY", "GOSUMDB", "GOPRIVATE", "GONOPROXY", "GONOSUMDB"} {
		if settings[name] != "" {
			q.Env = append(q.Env, name+"="+settings[name])
		}
	}
	return nil
}

// addGoProxies takes a list in which a comma or a bar follows each proxy, and returns it without logins.
func (q *question) addGoProxies(list string) string {
	var kept strings.Builder
	for list != "" {
		proxy, separator := list, ""
		if end := strings.IndexAny(list, ",|"); end >= 0 {
			proxy, separator = list[:end], list[end:end+1]
		}
		list = list[len(proxy)+len(separator):]
		proxy = strings.TrimSpace(proxy)
		if proxy != "direct" && proxy != "off" {
			proxy = q.addRegistry(withScheme(proxy))
		}
		if proxy != "" {
			kept.WriteString(proxy + separator)
		}
	}
	return strings.TrimRight(kept.String(), ",|")
}

// addChecksumDatabase takes off, or NAME[+KEY] [URL].
func (q *question) addChecksumDatabase(setting string) string {
	key, address, hasAddress := strings.Cut(strings.TrimSpace(setting), " ")
	if hasAddress {
		return strings.TrimSpace(key + " " + q.addRegistry(address))
	}
	if name, _, _ := strings.Cut(key, "+"); name != "off" {
		q.addRegistry(withScheme(name))
	}
	return key
}

func withScheme(address string) string {
	if strings.Contains(address, "://") {
		return address
	}
	return "https://" + address
}
