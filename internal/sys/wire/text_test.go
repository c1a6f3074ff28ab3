package wire

import (
	"testing"

	"pgregory.net/rapid"
)

func TestTextKeepsEveryByteWithOrWithoutItsQuotes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := Text(rapid.SliceOf(rapid.SampledFrom([]byte("a\"\\\n\x00\xff"))).Draw(t, "bytes"))
		quoted, _ := text.MarshalText()
		for _, form := range [][]byte{quoted, quoted[1 : len(quoted)-1]} {
			var read Text
			if err := read.UnmarshalText(form); err != nil || read != text {
				t.Fatalf("%s read as %q, %v", form, read, err)
			}
		}
	})
}
