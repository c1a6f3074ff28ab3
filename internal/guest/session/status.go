package session

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"time"

	"paddock/internal/guest/activity"
	"paddock/internal/guest/process"
)

// The status file has three parts, each at a fixed place. They are overwritten there,
// since the session has the open file and not its folder. So the file stays small
// whatever the command does, and takes a new status even on a full disk.
const (
	// exitFormat is the exit status. It counts once the file is unlocked.
	exitFormat = "%3d\n"
	recordAt   = 4
	// screenAt is where a process.Screen is kept, for when the session is over.
	screenAt      = 4096
	largestScreen = 1 << 20
)

// A record is what a listing needs of a command, beside its exit status.
type record struct {
	Activity    activity.Activity `json:"activity"`
	HasTerminal bool              `json:"terminal,omitempty"`
	Ended       time.Time         `json:"ended,omitzero"`
	Lost        bool              `json:"lost,omitempty"`
}

func writeExit(file *os.File, status int) error {
	_, err := file.WriteAt(fmt.Appendf(nil, exitFormat, status), 0)
	return err
}

func readExit(file *os.File) int {
	var status uint8
	if _, err := fmt.Fscanln(io.NewSectionReader(file, 0, recordAt), &status); err != nil {
		return process.Killed // a power cut may have left the file empty
	}
	return int(status)
}

// writePart writes one line: a checksum, by which a reader knows that it has the whole, and JSON.
func writePart[Part record | process.Screen](file *os.File, at, room int, part Part) error {
	data, err := json.Marshal(part)
	if err != nil {
		return err
	}
	line := append(append(checksum(data), data...), '\n')
	if len(line) > room {
		return fmt.Errorf("%d bytes do not fit in %s", len(line), file.Name())
	}
	_, err = file.WriteAt(line, int64(at))
	return err
}

func checksum(data []byte) []byte { return fmt.Appendf(nil, "%08x ", crc32.ChecksumIEEE(data)) }

// readPart returns the zero value for a part that is missing or damaged.
func readPart[Part record | process.Screen](file *os.File, at, room int) (part Part) {
	const tries, checksumLength = 20, 9
	for range tries {
		data, _ := io.ReadAll(io.NewSectionReader(file, int64(at), int64(room)))
		line, _, _ := bytes.Cut(data, []byte("\n"))
		if len(line) < checksumLength {
			break
		}
		if bytes.HasPrefix(line, checksum(line[checksumLength:])) {
			_ = json.Unmarshal(line[checksumLength:], &part)
			break
		}
		time.Sleep(time.Millisecond) // it is being written
	}
	return part
}

func writeRecord(file *os.File, r record) error {
	// In UTC and without the monotonic clock, times that are read back compare with ==.
	r.Activity.Since, r.Ended = r.Activity.Since.UTC(), r.Ended.UTC()
	return writePart(file, recordAt, screenAt-recordAt, r)
}

func readRecord(file *os.File) record { return readPart[record](file, recordAt, screenAt-recordAt) }

// readState reads all of a State but whether a job still holds the output.
func readState(file *os.File) process.State {
	// The lock is tried first: once that is free, the file is final.
	isRunning := isLocked(file)
	r := readRecord(file)
	current := process.State{Running: isRunning, Activity: r.Activity.Cleaned()}
	if !isRunning {
		status := readExit(file)
		current.Exit, current.Ended = &status, r.Ended
		current.Lost = r.Lost || r.Ended.IsZero() && status == process.Killed
	}
	return current
}
