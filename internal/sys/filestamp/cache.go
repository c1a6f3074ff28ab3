package filestamp

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"paddock/internal/sys/state"
)

// Save stores a result, as a line of JSON, with the record of its inputs.
func Save[T any](path string, result T, inputs *Inputs) error {
	line, err := json.Marshal(result)
	if err != nil {
		return err
	}
	return WriteCache(path, slices.Concat(line, []byte("\n"), inputs.Record()))
}

// Load returns what Save stored, and whether it still holds. The folder is that of
// Unchanged. fits checks what the result depends on besides files, and is asked first.
func Load[T any](path, folder string, fits func(T) bool) (result T, holds bool) {
	data, _ := os.ReadFile(path)
	line, record, _ := bytes.Cut(data, []byte("\n"))
	holds = json.Unmarshal(line, &result) == nil && fits(result) && Unchanged(folder, record)
	return result, holds
}

// WriteCache replaces a file that other commands may be replacing too. It does not
// wait for the disk. Most callers can ignore its failure, which only costs time.
func WriteCache(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), state.DirMode); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), "new")
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	err = errors.Join(err, file.Close())
	if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
	}
	return err
}
