package casefmt

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/holdout/holdout/forecast"
)

var equalData = cmp.Options{cmpopts.EquateNaNs(), cmpopts.EquateEmpty(), cmpopts.IgnoreTypes(forecast.Position{})}

// parseText runs a parser of a whole file, and reports whether it accepted the text.
func parseText[T any](t *testing.T, text []byte, opts Options, parse func(*inputFile, []byte) T) (T, bool) {
	t.Helper()
	settings, err := opts.settings()
	if err != nil {
		t.Fatal(err)
	}
	s := settings.inputFile("fuzz")
	value := parse(s, bytes.ToValidUTF8(text, []byte("é")))
	for _, p := range s.problems.list {
		if p.Cause == "" || p.Remedy == "" || p.Line > len(text)+1 {
			t.Fatalf("%+v does not give a place, a cause and a remedy", p)
		}
	}
	return value, !s.failed()
}

// readsBack checks that value, written as text, parses to itself.
func readsBack[T any](t *testing.T, value T, text []byte, parse func(*inputFile, []byte) T) {
	t.Helper()
	again, ok := parseText(t, text, Options{}, parse)
	if diff := cmp.Diff(value, again, equalData); !ok || diff != "" {
		t.Fatalf("%q is accepted: %v, and differs:\n%s", text, ok, diff)
	}
}

// FuzzTables checks that what a table reader accepts is valid, and survives being written.
func FuzzTables(f *testing.F) {
	for _, seed := range []string{
		"date,P,volume\n2023-01-31,0.35,12\n2023-01-30,40%,\n",
		"sep=;\r\nTitle \"x\r\n\r\n;Date;p;\r\n0;31.01.2023;0,35;\r\n1;01.02.2023;\"0,4\";\r\n",
		"\"date\"\t\"P\"\r\"1\"\t\"2019-W40\"\tNA\r\"2\"\t\"2019-W41\"\t1e-3",
		"case_id,date,forecast\n'=a,2023-01-31T08:00+01:00,1.234\n\"b\nc\",1987,0.5\n",
		"# date,opinion,weight\n2023-Q1,-1,\"1,234.5\"\n",
		"unique_id,ds,cutoff,y,m,m-lo-90\na,3,2,1.5,,1\na,4,3,2,2,1\n",
		"source,target\na,b\n1.0,\n", "follows whom\n1\n2\n",
		"forecast_ref,outcome\na,b\nc,\n",
	} {
		f.Add([]byte(seed), false)
	}
	f.Fuzz(func(t *testing.T, text []byte, drop bool) {
		opts := Options{DropMissing: drop}
		if series, ok := parseText(t, text, opts, parseTimeseries); ok {
			c := forecast.Case{ID: "a", Series: series}
			if err := c.Validate(); err != nil || len(c.Values) == 0 {
				t.Fatalf("accepted %+v: %v", series, err)
			}
			if checkWritable(c) == nil {
				series.Columns = nil
				readsBack(t, series, formatTimeseries(series), parseTimeseries)
			}
		}
		if rows, ok := parseText(t, text, opts, parseForecastTable); ok && len(rows) == 0 {
			t.Fatal("accepted a forecast table with no rows")
		}
		if rows, ok := parseText(t, text, opts, parseOpinions); ok {
			for _, row := range rows {
				if !(math.Abs(row.Opinion) <= 1 && row.Weight >= 0) {
					t.Fatalf("accepted %+v", row)
				}
			}
		}
		if rows, ok := parseText(t, text, opts, parseAnswers); ok {
			for _, row := range rows {
				if row.Ref == "" {
					t.Fatalf("accepted %+v", row)
				}
			}
		}
		if n, ok := parseText(t, text, opts, parseNetwork); ok && len(n.Nodes) > 0 {
			readsBack(t, n, formatNetwork(n.Nodes, n.Edges), parseNetwork)
		}
	})
}

