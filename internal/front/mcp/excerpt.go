package mcp

import "fmt"

// excerptEnd is how much an excerpt keeps of each end.
const excerptEnd = 16 << 10

// An excerpt keeps the start and the end of output that may be endless: a
// model has room for little, and a build's error comes last.
type excerpt struct {
	head, tail []byte
	dropped    int
}

func (e *excerpt) Write(data []byte) (int, error) {
	fits := min(len(data), excerptEnd-len(e.head))
	e.head, e.tail = append(e.head, data[:fits]...), append(e.tail, data[fits:]...)
	if over := len(e.tail) - excerptEnd; over > 0 {
		e.tail, e.dropped = e.tail[over:], e.dropped+over
	}
	return len(data), nil
}

func (e *excerpt) String() string {
	if e.dropped == 0 {
		return string(e.head) + string(e.tail)
	}
	return fmt.Sprintf("%s\n[%d bytes left out]\n%s", e.head, e.dropped, e.tail)
}
