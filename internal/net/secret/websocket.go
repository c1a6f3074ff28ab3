package secret

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"math"
)

// From RFC 6455.
const (
	finalBit     = 0x80
	reservedBits = 0x70
	controlBit   = 0x08
	length16     = 126
	length64     = 127
	// longestPiece is the most of a frame that is buffered; a longer one goes on as several.
	longestPiece = 64 << 10
)

// messages masks what a WebSocket server sends. It follows the frames, because
// a secret may span two, and the end of a message must never be held back.
func (m mask) messages(from io.Reader) io.Reader {
	in, s := bufio.NewReader(from), streamMask{mask: m}
	var first byte // of the frame being read
	var left uint64
	return &refillReader{next: func([]byte) (frame []byte, err error) {
		if left == 0 {
			if first, left, err = readFrameHeader(in); err != nil {
				return nil, err
			}
		}
		piece := make([]byte, min(left, longestPiece))
		if _, err := io.ReadFull(in, piece); err != nil {
			return nil, err
		}
		start := first
		left -= uint64(len(piece))
		if left > 0 {
			start, first = first&^finalBit, first&finalBit
		}
		if start&controlBit != 0 {
			return makeFrame(start, m.apply(piece)), nil
		}
		return makeFrame(start, s.feed(piece, start&finalBit != 0)), nil
	}}
}

func readFrameHeader(in io.Reader) (first byte, size uint64, err error) {
	var header [2]byte
	if _, err := io.ReadFull(in, header[:]); err != nil {
		return 0, 0, err
	}
	var long [8]byte
	first, long[7] = header[0], header[1]
	switch {
	case first&reservedBits != 0, header[1] > length64, first&controlBit != 0 && header[1] >= length16:
		err = errors.New("the server sent a WebSocket frame that cannot be masked")
	case header[1] == length16:
		_, err = io.ReadFull(in, long[6:])
	case header[1] == length64:
		_, err = io.ReadFull(in, long[:])
	}
	return first, binary.BigEndian.Uint64(long[:]), err
}

func makeFrame(first byte, payload []byte) []byte {
	header := []byte{first, byte(len(payload))}
	if len(payload) > math.MaxUint16 {
		header = binary.BigEndian.AppendUint64([]byte{first, length64}, uint64(len(payload)))
	} else if len(payload) >= length16 {
		header = binary.BigEndian.AppendUint16([]byte{first, length16}, uint16(len(payload)))
	}
	return append(header, payload...)
}
