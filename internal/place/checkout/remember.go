package checkout

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
)

// memoryVersion changes with the format of a memory.
const memoryVersion = 2

// An answer is something learnt from a checkout, with its status at the time.
type answer[T any] struct {
	value  T
	status status
	// lasts says that it may be repeated while the checkout stays as it is.
	lasts bool
}

// A memory holds as long as the Git directory has this Stamp and the files that
// are not ignored have this Digest. In its file, the digest's names follow it.
type memory[T any] struct {
	Value    T      `json:"value"`
	Upstream string `json:"upstream"`
	Stamp    string `json:"stamp"`
	Digest   uint64 `json:"digest"`
}

// remember calls ask only if the checkout, or the surroundings that the caller
// describes, have changed since the answer in cache. It is for listings alone.
func remember[T any](ctx context.Context, r repo, cache, surroundings string, ask func() (answer[T], error)) (T, error) {
	stampFor := func(upstream string) string {
		return fmt.Sprint(memoryVersion, r.statusStamp(ctx, upstream), surroundings)
	}
	data, _ := os.ReadFile(cache)
	record, names, _ := bytes.Cut(data, []byte("\n"))
	var last memory[T]
	_ = json.Unmarshal(record, &last)
	stamp := stampFor(last.Upstream)
	if last.Stamp == stamp && (digest{sum: last.Digest, names: names}).holds(r.Tree) {
		return last.Value, nil
	}
	started := fileClock()
	fresh, err := ask()
	if err != nil || !fresh.lasts {
		_ = os.Remove(cache)
		return fresh.value, err
	}
	files := digestOf(r.Tree, ".", fresh.status.Ignored)
	record, err = json.Marshal(memory[T]{fresh.value, fresh.status.Upstream, stampFor(fresh.status.Upstream), files.sum})
	if err == nil && files.newest < started && stamp == stampFor(last.Upstream) {
		writeCache(cache, slices.Concat(record, []byte("\n"), files.names))
	}
	return fresh.value, nil
}
