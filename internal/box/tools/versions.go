package tools

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/box/recipe"
	"paddock/internal/driver"
)

// versionFiles are those in a home by which a manager's unchanged program comes to run another version.
const versionFiles = ".tool-versions .config/mise/config.toml .pyenv/version .rbenv/version .nodenv/version .goenv/version " +
	".jenv/version .volta/tools/user/platform.json"

// Versions returns a text that changes when one of the tools is upgraded, or the user chooses
// another version. With onHostSystem that includes the system's own toolchains, which such a box
// has without asking. It runs nothing, and goes by the files' sizes and times.
func Versions(tools []recipe.Tool, search Search, onHostSystem bool) string {
	var text strings.Builder
	addFile := func(path string) {
		if info, err := os.Stat(path); err == nil {
			real, _ := filepath.EvalSymlinks(path)
			fmt.Fprintf(&text, "%q %d %d\n", real, info.Size(), info.ModTime().UnixNano())
		}
	}
	addProgram := func(name string, from Search) {
		if path, err := from.find(name, func(string) {}); err == nil {
			addFile(path)
		}
	}
	var request Request
	if onHostSystem {
		system := Search{Folders: filepath.SplitList(driver.StandardPath)}
		for name := range strings.FieldsSeq(toolchains) {
			addProgram(name, system)
		}
	} else {
		request.Image = &Image{}
	}
	request.Tools = tools
	wanted := request.wanted()
	if len(wanted) == 0 {
		return text.String()
	}
	for _, tool := range wanted {
		addProgram(tool.Name, search)
	}
	for name := range strings.FieldsSeq(versionFiles) {
		addFile(filepath.Join(search.home, name))
	}
	rustup := folder("RUSTUP_HOME", search.home+"/.rustup")
	addFile(rustup + "/settings.toml")
	toolchainFolders, _ := os.ReadDir(rustup + "/toolchains")
	for _, toolchain := range toolchainFolders {
		addFile(filepath.Join(rustup, "toolchains", toolchain.Name(), "bin", "rustc"))
	}
	fmt.Fprintf(&text, "%q", slices.DeleteFunc(Variables(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return !choosesVersion(name)
	}))
	return text.String()
}
