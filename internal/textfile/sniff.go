package textfile

import (
	"bytes"

	"github.com/holdout/holdout/internal/invalid"
)

const (
	saveAsText = "export the data as plain text (CSV for a table, JSON for records)"
	unpack     = "unpack it first; gzip is the only compression that is read"
	download   = "download the file itself, not the page about it"
)

// signatures are how files that get mistaken for data begin, in lower case.
var signatures = []struct{ prefix, looksLike, remedy string }{
	{"pk\x03\x04", "an Excel workbook or another zip archive", "save the sheet as CSV, or unpack the archive"},
	{"\xd0\xcf\x11\xe0", "an Excel 97-2003 workbook", "save the sheet as CSV"},
	{"%pdf-", "a PDF", saveAsText},
	{"{\\rtf", "rich text (RTF)", saveAsText},
	{"par1\x15", "a Parquet file", saveAsText},
	{"arrow1\x00", "an Arrow or Feather file", saveAsText},
	{"sqlite format 3", "an SQLite database", saveAsText},
	{"bzh91ay", "a bzip2 archive", unpack},
	{"\xfd7zxz", "an xz archive", unpack},
	{"\x28\xb5\x2f\xfd", "a zstd archive", unpack},
	{"\x1f\x8b", "gzip inside gzip", "unpack it once"},
	{"<!doctype html", "an HTML page", download},
	{"<html", "an HTML page", download},
	{"<head", "an HTML page", download},
	{"<body", "an HTML page", download},
	{"<!--", "an HTML page", download},
	{"<table", "an HTML table", saveAsText},
	{"<?xml", "XML, such as a server's error page or a workbook", saveAsText},
	{"version https://git-lfs", "a Git LFS pointer", "run git lfs pull to fetch the data"},
	{"```", "text copied with its Markdown code fence", "delete the lines of backticks"},
}

func checkIsText(head []byte) error {
	start := bytes.Clone(bytes.TrimLeft(head, " \t\r\n"))
	for i, b := range start {
		if 'A' <= b && b <= 'Z' {
			start[i] += 'a' - 'A'
		}
	}
	for _, s := range signatures {
		if bytes.HasPrefix(start, []byte(s.prefix)) {
			return invalid.New("the file looks like "+s.looksLike, s.remedy)
		}
	}
	// A stray NUL in a cell is no reason to call the whole file binary.
	if bytes.Count(head, []byte{0}) > len(head)/16 {
		return invalid.New("the file looks like binary data or UTF-32", saveAsText+" in UTF-8")
	}
	return nil
}
