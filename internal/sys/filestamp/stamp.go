// Package filestamp tells, without reading a file, that it has not changed.
// Every cache that is keyed by file times stands on it, and follows one rule:
//
// Read the clock with [Now] before reading the files. Keep what was read only
// if each file's stamp is [Stamp.Reliable] for that moment, and use it again
// only while the stamps are the same.
//
// The kernel dates files in ticks of some milliseconds, so two edits can leave
// one stamp. The rule leaves out the files to which that could still happen.
package filestamp

import (
	"encoding/binary"
	"time"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/portable"
)

// A Stamp differs after any change to a file, or to the names in a folder. No
// program can set Changed. A missing file has the zero Stamp.
type Stamp struct {
	Device, Inode     uint64
	Size              int64
	Modified, Changed int64 // in nanoseconds
}

// Of returns the stamp in a file's status.
func Of(stat *unix.Stat_t) Stamp {
	return Stamp{portable.Device(stat), stat.Ino, stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano()}
}

// Size is the length of what Bytes returns.
const Size = 40

// Bytes is the stamp in a form for storing.
func (s Stamp) Bytes() (packed [Size]byte) {
	for i, field := range [...]uint64{s.Device, s.Inode, uint64(s.Size), uint64(s.Modified), uint64(s.Changed)} {
		binary.LittleEndian.PutUint64(packed[8*i:], field)
	}
	return packed
}

// FromBytes undoes Bytes.
func FromBytes(packed [Size]byte) Stamp {
	field := func(i int) uint64 { return binary.LittleEndian.Uint64(packed[8*i:]) }
	return Stamp{field(0), field(1), int64(field(2)), int64(field(3)), int64(field(4))}
}

// Now is the earliest time, in nanoseconds, that a change from now on can get.
func Now() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(portable.FileClock, &now)
	return now.Nano()
}

// ChangedSince reports whether the file may have changed at or after a moment.
func (s Stamp) ChangedSince(moment int64) bool {
	// A round time is taken for that of a filesystem which rounds, at worst to two seconds.
	if s.Changed%int64(10*time.Millisecond) == 0 {
		return s.Changed+int64(2*time.Second) >= moment
	}
	return s.Changed >= moment
}

// Reliable reports whether every change since a moment gives the file another stamp.
func (s Stamp) Reliable(since int64) bool {
	// After the clock was set back, a file from the future would otherwise defeat a cache for hours.
	return !s.ChangedSince(since) || s.Changed > Now()+int64(time.Minute)
}
