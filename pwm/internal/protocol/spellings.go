package protocol

import (
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/holdout/holdout/internal/invalid"
)

// Spellings is a set of names that finds those which differ only by case or
// spacing. The zero value is empty.
type Spellings struct {
	known  map[string]bool
	byFold map[string]string
}

// fold drops case and spaces, also those of no width.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == '\u200b' || r == '\ufeff' {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFC.String(name))
}

// Add adds names, whatever their spelling.
func (s *Spellings) Add(names ...string) {
	if s.known == nil {
		s.known, s.byFold = map[string]bool{}, map[string]string{}
	}
	for _, name := range names {
		if !s.known[name] {
			s.known[name] = true
			s.byFold[fold(name)] = name
		}
	}
}

// Remove forgets a name.
func (s *Spellings) Remove(name string) {
	delete(s.known, name)
	if s.byFold[fold(name)] == name {
		delete(s.byFold, fold(name))
	}
}

// Check refuses a new name that respells one in the set. Kind says what it names.
func (s *Spellings) Check(kind, name string) error {
	if s.known[name] {
		return nil
	}
	if other, found := s.byFold[fold(name)]; found {
		return invalid.Errorf("the %s %q differs from %q only by case or spacing: spell them alike, or give them clearly different names",
			kind, name, other)
	}
	return nil
}

// CheckSpellings refuses the first name that respells an earlier one, and returns its index.
func CheckSpellings(kind string, names []string) (int, error) {
	var earlier Spellings
	for i, name := range names {
		if err := earlier.Check(kind, name); err != nil {
			return i, err
		}
		earlier.Add(name)
	}
	return 0, nil
}
