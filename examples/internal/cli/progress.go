package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/holdout/holdout/internal/plaintext"
)

// redrawEvery also keeps quick work from showing any progress at all.
const redrawEvery = 200 * time.Millisecond

func isTerminal(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

// A progressLine is one line of a terminal that is drawn over and over.
type progressLine struct {
	terminal io.Writer

	mu    sync.Mutex
	drawn time.Time
	width int
}

func (p *progressLine) show(stage string, done, total int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.drawn.IsZero() {
		p.drawn = time.Now()
	}
	if time.Since(p.drawn) < redrawEvery {
		return
	}
	text := fmt.Sprintf("%.50s: %d", plaintext.Terminal(stage), done)
	if total > 0 {
		text += fmt.Sprintf(" of %d (%.0f%%)", total, 100*float64(done)/float64(total))
	}
	fmt.Fprintf(p.terminal, "\r%-*s", p.width, text)
	p.drawn, p.width = time.Now(), max(p.width, len(text))
}

// before returns a writer that takes the line down before it writes to w.
func (p *progressLine) before(w io.Writer) io.Writer { return clearingWriter{p, w} }

type clearingWriter struct {
	line *progressLine
	w    io.Writer
}

func (c clearingWriter) Write(data []byte) (int, error) {
	c.line.mu.Lock()
	defer c.line.mu.Unlock()
	if c.line.width > 0 {
		fmt.Fprintf(c.line.terminal, "\r%s\r", strings.Repeat(" ", c.line.width))
		c.line.width = 0
	}
	return c.w.Write(data)
}
