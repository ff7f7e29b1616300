package pvu

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// someIDs quotes the first few ids and counts the rest.
func someIDs(ids []string) string {
	const shown = 5
	quoted := make([]string, min(len(ids), shown))
	for i := range quoted {
		quoted[i] = strconv.Quote(ids[i])
	}
	if len(ids) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(quoted, ", "), len(ids)-shown)
	}
	return strings.Join(quoted, ", ")
}

// formatDefined formats x, unless it is NaN.
func formatDefined(format string, x float64) string {
	if math.IsNaN(x) {
		return "undefined"
	}
	return fmt.Sprintf(format, x)
}

// appendDate writes a date as ISO 8601, with its time only if it has one.
func appendDate(data []byte, date time.Time) []byte {
	data = date.UTC().AppendFormat(data, time.RFC3339Nano)
	return bytes.TrimSuffix(data, []byte("T00:00:00Z"))
}

func formatDate(date time.Time) string { return string(appendDate(nil, date)) }
