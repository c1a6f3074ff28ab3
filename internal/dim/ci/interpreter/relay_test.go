package interpreter

import (
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"
)

type writes []string

func (w *writes) Write(data []byte) (int, error) {
	*w = append(*w, string(data))
	return len(data), nil
}

func relayed(input io.Reader) (got writes) {
	drained := make(chan struct{})
	relay(io.NopCloser(input), &got, []byte("MARK"), drained)
	<-drained
	return got
}

func TestRelayKeepsLinesAndSetsCommandsApart(t *testing.T) {
	random := rand.New(rand.NewPCG(8, 8))
	kinds := []string{"\n", "y\n", "a::b::c\n", "dos\r\n", "::warning::w\n", "##[group]g\n"}
	for range 300 {
		var text string
		for range random.IntN(20) {
			text += kinds[random.IntN(len(kinds))]
		}
		want, input := strings.ReplaceAll(text, "\r", "")+"unended\nlate\n", text+"unendedMARK\nlate"
		for _, pipe := range []io.Reader{strings.NewReader(input), iotest.OneByteReader(strings.NewReader(input))} {
			got := relayed(pipe)
			if all := strings.ReplaceAll(strings.Join(got, ""), lineSeparator, "\n"); all != want {
				t.Fatalf("%q became %q", input, all)
			}
			for _, line := range got {
				if strings.Contains(line, lineSeparator) && (strings.Contains(line, "::warning") || strings.Contains(line, "##[")) {
					t.Fatalf("a command is joined to another line: %q", line)
				}
			}
		}
	}
}

func TestRelayBatchesShortLinesAndBreaksLongOnes(t *testing.T) {
	if got := relayed(strings.NewReader(strings.Repeat("y\n", 1<<20) + "MARK\n")); len(got) > 100 {
		t.Errorf("a flood took %d writes", len(got))
	}
	if got := relayed(strings.NewReader(strings.Repeat("y", 5*maxLine) + "MARK\n")); len(strings.Join(got, "")) != 5*maxLine+len(got) || len(got) < 3 {
		t.Errorf("a long line took %d writes, of %d bytes", len(got), len(strings.Join(got, "")))
	}
}
