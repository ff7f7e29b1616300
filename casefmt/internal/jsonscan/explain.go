package jsonscan

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/textfile"
)

func errorOffset(err error) int64 {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return syntax.ByteOffset
	}
	return 0
}

// explain turns the decoder's error about text, which starts on line, into a flaw.
func explain(text []byte, line int, err error, depth invalid.Limit) error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	if !ok {
		return invalid.At(line, "not valid JSON", "correct it")
	}
	at := int(min(syntax.ByteOffset, int64(len(text))))
	if err := checkDepth(text[:at], line, depth); err != nil {
		return err
	}
	before, rest := text[:at], text[at:]
	errorLine := line + textfile.LineEnds(before)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return invalid.At(line, "the JSON that starts here never ends, so it looks cut short", "export or copy the file again, or complete it")
	case errors.Is(err, jsontext.ErrDuplicateName):
		return invalid.At(errorLine, fmt.Sprintf("duplicate key %.60q", syntax.JSONPointer.LastToken()), "keep one of them")
	case bytes.HasSuffix(before, []byte("\n")) && hasPrefix(rest, "{"):
		return invalid.At(line, "the record is not finished when the next begins, so it looks cut short", "complete it or delete it")
	}
	if comma := trailingComma(text, at); comma >= 0 {
		return invalid.At(line+textfile.LineEnds(text[:comma]), "JSON allows no trailing comma after the last item", "delete the comma")
	}
	if cause, remedy := commonSlip(rest); cause != "" {
		return invalid.At(errorLine, cause, remedy)
	}
	return invalid.At(errorLine, fmt.Sprintf("not valid JSON near %s (%v)", excerpt(rest), syntax.Err), "correct it")
}

// trailingComma returns the index of a comma, at or before i, that a closing bracket follows, or -1.
func trailingComma(text []byte, i int) int {
	if !is(text, i, ',') {
		i = len(bytes.TrimRight(text[:i], " \t\r\n")) - 1
	}
	if is(text, i, ',') && hasPrefix(text[skipSpace(text, i+1):], "}", "]") {
		return i
	}
	return -1
}

// commonSlip names what people and other languages write that JSON does not allow.
func commonSlip(rest []byte) (cause, remedy string) {
	if hasPrefix(rest, ",") {
		rest = rest[skipSpace(rest, 1):]
	}
	switch {
	case hasPrefix(rest, "//", "/*", "#"):
		return "JSON allows no comments", "delete the comment"
	case hasPrefix(rest, "'", "“", "”"):
		return "JSON needs straight double quotes", `use ", or write the file with a JSON library (json.dumps in Python)`
	case hasPrefix(rest, "NaN", "Infinity", "-Infinity"):
		return "NaN and Infinity are not JSON numbers", "write a finite number, or null where there is no value"
	case hasPrefix(rest, "True", "False", "None"):
		return "True, False and None are Python, not JSON", "write true, false or null"
	case hasPrefix(rest, "\n", "\r"):
		return "the line ends inside a string, so it may be cut short", `close the string, and write a line break in it as \n`
	case hasPrefix(rest, "```"):
		return "a Markdown code fence is not JSON", "delete the lines of backticks"
	}
	return "", ""
}

func notObject(text []byte, line int) error {
	if cause, remedy := commonSlip(text); cause != "" {
		return invalid.At(line, cause, remedy)
	}
	return invalid.At(line, "a record must be a JSON object, but here is "+excerpt(text), "write one {…} for each record; CSV is not read here")
}

func hasPrefix(text []byte, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if bytes.HasPrefix(text, []byte(prefix)) {
			return true
		}
	}
	return false
}

func excerpt(text []byte) string {
	line, _, _ := bytes.Cut(text[:min(len(text), 120)], []byte("\n"))
	return fmt.Sprintf("%.30q", line)
}
