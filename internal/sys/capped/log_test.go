package capped

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"pgregory.net/rapid"
)

// However writes and reads interleave, a reader gets the output in order and
// once, with a notice that accounts for each gap.
func TestLogReaderFollowsALogThatStartsOver(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	rapid.Check(t, func(t *rapid.T) {
		file, err := os.Create(path)
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		log, reader := &Log{file: file, cap: 1000, kept: 200}, &logReader{file: file}
		var written []byte
		position := 0
		for _, size := range rapid.SliceOfN(rapid.IntRange(1, 300), 1, 60).Draw(t, "writes") {
			for range size {
				written = append(written, byte('a'+len(written)%23))
			}
			_, _ = log.Write(written[len(written)-size:])
			if info, _ := file.Stat(); info.Size() > log.cap {
				t.Fatalf("the log has %d bytes", info.Size())
			}
			if rapid.IntRange(0, 3).Draw(t, "pause") > 0 {
				continue
			}
			got, _ := io.ReadAll(reader)
			var dropped int
			if _, err := fmt.Sscanf(string(got), dropNotice, &dropped); err == nil && dropped > position {
				position, got = dropped, got[bytes.IndexByte(got, '\n')+1:]
			}
			if !bytes.Equal(got, written[position:]) {
				t.Fatalf("from %d, read %q of %q", position, got, written[position:])
			}
			position = len(written)
		}
	})
}
