package textfile

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/holdout/holdout/internal/invalid"
)

// UTF8 is the encoding to give for a file whose encoding the user cannot name.
// It reads as "" does, but no error suggests another encoding.
const UTF8 = "utf-8"

// CheckEncoding returns an error unless name is empty or names an encoding.
func CheckEncoding(name string) error {
	_, err := decoder(name)
	return err
}

// decoder returns what turns the named encoding into UTF-8.
func decoder(name string) (transform.Transformer, error) {
	if name == "" {
		return transform.Nop, nil
	}
	named, err := htmlindex.Get(name)
	if err != nil {
		return nil, invalid.Errorf("the encoding %q is not known: use a name such as windows-1252, iso-8859-2 or shift_jis", name)
	}
	if named == unicode.UTF8 {
		return transform.Nop, nil // its decoder would replace the bytes that are to be refused
	}
	return transform.Chain(&utf8Refuser{encoding: name}, named.NewDecoder()), nil
}

// A validator passes on valid UTF-8, and fails at the first other byte.
type validator struct {
	transform.NopResetter
	encoding string
	// decoded is set if a decoder wrote the text, with U+FFFD for bytes that it did not know.
	decoded  bool
	lineEnds int
	afterCR  bool
}

func (v *validator) Transform(dst, src []byte, atEOF bool) (n, _ int, err error) {
	n, err = copyValid(dst, src, atEOF)
	if v.decoded {
		if i := bytes.Index(dst[:n], []byte("\ufffd")); i >= 0 {
			n, err = i, encoding.ErrInvalidUTF8
		}
	}
	v.countLines(dst[:n])
	if err == encoding.ErrInvalidUTF8 {
		err = v.refusal(src[n])
	}
	return n, n, err
}

func (v *validator) countLines(text []byte) {
	if len(text) == 0 {
		return
	}
	v.lineEnds += LineEnds(text)
	if v.afterCR && text[0] == '\n' {
		v.lineEnds--
	}
	v.afterCR = text[len(text)-1] == '\r'
}

func (v *validator) refusal(b byte) error {
	line := v.lineEnds + 1
	if v.decoded {
		return invalid.At(line, "the text is not "+v.encoding, "correct Options.Encoding, or leave it out and save all the files as UTF-8")
	}
	remedy := "save the file as UTF-8"
	if v.encoding == "" {
		remedy += ", or give its encoding, such as windows-1252, as Options.Encoding"
	}
	return invalid.At(line, fmt.Sprintf("the byte 0x%02X is not UTF-8", b), remedy)
}

// A utf8Refuser fails at the end of text that is all UTF-8 and not all ASCII.
// One encoding is named for all the files of a run, and it would garble that one.
type utf8Refuser struct {
	transform.NopResetter
	encoding            string
	sawUTF8, sawNotUTF8 bool
}

func (u *utf8Refuser) Transform(dst, src []byte, atEOF bool) (n, _ int, err error) {
	if u.sawNotUTF8 {
		return transform.Nop.Transform(dst, src, atEOF)
	}
	n, err = copyValid(dst, src, atEOF)
	if err == encoding.ErrInvalidUTF8 {
		u.sawNotUTF8 = true
		return transform.Nop.Transform(dst, src, atEOF)
	}
	u.sawUTF8 = u.sawUTF8 || utf8.RuneCount(dst[:n]) < n
	if err == nil && atEOF && u.sawUTF8 {
		err = invalid.New("the file is UTF-8, which "+u.encoding+" would garble",
			"save the other files as UTF-8 too and leave out Options.Encoding, or save this one with a byte-order mark")
	}
	return n, n, err
}

// copyValid is [encoding.UTF8Validator], which is slow on the usual text that is all valid.
func copyValid(dst, src []byte, atEOF bool) (int, error) {
	if len(src) <= len(dst) && utf8.Valid(src) {
		return copy(dst, src), nil
	}
	n, _, err := encoding.UTF8Validator.Transform(dst, src, atEOF)
	return n, err
}
