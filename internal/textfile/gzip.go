package textfile

import (
	"compress/flate"
	"compress/gzip"
	"errors"
	"io"
	"os"

	"github.com/holdout/holdout/internal/invalid"
)

const gzipMagic = "\x1f\x8b"

func gunzip(r io.Reader, size invalid.Limit) (*limited, error) {
	archive, err := gzip.NewReader(r)
	if err != nil {
		return nil, gzipFlaw(err)
	}
	return &limited{gunzipped{archive}, size.Max, size.Exceeded(0, "the file holds more than %d bytes after decompression")}, nil
}

// CheckUnzipped refuses a gzip file that is past the limit before any of it is
// used, which is far cheaper than finding out after it has been. It unzips only
// as long as the ratio so far points past the limit, and leaves every other
// fault, and the file's position, to the reader.
func CheckUnzipped(file *os.File, size invalid.Limit) error {
	const bestRatio, fairSample = 1032, 64 << 10 // deflate packs no tighter
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() < size.Max/bestRatio {
		return nil
	}
	zipped := io.NewSectionReader(file, 0, info.Size())
	text, err := gunzip(zipped, size)
	for unzipped := int64(0); err == nil; {
		var n int64
		n, err = io.CopyN(io.Discard, text, 1<<20)
		unzipped += n
		used, _ := zipped.Seek(0, io.SeekCurrent)
		if text.left < 0 {
			return text.tooLarge
		}
		if used > fairSample && float64(unzipped)/float64(used)*float64(info.Size()) < float64(size.Max)*0.75 {
			break
		}
	}
	return nil
}

type gunzipped struct{ *gzip.Reader }

func (g gunzipped) Read(p []byte) (int, error) {
	n, err := g.Reader.Read(p)
	return n, gzipFlaw(err)
}

func gzipFlaw(err error) error {
	_, corrupt := errors.AsType[flate.CorruptInputError](err)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return invalid.New("the gzip data stops early, so the file looks cut short", "copy or download it again")
	case corrupt, errors.Is(err, gzip.ErrChecksum), errors.Is(err, gzip.ErrHeader):
		return invalid.New("the gzip data is damaged", "copy or download the file again")
	}
	return err
}
