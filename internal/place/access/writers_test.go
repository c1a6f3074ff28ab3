package access

import (
	"path/filepath"
	"testing"
)

func TestWritersNoticeBoxesThatStartAndEnd(t *testing.T) {
	store := t.TempDir()
	var writers Writers
	expect := func(want string) {
		t.Helper()
		if got := writers.In(store, "/tree"); got != want {
			t.Fatalf("the writer is %q, want %q", got, want)
		}
	}
	for _, box := range []string{"first", "second"} {
		expect("")
		record, dir := New(store, box), filepath.Join(store, "nodes", box, DirName)
		record.Sources = []string{"/tree/below"}
		if err := record.Save(dir); err != nil {
			t.Fatal(err)
		}
		expect(box)
		if err := Remove(dir); err != nil {
			t.Fatal(err)
		}
	}
}
