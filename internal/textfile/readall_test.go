package textfile

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestReadAllWhateverSizeWasLikely(t *testing.T) {
	const text = "date,P\n"
	for likely := -1; likely < 2*len(text); likely++ {
		for _, r := range []io.Reader{iotest.OneByteReader(strings.NewReader(text)), iotest.DataErrReader(strings.NewReader(text))} {
			if got, err := readAll(r, likely); string(got) != text || err != nil {
				t.Errorf("expecting %d bytes gives %q, %v", likely, got, err)
			}
		}
		cut := io.MultiReader(strings.NewReader(text), iotest.ErrReader(io.ErrUnexpectedEOF))
		if _, err := readAll(cut, likely); err != io.ErrUnexpectedEOF {
			t.Errorf("expecting %d bytes turns a failure into %v", likely, err)
		}
	}
}
