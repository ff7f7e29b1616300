package subprocess

import (
	"strings"
	"unicode"

	"github.com/holdout/holdout/internal/invalid"
)

// Split cuts a command line into words at white space outside single or double
// quotes. Nothing is expanded, and a backslash is an ordinary character, so
// that Windows paths need no care.
func Split(commandLine string) ([]string, error) {
	var (
		words  []string
		word   strings.Builder
		inWord bool
		quote  rune
	)
	for _, r := range commandLine + " " {
		switch {
		case quote != 0 && r == quote:
			quote = 0
		case quote != 0:
			word.WriteRune(r)
		case r == '"' || r == '\'':
			quote, inWord = r, true
		case strings.ContainsRune("|&;<>", r):
			return nil, invalid.Errorf("the model command has %q, but is run without a shell: quote it, or put the pipeline in a script", r)
		case !unicode.IsSpace(r):
			word.WriteRune(r)
			inWord = true
		case inWord:
			words, inWord = append(words, word.String()), false
			word.Reset()
		}
	}
	if quote != 0 {
		return nil, invalid.Errorf("the model command has an unclosed %c: close the quote", quote)
	}
	if len(words) == 0 {
		return nil, invalid.Errorf("the model command is empty: name a program to run")
	}
	return words, nil
}

// Join undoes [Split], with quotes only where they are needed.
func Join(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if word == "" || strings.ContainsAny(word, `"'|&;<>`) || strings.ContainsFunc(word, unicode.IsSpace) {
			word = `"` + strings.ReplaceAll(word, `"`, `"'"'"`) + `"`
		}
		quoted[i] = word
	}
	return strings.Join(quoted, " ")
}
