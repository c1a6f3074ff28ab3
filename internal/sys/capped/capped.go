// Package capped keeps one end of output that may be endless. Its writers never
// fail, so the program that writes is not disturbed.
package capped

import "sync"

// A Head keeps the first Limit bytes.
type Head struct {
	Limit int
	Data  []byte

	mutex sync.Mutex
}

func (h *Head) Write(data []byte) (int, error) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.Data = append(h.Data, data[:min(len(data), h.Limit-len(h.Data))]...)
	return len(data), nil
}

// A Tail keeps the last Limit bytes. Several goroutines may use it at once.
type Tail struct {
	Limit int

	mutex sync.Mutex
	data  []byte
}

func (t *Tail) Write(data []byte) (int, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.data = append(t.data, data...)
	t.data = t.data[max(0, len(t.data)-t.Limit):]
	return len(data), nil
}

func (t *Tail) String() string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return string(t.data)
}
