package delimited

import (
	"strings"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/plaintext"
)

// A scanner splits text into rows. Unlike encoding/csv it ends a line at a lone
// CR, keeps a quoted CR, allows spaces around quotes, and copies no cell.
type scanner struct {
	text      string
	separator byte
	lineBytes invalid.Limit

	at    int
	line  int // of the text at at
	cells []string
}

func (s *scanner) done() bool { return s.at >= len(s.text) }

// row returns the next row's trimmed cells, which the next call overwrites.
func (s *scanner) row() ([]string, error) {
	start, line := s.at, s.line
	s.cells = s.cells[:0]
	for {
		cell, err := s.cell()
		if err != nil {
			return nil, err
		}
		if int64(s.at-start) > s.lineBytes.Max {
			return nil, s.lineBytes.Exceeded(line, "the row is longer than %d bytes")
		}
		s.cells = append(s.cells, plaintext.Trim(cell))
		if s.done() || s.text[s.at] != s.separator {
			s.skipLine()
			return s.cells, nil
		}
		s.at++
	}
}

// skipLine moves past the end of the current line, whatever is on it.
func (s *scanner) skipLine() {
	for !s.done() && s.text[s.at] != '\n' && s.text[s.at] != '\r' {
		s.at++
	}
	if strings.HasPrefix(s.text[s.at:], "\r\n") {
		s.at++
	}
	s.at = min(s.at+1, len(s.text))
	s.line++
}

func (s *scanner) cell() (string, error) {
	start := s.at
	s.toCellEnd()
	cell := strings.TrimLeft(s.text[start:s.at], " ")
	if cell == "" || cell[0] != '"' {
		return cell, nil
	}
	s.at -= len(cell)
	return s.quoted()
}

func (s *scanner) toCellEnd() {
	text, i := s.text, s.at
	for i < len(text) && text[i] != s.separator && text[i] != '\n' && text[i] != '\r' {
		i++
	}
	s.at = i
}

func (s *scanner) quoted() (string, error) {
	start, line := s.at+1, s.line
	for s.at = start; ; s.at++ {
		i := strings.IndexByte(s.text[s.at:], '"')
		if i < 0 {
			return "", invalid.At(line, "a quote opens here and never closes, so the file may be cut short", "close the quote, or export the file again")
		}
		if s.at += i + 1; s.done() || s.text[s.at] != '"' {
			break
		}
	}
	cell, after := s.text[start:s.at-1], s.at
	if s.toCellEnd(); plaintext.Trim(s.text[after:s.at]) != "" {
		return "", invalid.At(line, "a quoted cell goes on after its closing quote", `close the quote where the cell ends, and write a quote inside it as ""`)
	}
	s.line += lineEnds(cell)
	return strings.ReplaceAll(cell, `""`, `"`), nil
}

func lineEnds(text string) int {
	return strings.Count(text, "\n") + strings.Count(text, "\r") - strings.Count(text, "\r\n")
}

func isGraphicASCII(b byte) bool { return ' ' < b && b < 0x7f }

// AppendRow appends a line of comma-separated cells, quoting those that any
// of the separators would split.
func AppendRow(line []byte, cells ...string) []byte {
	for i, cell := range cells {
		if i > 0 {
			line = append(line, ',')
		}
		if strings.ContainsAny(cell, separators+"\"\r\n") {
			cell = `"` + strings.ReplaceAll(cell, `"`, `""`) + `"`
		}
		line = append(line, cell...)
	}
	return append(line, '\n')
}
