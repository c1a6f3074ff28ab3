package workspace

import (
	"os"
	"path/filepath"
	"testing"
)

func TestConfigAsEditorsSaveIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config.json")
	t.Setenv("DIM_CONFIG_PATH", path)
	for name, text := range map[string]string{
		"plain":           `{"a":1}`,
		"byte order mark": "\ufeff{\r\n\"a\":1}\r\n",
		"UTF-16":          "\xff\xfe{\x00\"\x00a\x00\"\x00:\x001\x00}\x00",
	} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, c, err := ReadConfig(); err != nil || string(c["a"]) != "1" {
			t.Errorf("%s: read %q, %v", name, c, err)
		}
	}
}
