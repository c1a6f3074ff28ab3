package term

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/docker/go-units"
	"golang.org/x/term"
)

const (
	frameTime   = 80 * time.Millisecond
	barWidth    = 24
	longestLine = 4096
)

// A Progress shows long work. Notes stay; on a terminal, bars and the latest
// line of a command's output are redrawn below them. Any goroutine may call it.
type Progress struct {
	// AllOutput keeps every line that is written, as notes are kept.
	AllOutput bool

	mutex   sync.Mutex
	out     io.Writer
	width   func() int // zero unless out can be redrawn
	bars    []bar
	partial []byte
	latest  string
	drawn   int // lines now on the screen that the next frame replaces
	frame   *time.Timer
}

type bar struct {
	name        string
	done, total int64
}

// NewProgress prints nothing until it is told of work.
func NewProgress(out *os.File) *Progress {
	return &Progress{out: out, width: func() int {
		if width, _, err := term.GetSize(int(out.Fd())); err == nil && os.Getenv("TERM") != "dumb" {
			return width
		}
		return 0
	}}
}

// Size spells a number of bytes for people.
func Size(bytes int64) string { return units.HumanSizeWithPrecision(float64(bytes), 4) }

// Note prints a line that stays.
func (p *Progress) Note(line string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.endOutput()
	p.draw(Text(line) + "\n")
}

// Transfer moves the bar of name, which becomes a note once it is full.
func (p *Progress) Transfer(name string, done, total int64) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	i := slices.IndexFunc(p.bars, func(b bar) bool { return b.name == name })
	if i < 0 {
		i, p.bars = len(p.bars), append(p.bars, bar{name, -1, total})
	}
	wasFull := p.bars[i].done >= total
	p.bars[i].done = done
	if done < total {
		p.drawSoon()
	} else if !wasFull {
		p.draw(fmt.Sprintf("  %s  %s\n", Line(name), Size(total)))
	}
}

// Write takes a command's output.
func (p *Progress) Write(data []byte) (int, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	var kept strings.Builder
	for line := range bytes.Lines(data) {
		p.partial = append(p.partial, line...)
		if line[len(line)-1] == '\n' || len(p.partial) > longestLine {
			kept.WriteString(p.endLine())
		}
	}
	if kept.Len() > 0 {
		p.draw(kept.String())
	} else {
		p.drawSoon()
	}
	return len(data), nil
}

// endLine returns what is to be kept of the line so far.
func (p *Progress) endLine() string {
	// A program that redraws a line means its last state.
	line := strings.TrimRight(string(p.partial), "\r\n")
	line, p.partial = Text(line[strings.LastIndexByte(line, '\r')+1:]), p.partial[:0]
	if p.AllOutput {
		return "  " + line + "\n"
	}
	p.latest = line
	return ""
}

func (p *Progress) endOutput() {
	if len(p.partial) > 0 {
		p.draw(p.endLine())
	}
	p.latest = ""
}

// Done clears what does not stay.
func (p *Progress) Done() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.endOutput()
	p.bars = nil
	if p.drawn > 0 {
		p.draw("")
	}
}

func (p *Progress) drawSoon() {
	if p.frame != nil {
		return
	}
	p.frame = time.AfterFunc(frameTime, func() {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		p.frame = nil
		p.draw("")
	})
}

// draw erases the bars and the latest line, prints text, and draws them again below it.
func (p *Progress) draw(text string) {
	if p.drawn > 0 {
		text = fmt.Sprintf("\x1b[%dA\r\x1b[J", p.drawn) + text
	}
	p.drawn = 0
	if width := p.width(); width > 0 {
		for _, line := range p.transient() {
			// Without wrapping, so that a line of wide characters is still one line.
			runes := []rune(Line(line))
			text += "\x1b[?7l" + string(runes[:min(len(runes), width)]) + "\x1b[?7h\n"
			p.drawn++
		}
	}
	if text != "" {
		_, _ = io.WriteString(p.out, text)
	}
}

func (p *Progress) transient() (lines []string) {
	for _, b := range p.bars {
		if b.done < b.total {
			filled := int(barWidth * b.done / b.total)
			lines = append(lines, fmt.Sprintf("  %s  [%s%s]  %s of %s", b.name,
				strings.Repeat("=", filled), strings.Repeat(" ", barWidth-filled), Size(b.done), Size(b.total)))
		}
	}
	if p.latest != "" {
		lines = append(lines, "  "+p.latest)
	}
	return lines
}
