// Package texthash hashes files so that a checkout with CRLF line ends gives
// the hash of one with LF. Like git, it takes a file with a zero byte in its
// first 8,000 to be binary, and hashes that as it is.
package texthash

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"io"
	"os"
)

const sniffLength = 8000

// Sum returns the SHA-256 of data in hexadecimal.
func Sum(data []byte) string {
	digest := sha256.New()
	write(digest, data, isText(data))
	return hex.EncodeToString(digest.Sum(nil))
}

// File is [Sum] of a file of any size.
func File(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	digest, reader := sha256.New(), bufio.NewReaderSize(file, 32<<10)
	chunk, err := reader.Peek(reader.Size())
	for text := isText(chunk); err == nil || err == io.EOF; chunk, err = reader.Peek(reader.Size()) {
		if err == io.EOF {
			write(digest, chunk, text)
			return hex.EncodeToString(digest.Sum(nil)), nil
		}
		chunk = bytes.TrimSuffix(chunk, []byte("\r")) // it may begin a line end, so it waits for the next chunk
		write(digest, chunk, text)
		reader.Discard(len(chunk))
	}
	return "", err
}

func isText(start []byte) bool {
	return bytes.IndexByte(start[:min(len(start), sniffLength)], 0) < 0
}

func write(digest hash.Hash, data []byte, text bool) {
	if text && bytes.IndexByte(data, '\r') >= 0 {
		data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	}
	digest.Write(data)
}
