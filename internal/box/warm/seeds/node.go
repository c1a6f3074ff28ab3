package seeds

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
)

// An integrity is a hash as Node's managers write it, but in hexadecimal.
type integrity struct{ algorithm, digest string }

func integritiesIn(text string) []integrity {
	var all []integrity
	for _, match := range found(`\b(sha512|sha1)-([A-Za-z0-9+/]{27,86}==?)`, text) {
		if digest, err := base64.StdEncoding.DecodeString(match[1]); err == nil {
			all = append(all, integrity{match[0], hex.EncodeToString(digest)})
		}
	}
	return all
}

// fanOut is how npm spreads hashes over folders.
func fanOut(digest string) string { return path.Join(digest[:2], digest[2:4], digest[4:]) }

func (i integrity) npmPath() string { return path.Join("content-v2", i.algorithm, fanOut(i.digest)) }

func npmSetting(name string) string {
	variable := "npm_config_" + strings.ReplaceAll(name, "-", "_")
	return firstFolder(os.Getenv(variable), os.Getenv(strings.ToUpper(variable)), setting(atHome(".npmrc"), name))
}

// npm keeps archives by their hashes.
func (s *seeder) npm() {
	var lock struct {
		Packages map[string]struct{ Name, Resolved, Integrity string }
	}
	text := s.text(s.File)
	_ = json.Unmarshal([]byte(text), &lock) // npm will say what is wrong with it
	s.from(firstFolder(npmSetting("cache"), atHome(".npm"))+"/_cacache", "npm", func(c cache) {
		each(integritiesIn(text), func(i integrity) { c.copy(i.npmPath()) })
		unresolved := npmWanted{lists: map[string]integrity{}, archives: map[integrity]bool{}}
		for folder, entry := range lock.Packages {
			const modules = "node_modules/"
			at := strings.LastIndex(folder, modules)
			hashes := integritiesIn(entry.Integrity)
			if at < 0 || entry.Resolved != "" || len(hashes) == 0 {
				continue
			}
			if entry.Name == "" {
				entry.Name = folder[at+len(modules):]
			}
			unresolved.lists[strings.ReplaceAll(entry.Name, "/", "%2f")] = hashes[0]
			unresolved.archives[hashes[0]] = true
		}
		if len(unresolved.lists) > 0 {
			each(c.glob("index-v5/*/*/*"), func(bucket string) { c.copyRequests(bucket, unresolved) })
		}
	})
}

// An npmEntry is a line of npm's index, without the headers that could say who asked.
type npmEntry struct {
	Key       string `json:"key"`
	Integrity string `json:"integrity"`
	Time      int64  `json:"time"`
	Size      int64  `json:"size"`
	Metadata  struct {
		Time    int64  `json:"time"`
		URL     string `json:"url"`
		Request struct {
			Accept string `json:"accept,omitempty"`
		} `json:"reqHeaders"`
		Response struct {
			Type     string `json:"content-type,omitempty"`
			Encoding string `json:"content-encoding,omitempty"`
		} `json:"resHeaders"`
		Options json.RawMessage `json:"options,omitempty"`
	} `json:"metadata"`
}

// npmWanted are the packages for which a lock file leaves out the address. npm then
// asks the registry for the list of versions, and for the archive by its address.
type npmWanted struct {
	// lists has the hash of an archive, by its package's name as an address spells it.
	lists    map[string]integrity
	archives map[integrity]bool
}

// copyRequests takes the cached answers to those requests out of one file of the index.
func (c cache) copyRequests(bucket string, wanted npmWanted) {
	// Of several lines for one request, the last counts.
	latest := map[string]npmEntry{}
	for line := range bytes.Lines(c.read(bucket)) {
		var entry npmEntry
		_, record, _ := bytes.Cut(line, []byte("\t"))
		if json.Unmarshal(record, &entry) == nil && !hasLogin(record) {
			latest[entry.Metadata.Request.Accept] = entry
		}
	}
	var kept bytes.Buffer
	for _, entry := range latest {
		answer := integritiesIn(entry.Integrity)
		if len(answer) == 0 {
			continue
		}
		// A list is taken only with the archive, whose hash shows that the project knows the package.
		archive, isList := wanted.lists[path.Base(entry.Key)]
		isWanted := wanted.archives[answer[0]] || isList && c.copy(archive.npmPath())
		if !isWanted || !c.copy(answer[0].npmPath()) {
			continue
		}
		record, _ := json.Marshal(entry) // it was read from JSON
		fmt.Fprintf(&kept, "\n%x\t%s", sha1.Sum(record), record)
	}
	if kept.Len() > 0 {
		c.write(bucket, &kept, false)
	}
}

func pnpmStore() string {
	data := firstFolder(os.Getenv("XDG_DATA_HOME"), atHome(".local/share"))
	settings := firstFolder(os.Getenv("XDG_CONFIG_HOME"), atHome(".config")) + "/pnpm/rc"
	if runtime.GOOS == "darwin" {
		data, settings = atHome("Library"), atHome("Library/Preferences/pnpm/rc")
	}
	home := firstFolder(os.Getenv("PNPM_HOME"), data+"/pnpm")
	return firstFolder(npmSetting("store-dir"), setting(settings, "store-dir"), home+"/store")
}

