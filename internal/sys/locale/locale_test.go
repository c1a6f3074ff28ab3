package locale

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

func write(t *testing.T, path, content string) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestZoneVariable(t *testing.T) {
	dir := t.TempDir()
	const data = "TZif2...\nJST-9\n"
	write(t, dir+"/zoneinfo/Asia/Tokyo", data)
	write(t, dir+"/nameless", data)
	write(t, dir+"/zoneinfo/notes", "no zone")
	for value, want := range map[string]string{
		"Asia/Tokyo": "Asia/Tokyo", "": "", "CET-1CEST": "CET-1CEST",
		":" + dir + "/zoneinfo/Asia/Tokyo": "Asia/Tokyo", dir + "/nameless": "JST-9",
	} {
		t.Setenv("TZ", value)
		if env := Env(true); env[len(env)-1] != "TZ="+want {
			t.Errorf("TZ=%s gave %q", value, env)
		}
	}
	t.Setenv("TZDIR", dir+"/zoneinfo")
	for name, want := range map[string]bool{":Asia/Tokyo": true, "notes": false, "../nameless": false, dir + "/nameless": false, "": false} {
		if _, found := zoneNamed(name); found != want {
			t.Errorf("%q: found is %v", name, found)
		}
	}
}

func TestMissingLocalesGiveWay(t *testing.T) {
	root := t.TempDir()
	env := []string{"LANG=de_DE.UTF-8", "LC_TIME=sr_RS.UTF-8@latin", "LC_CTYPE=UTF-8", "LC_COLLATE=C", "LANGUAGE=de"}
	write(t, root+Dir+"/C.utf8/LC_CTYPE", "")
	write(t, root+Dir+"/sr_RS.utf8@latin/LC_CTYPE", "")
	if got := Usable(root, env); !slices.Equal(got, env) {
		t.Errorf("without glibc: %q", got)
	}
	write(t, root+GlibcLoaders()[0], "")
	want := []string{"LANG=C.UTF-8", env[1], "LC_CTYPE=C.UTF-8", env[3], env[4]}
	if got := Usable(root, env); !slices.Equal(got, want) {
		t.Errorf("with glibc: %q", got)
	}
}

func TestLocalesInAnArchive(t *testing.T) {
	root := t.TempDir()
	write(t, root+GlibcLoaders()[0], "")
	write(t, root+Dir+"/.keep", "")
	german := filepath.Join(root, "de_DE.utf8")
	err := os.CopyFS(german, os.DirFS(Dir+"/C.utf8"))
	if err == nil {
		err = exec.Command("localedef", "--prefix="+root, "--add-to-archive", german).Run()
	}
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("needs glibc's localedef and C.utf8: ", err)
	}
	if !isInstalled(root, "de_DE.UTF-8") || isInstalled(root, "e_DE.UTF-8") || isInstalled(root, "fr_FR.UTF-8") {
		t.Errorf("the archive's names are misread: %q (%v)", archivedNames(root+Archive), err)
	}
}
