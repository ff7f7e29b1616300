package chart

import (
	"strings"
	"unicode"

	"github.com/holdout/holdout/internal/plaintext"
)

// AppendEscaped appends s as text that is inert in HTML and in XML, between
// tags or within double quotes.
func AppendEscaped(buf []byte, s string) []byte {
	if isInert(s) {
		return append(buf, s...)
	}
	return append(buf, escaper.Replace(plaintext.Terminal(s))...)
}

func isInert(s string) bool {
	for i := range len(s) {
		if b := s[i]; b < ' ' || b > '~' || b == '<' || b == '>' || b == '&' || b == '"' {
			return false
		}
	}
	return true
}

// XML forbids U+FFFE and U+FFFF, even as references.
var escaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&#34;", "\ufffe", `\ufffe`, "\uffff", `\uffff`)

// textWidth estimates the width of s in pixels. The reader's font is unknown,
// so the figures are those of a wide one.
func textWidth(s string) float64 {
	var em float64
	for _, r := range s {
		em += runeWidth(r)
	}
	return em * fontSize
}

func runeWidth(r rune) float64 {
	switch {
	case r >= '0' && r <= '9':
		return 0.64
	case strings.ContainsRune(" .,:;'|ijlI/", r):
		return 0.33
	case strings.ContainsRune("ftr()[]-!", r):
		return 0.41
	case strings.ContainsRune("mwMW@%…", r):
		return 1
	case r >= 'a' && r <= 'z' || r == '_':
		return 0.62
	case r < 0x250 || r == '−':
		return 0.82
	case unicode.Is(unicode.Mn, r):
		return 0
	case r < 0x1100:
		return 0.9
	}
	return 1.3
}

// fit shortens s to width by cutting its middle, since ids that share a
// beginning tend to differ at the end.
func fit(s string, width float64) string {
	s = plaintext.Terminal(s)
	if textWidth(s) <= width {
		return s
	}
	runes := []rune(s)
	room := width - textWidth("…")
	head, tail := 0, len(runes)
	for {
		takeHead := head <= len(runes)-tail
		next := runes[tail-1]
		if takeHead {
			next = runes[head]
		}
		if room -= runeWidth(next) * fontSize; room < 0 {
			return string(runes[:head]) + "…" + string(runes[tail:])
		}
		if takeHead {
			head++
		} else {
			tail--
		}
	}
}