// pnpm has a list of files for each archive, and keeps both by their hashes. From pnpm 11 on,
// the lists of all packages are one database, which is left alone.
func (s *seeder) pnpm() {
	s.from(pnpmStore(), "pnpm", func(c cache) {
		each(integritiesIn(s.text(s.File)), func(i integrity) {
			start, rest := i.digest[:2], i.digest[2:]
			c.copyPnpmPackage("v3", "v3/files/"+start+"/"+rest+"-index.json")
			const keptDigits = 62
			for _, list := range c.globBelow("v10/index/"+start, rest[:min(len(rest), keptDigits)]+"-*.json") {
				c.copyPnpmPackage("v10", list)
			}
		})
	})
}

func (c cache) copyPnpmPackage(version, list string) {
	var index struct {
		Name    string `json:"name,omitempty"`
		Version string `json:"version,omitempty"`
		// What a package's build left is not taken, since that ran with the user's credentials.
		RequiresBuild *bool `json:"requiresBuild,omitempty"`
		Files         map[string]struct {
			Integrity string `json:"integrity"`
			Mode      uint32 `json:"mode"`
			Size      int64  `json:"size"`
		} `json:"files"`
	}
	if json.Unmarshal(c.read(list), &index) != nil {
		return
	}
	for _, file := range index.Files {
		encoded, _ := strings.CutPrefix(file.Integrity, "sha512-")
		digest, _ := base64.StdEncoding.DecodeString(encoded)
		if len(digest) != sha512.Size {
			return
		}
		name := fmt.Sprintf("%s/files/%x/%x", version, digest[:1], digest[1:])
		if file.Mode&0o111 != 0 {
			name += "-exec"
		}
		if !c.copy(name) {
			return
		}
	}
	record, _ := json.Marshal(index) // it was read from JSON
	c.write(list, bytes.NewReader(record), false)
}

func (s *seeder) yarn() {
	lock := s.text(s.File)
	if strings.Contains(lock, "\n__metadata:") {
		s.berry(lock)
		return
	}
	// Yarn 1 unpacks a package in a folder whose name ends in the hash of its archive.
	wanted := map[string]bool{}
	for _, match := range found(`^ +resolved "?http\S+#([0-9a-f]{40})`, lock) {
		wanted[match[0]] = true
	}
	usual := amongCaches("yarn")
	if os.Geteuid() == 0 && runtime.GOOS == "linux" {
		usual = "/usr/local/share/.cache/yarn"
	}
	s.from(firstFolder(os.Getenv("YARN_CACHE_FOLDER"), usual), "yarn", func(c cache) {
		each(c.glob("v6/npm-*"), func(folder string) {
			name := strings.TrimSuffix(folder, "-integrity")
			if !wanted[name[strings.LastIndex(name, "-")+1:]] {
				return
			}
			const note = "/.yarn-metadata.json"
			for _, record := range append(c.globBelow(folder, "node_modules/*"+note), c.globBelow(folder, "node_modules/@*/*"+note)...) {
				if hasLogin(c.read(record)) {
					return
				}
			}
			c.copyFolder(folder)
		})
	})
}

// berry keeps a package as NAME-npm-VERSION-ID-FORMAT.zip, and its lock file has that file's hash.
func (s *seeder) berry(lock string) {
	starts, hashes := map[string]bool{}, map[string]bool{}
	for _, match := range found(`^  resolution: "(@?[^@"]+)@npm:([^":]+)`, lock) {
		starts[strings.ReplaceAll(match[0], "/", "-")+"-npm-"+match[1]] = true
	}
	for _, match := range found(`^  checksum: (?:\w+/)?([0-9a-f]+)`, lock) {
		hashes[match[0]] = true
	}
	// A package for one platform has no hash there, since each machine fetches only its own.
	unhashed := map[string]bool{}
	for _, match := range found(`^  resolution: "(@?[^@"]+)@npm:([^":]+).*\n(?:  [^c\n].*\n)*  conditions: `, lock) {
		unhashed[strings.ReplaceAll(match[0], "/", "-")+"-npm-"+match[1]] = true
	}
	home := atHome(".yarn/berry")
	if data := os.Getenv("XDG_DATA_HOME"); data != "" {
		home = filepath.Join(data, "yarn/berry")
	}
	s.from(firstFolder(os.Getenv("YARN_GLOBAL_FOLDER"), home)+"/cache", "berry", func(c cache) {
		each(c.glob("*-npm-*-*-*.zip"), func(name string) {
			parts := strings.Split(name, "-")
			start := strings.Join(parts[:len(parts)-2], "-")
			if unhashed[start] || starts[start] && hashes[c.digest(name, sha512.New())] {
				c.copy(name)
			}
		})
	})
}

// bun unpacks a package in NAME@VERSION@@HOST@@@FORMAT, with a hash for a version's suffix, and keeps no archive.
func (s *seeder) bun() {
	wanted := map[string]bool{}
	for _, match := range found(`^ +"[^"]+": \["(@?[^@"]+@[0-9.]+)`, s.text("bun.lock")) {
		wanted[match[0]] = true
	}
	home := firstFolder(os.Getenv("BUN_INSTALL"), atHome(".bun"))
	s.from(firstFolder(os.Getenv("BUN_INSTALL_CACHE_DIR"), home+"/install/cache"), "bun", func(c cache) {
		each(append(c.glob("*@*@@@*"), c.glob("@*/*@*@@@*")...), func(folder string) {
			version := 1 + strings.Index(folder[1:], "@") + 1
			if end := strings.IndexAny(folder[version:], "-+@"); end > 0 && wanted[folder[:version+end]] {
				c.copyFolder(folder)
			}
		})
	})
}
