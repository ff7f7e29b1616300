package pvu_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/holdout/holdout/pvu"
)

func (s *study) evaluate() *pvu.Result {
	s.t.Helper()
	result, err := pvu.Evaluate(s.t.Context(), s.cases, s.model, s.cfg)
	if err != nil {
		s.t.Fatal(err)
	}
	return result
}

func TestEncodingJSONKeepsAnUndefinedFigureUndefined(t *testing.T) {
	t.Parallel()
	s := newStudy(t, 1)
	result := s.evaluate()
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := errors.Join(encoder.Encode(*result), result.WriteDir(s.Path("out"))); err != nil || encoded.String() != s.Read("out/summary.json") {
		t.Fatalf("it is not summary.json: %v\n%.500s", err, &encoded)
	}
	var read pvu.Result
	if err := json.Unmarshal(encoded.Bytes(), &read); err != nil || !math.IsNaN(read.Overall[pvu.Naive].P) || read.Metrics != result.Metrics {
		t.Errorf("one unit's p is read as %v, with %+v: %v", read.Overall[pvu.Naive].P, read.Metrics, err)
	}
}

func TestWriteDirRemovesOnlyItsOwnStaleCharts(t *testing.T) {
	t.Parallel()
	s := newStudy(t, 3)
	s.Write("out/charts/case-mine.svg", "<svg/>")
	for _, n := range []int{3, 1} {
		s.cases = s.cases[:n]
		if err := s.evaluate().WriteDir(s.Path("out")); err != nil {
			t.Fatal(err)
		}
	}
	if got := slices.Sorted(maps.Keys(s.folderText("out/charts"))); !slices.Equal(got, []string{"case-mine.svg", "case-ours-00.svg", "gains.svg"}) {
		t.Errorf("charts %q", got)
	}
}

func TestWriteDirRefusesAnArchive(t *testing.T) {
	t.Parallel()
	s := newStudy(t, 2)
	archive := s.final().Archive
	wantRefusal(t, s.evaluate().WriteDir(archive), "holds the archive")
	if v := s.verify(archive); !v.OK() {
		t.Error(v.Differences)
	}
}
