package screen

import "slices"

// tables hold what is too large for a cell.
type tables struct {
	styles table[style]
	recent [16]uint32 // indexes of styles
	// clusters are characters with their combining marks.
	clusters table[string]
	// kept is how many entries the last sweep left.
	kept      int
	linkBytes int
}

const (
	spareEntries  = 2048
	mostLinkBytes = 256 << 10
)

// A table numbers values from 1. The zero value has the number 0.
type table[Value comparable] struct {
	values  []Value
	indexes map[Value]uint32
}

func (t *table[Value]) at(index uint32) (value Value) {
	if index == 0 {
		return value
	}
	return t.values[index-1]
}

func (t *table[Value]) index(value Value) uint32 {
	var zero Value
	if value == zero {
		return 0
	}
	index, found := t.indexes[value]
	if !found {
		if t.indexes == nil {
			t.indexes = map[Value]uint32{}
		}
		t.values = append(t.values, value)
		index = uint32(len(t.values))
		t.indexes[value] = index
	}
	return index
}

func (t *tables) entries() int { return len(t.styles.values) + len(t.clusters.values) }

// styleIndex and clusterCharacter may number all the cells anew, so their results go into one at once.
func (s *Screen) styleIndex(wanted style) uint32 {
	if wanted == (style{}) {
		return 0
	}
	// A program mostly goes back and forth between a few styles, and a map is slow to ask.
	slot := &s.tables.recent[(wanted.foreground^wanted.background>>1^colour(wanted.attributes))%colour(len(s.tables.recent))]
	if s.tables.styles.at(*slot) != wanted {
		s.sweepIfFull()
		*slot = s.tables.addStyle(wanted)
	}
	return *slot
}

func (t *tables) addStyle(wanted style) uint32 {
	before := len(t.styles.values)
	index := t.styles.index(wanted)
	if len(t.styles.values) > before {
		t.linkBytes += len(wanted.link)
	}
	return index
}

func (s *Screen) clusterCharacter(cluster string) rune {
	s.sweepIfFull()
	return firstCluster + rune(s.tables.clusters.index(cluster))
}

// sweepIfFull drops the entries that no cell uses, and the links that there is no room for.
func (s *Screen) sweepIfFull() {
	if s.tables.entries() < s.tables.kept*3/2+spareEntries && s.tables.linkBytes < mostLinkBytes {
		return
	}
	var fresh tables
	for _, r := range slices.Concat(s.main.rows, s.alternate.rows) {
		for x, c := range r.cells {
			kept := s.tables.styles.at(c.style)
			if fresh.linkBytes > mostLinkBytes/2 {
				kept.link = ""
			}
			c.style = fresh.addStyle(kept)
			if c.character > firstCluster {
				c.character = firstCluster + rune(fresh.clusters.index(s.cluster(c.character)))
			}
			r.cells[x] = c
		}
	}
	fresh.kept = fresh.entries()
	s.tables = fresh
}

func (s *Screen) cluster(character rune) string {
	return s.tables.clusters.at(uint32(character - firstCluster))
}
