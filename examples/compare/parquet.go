package main

import (
	"encoding/csv"
	"fmt"
	"io"
	"math/big"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"
)

// parquetFiles lets casefmt read Parquet, whose library only this program links.
type parquetFiles struct{}

func (parquetFiles) Extension() string { return ".parquet" }

func (parquetFiles) WriteCSV(w io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	table, err := parquet.OpenFile(file, info.Size())
	if err != nil {
		return fmt.Errorf("not a Parquet file (%w): export it again", err)
	}
	var cells []string
	var formats []func(parquet.Value) string
	for _, field := range table.Schema().Fields() {
		if !field.Leaf() || field.Repeated() {
			return fmt.Errorf("the column %q holds lists or records: give each number a row or a column", field.Name())
		}
		cells, formats = append(cells, field.Name()), append(formats, formatOf(field.Type()))
	}
	out, reader, rows := csv.NewWriter(w), parquet.NewReader(table), make([]parquet.Row, 1024)
	defer reader.Close()
	out.Write(cells)
	for err == nil && out.Error() == nil {
		var n int
		n, err = reader.ReadRows(rows)
		for _, row := range rows[:n] {
			for _, value := range row {
				cells[value.Column()] = ""
				if !value.IsNull() {
					cells[value.Column()] = formats[value.Column()](value)
				}
			}
			out.Write(cells)
		}
	}
	if out.Flush(); err != nil && err != io.EOF {
		return err
	}
	return out.Error()
}

func formatOf(t parquet.Type) func(parquet.Value) string {
	switch name := t.String(); {
	case name == "DATE":
		return func(v parquet.Value) string {
			return time.Unix(24*3600*int64(v.Int32()), 0).UTC().Format(time.DateOnly)
		}
	case strings.HasPrefix(name, "TIMESTAMP"):
		unit := map[bool]int64{true: 1e6, false: 1}[strings.Contains(name, "MILLIS")]
		if strings.Contains(name, "MICROS") {
			unit = 1e3
		}
		layout := time.RFC3339Nano
		if strings.Contains(name, "isAdjustedToUTC=false") {
			layout = strings.TrimSuffix(layout, "Z07:00")
		}
		return func(v parquet.Value) string { return time.Unix(0, unit*v.Int64()).UTC().Format(layout) }
	case strings.HasPrefix(name, "DECIMAL"):
		var digits, scale int
		fmt.Sscanf(name, "DECIMAL(%d,%d)", &digits, &scale)
		return func(v parquet.Value) string { return fmt.Sprintf("%ve%d", unscaled(v), -scale) }
	case t.Kind() == parquet.Double:
		return func(v parquet.Value) string { return strconv.FormatFloat(v.Double(), 'g', -1, 64) }
	case t.Kind() == parquet.Float:
		return func(v parquet.Value) string { return strconv.FormatFloat(float64(v.Float()), 'g', -1, 64) }
	case t.Kind() == parquet.Boolean:
		return func(v parquet.Value) string { return strconv.Itoa(int(v.Int32())) }
	}
	return parquet.Value.String
}

// unscaled returns a decimal's digits. In bytes they are big-endian two's complement.
func unscaled(v parquet.Value) *big.Int {
	switch v.Kind() {
	case parquet.Int32:
		return big.NewInt(int64(v.Int32()))
	case parquet.Int64:
		return big.NewInt(v.Int64())
	}
	b := v.ByteArray()
	n := new(big.Int).SetBytes(b)
	if len(b) > 0 && b[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), 8*uint(len(b))))
	}
	return n
}