// FuzzMetadata checks that meta.json and interventions.json survive being written.
func FuzzMetadata(f *testing.F) {
	for _, seed := range []string{
		`{"case_id": 7.0, "Cluster ID": [3], "note": "a\n\u00e9", "shocks": ["x", 2], "is_synthetic": "True", "more": {"a": [1, null]}}`,
		`[{"date": "31/01/2023", "label": "x"}, {"date": 1987, "source": null}]`,
		`{"interventions": [{"date": "2023-01-31T08:00:00Z"}]}`, `{"a": 1,}`, `{"a": NaN}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if c, ok := parseText(t, text, Options{}, parseMeta); ok {
			written, err := formatMeta(c, "")
			if err != nil {
				t.Fatal(err)
			}
			readsBack(t, c, written, parseMeta)
		}
		list, ok := parseText(t, text, Options{}, parseInterventions)
		if ok && len(list) > 0 && writable(list[0].Date) && writable(list[len(list)-1].Date) {
			written, err := formatInterventions(list)
			if err != nil {
				t.Fatal(err)
			}
			readsBack(t, list, written, parseInterventions)
		}
	})
}

// inChunks reads text as a stream that is cut into chunks of about size bytes.
func inChunks[T any](kind *recordKind[T], text []byte, size int) (records []T, err error) {
	keep := func(record T) error { records = append(records, record); return nil }
	s, _ := newStream(context.Background(), kind, Options{Workers: 2}, keep)
	s.chunkSize = size
	s.read("fuzz", bytes.NewReader(text))
	_, err = s.finish("fuzz")
	return records, err
}

func checkRecords[T any](t *testing.T, kind *recordKind[T], text []byte, size int, write func(io.Writer, []T) error) {
	whole, err := inChunks(kind, text, len(text)+1)
	cut, cutErr := inChunks(kind, text, size)
	if (err == nil) != (cutErr == nil) || err != nil && !errors.Is(err, forecast.ErrInvalid) {
		t.Fatalf("whole: %v; in chunks: %v", err, cutErr)
	}
	if err != nil {
		return
	}
	if diff := cmp.Diff(whole, cut); diff != "" {
		t.Fatalf("the chunks matter:\n%s", diff)
	}
	for _, record := range whole {
		var line bytes.Buffer
		if err := write(&line, []T{record}); err != nil {
			continue // such as a year past 9999
		}
		again, err := kind.unmarshal(line.Bytes())
		if diff := cmp.Diff(record, again, equalData); err != nil || diff != "" {
			t.Fatalf("%s: %v\n%s", &line, err, diff)
		}
	}
}

// FuzzRecords checks that records do not depend on where a stream is cut, and survive being written.
func FuzzRecords(f *testing.F) {
	const (
		forecastLine = `{"participant_id":"p","forecast_time":"2026-07-01T08:00:00-07:00","horizon":"1d","task":"t","answer_space":["a",2],"probabilities":{"2":0.25,"a":"0.75"},"model":"m"}`
		outcomeLine  = `{"participant_id":7.0,"forecast_ref":"7-2026-07-01 08:00Z-t-1","task":"t-1","resolution_time":"2026-07-02T08:00:00.5Z","resolved":true,"outcome":"\u00e9","answer_space":["e\u0301","}{"]}`
		evidenceLine = `{"participant_id":null,"evidence_time":"2026-07-01T08:00:00+0530","evidence_tier":"L1","content":{"a":[{},{}]}}`
	)
	for _, line := range []string{forecastLine, outcomeLine, evidenceLine} {
		f.Add([]byte(line+"\r\n"+line+"\n"), uint8(40))
		f.Add([]byte("["+line+","+strings.ReplaceAll(line, `,"`, ",\n\"")+"]"), uint8(7))
	}
	f.Fuzz(func(t *testing.T, text []byte, size uint8) {
		checkRecords(t, forecastRecords, text, int(size)+1, WriteForecasts)
		checkRecords(t, outcomeRecords, text, int(size)+1, WriteOutcomes)
		checkRecords(t, questionRecords, text, int(size)+1, WriteQuestions)
		checkRecords(t, evidenceRecords, text, int(size)+1, WriteEvidence)
	})
}
