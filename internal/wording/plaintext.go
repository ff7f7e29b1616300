package wording

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Terminal returns s on one line, with control characters, line breaks and
// the marks that reverse text written as visible escapes.
func Terminal(s string) string {
	if !strings.ContainsFunc(s, isActive) && utf8.ValidString(s) {
		return s
	}
	var b strings.Builder
	for _, r := range s {
		if isActive(r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// TerminalLines is [Terminal] for a message whose line breaks are its own.
func TerminalLines(s string) string {
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		lines[i] = Terminal(line)
	}
	return strings.Join(lines, "\n")
}

func isActive(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Cell puts an apostrophe before CSV text that a spreadsheet would run as a
// formula. Text that only looks guarded is guarded too, so that [Uncell] can
// always undo it.
func Cell(s string) string {
	if startsFormula(s) {
		return "'" + s
	}
	return s
}

// AppendCSV appends a row of comma-separated cells and a line end. It is the
// module's one CSV writer: encoding/csv cannot quote a semicolon, at which a
// spreadsheet starts a new cell where the decimal mark is a comma. Pass text,
// but not numbers, through [Cell] first.
func AppendCSV(text []byte, cells ...string) []byte {
	for i, cell := range cells {
		if i > 0 {
			text = append(text, ',')
		}
		blankLine := cell == "" && len(cells) == 1 // which readers skip
		if blankLine || strings.ContainsAny(cell, ",;\t\"\r\n") || cell != strings.TrimSpace(cell) {
			cell = `"` + strings.ReplaceAll(cell, `"`, `""`) + `"`
		}
		text = append(text, cell...)
	}
	return append(text, '\n')
}

// Uncell undoes [Cell].
func Uncell(s string) string {
	if strings.HasPrefix(s, "'") && startsFormula(s) {
		return s[1:]
	}
	return s
}

func startsFormula(s string) bool {
	s = strings.TrimLeft(s, "' ")
	return s != "" && strings.IndexByte("=+-@\t\r", s[0]) >= 0
}

var (
	// Capitals are not safe: "A" and "a" are one file on Windows and macOS.
	safeName    = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,63}$`)
	deviceName  = regexp.MustCompile(`^(con|prn|aux|nul|com[0-9]|lpt[0-9])$`)
	unsafeChars = regexp.MustCompile(`[^A-Za-z0-9]+`)
)

// FileName returns a name for id that is a single, visible path element on
// every system. An id that is not one already gets a hash after a "~", so
// different ids get different names.
func FileName(id string) string {
	if safeName.MatchString(id) && !deviceName.MatchString(id) {
		return id
	}
	stem := strings.Trim(unsafeChars.ReplaceAllString(id, "_"), "_")
	if stem == "" {
		stem = "id"
	}
	digest := sha256.Sum256([]byte(id))
	return fmt.Sprintf("%.48s~%x", stem, digest[:8])
}

// Trim removes the padding that files pick up: white space, byte-order marks,
// zero-width spaces, NUL and the end-of-file mark of DOS.
func Trim(text string) string {
	visible := func(b byte) bool { return ' ' < b && b <= '~' }
	if text != "" && visible(text[0]) && visible(text[len(text)-1]) {
		return text
	}
	return strings.TrimFunc(text, func(r rune) bool {
		return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' || r == 0 || r == 0x1a
	})
}

// Lookalikes pairs the index of each name with that of the first which differs from it
// only in letter case, character width, outer spaces or a full stop at its end.
func Lookalikes(names []string) (pairs [][2]int) {
	firsts := make(map[string]int, len(names))
	for i, name := range names {
		key := strings.TrimRight(strings.TrimSpace(strings.ToLower(norm.NFKC.String(name))), " .")
		if first, seen := firsts[key]; seen {
			pairs = append(pairs, [2]int{first, i})
		} else {
			firsts[key] = i
		}
	}
	return pairs
}
