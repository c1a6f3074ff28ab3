package state

import (
	"encoding/json"
	"errors"
	"strconv"
)

// CurrentVersion is the version of every record that this release writes.
const CurrentVersion Version = 1

// ErrNewer marks a record that a later release wrote. It must not be replaced.
var ErrNewer = errors.New("was saved by a newer version of Paddock: upgrade this one")

// A Version is the field of a record that numbers its format. It needs no setting
// and no check: it is always written as CurrentVersion, and reading a later one
// fails with ErrNewer. It is 0 after reading a record that has none.
type Version int

func (Version) MarshalJSON() ([]byte, error) {
	return strconv.AppendInt(nil, int64(CurrentVersion), 10), nil
}

// UnmarshalJSON refuses a later version. That ends the decoding, so the refusal
// is not hidden by complaints about fields whose form has changed since.
func (v *Version) UnmarshalJSON(data []byte) error {
	if err := json.Unmarshal(data, (*int)(v)); err != nil {
		return err
	}
	if *v > CurrentVersion {
		return ErrNewer
	}
	return nil
}
