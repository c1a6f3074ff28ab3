// Package buffers lends the buffers through which traffic is copied, so that
// busy connections make no garbage and idle ones hold no memory.
package buffers

import "sync"

// size holds the largest IP packet.
const size = 64 << 10

// Pool is an httputil.BufferPool.
var Pool pool

type pool struct{ spare sync.Pool }

func (p *pool) Get() []byte {
	if buffer, ok := p.spare.Get().(*[size]byte); ok {
		return buffer[:]
	}
	return make([]byte, size)
}

func (p *pool) Put(buffer []byte) { p.spare.Put((*[size]byte)(buffer)) }
