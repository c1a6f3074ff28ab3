package mcp

import "fmt"

// A prefix keeps the start of what is written to it.
type prefix struct {
	most int
	data []byte
}

func (p *prefix) Write(data []byte) (int, error) {
	p.take(data)
	return len(data), nil
}

func (p *prefix) take(data []byte) (rest []byte) {
	fits := min(len(data), p.most-len(p.data))
	p.data = append(p.data, data[:fits]...)
	return data[fits:]
}

// excerptEnd is how much an excerpt keeps of each end.
const excerptEnd = 16 << 10

// An excerpt keeps the start and the end of output that may be endless: a
// model has room for little, and a build's error comes last.
type excerpt struct {
	head    prefix
	tail    []byte
	dropped int
}

func (e *excerpt) Write(data []byte) (int, error) {
	e.head.most = excerptEnd
	e.tail = append(e.tail, e.head.take(data)...)
	if over := len(e.tail) - excerptEnd; over > 0 {
		e.tail, e.dropped = e.tail[over:], e.dropped+over
	}
	return len(data), nil
}

func (e *excerpt) String() string {
	if e.dropped == 0 {
		return string(e.head.data) + string(e.tail)
	}
	return fmt.Sprintf("%s\n[%d bytes left out]\n%s", e.head.data, e.dropped, e.tail)
}
