package pvu

import (
	"errors"
	"os"
	"path/filepath"
	"sync"

	"github.com/holdout/holdout/internal/report"
	"github.com/holdout/holdout/internal/safefile"
	"github.com/holdout/holdout/internal/strictjson"
)

// WriteDir writes metrics.json, summary.json and the reports into dir, each
// whole or not at all. It is for looking at a result: the archive that others
// can verify is written by [Run]. Only an earlier PVU report is replaced: other
// files in dir are left alone, and if one is in the way, or dir is an archive or
// a ledger, nothing is written.
func (r *Result) WriteDir(dir string) error {
	files, err := r.files()
	if err != nil {
		return err
	}
	return safefile.PVUReport.Write(dir, files, earlierCaseCharts(dir)...)
}

// files encodes side by side, since with many cases that takes as long as scoring them.
func (r *Result) files() ([]safefile.File, error) {
	var metrics, summary []byte
	var metricsErr, summaryErr error
	var encoders sync.WaitGroup
	encoders.Go(func() { metrics, metricsErr = strictjson.Marshal(r.caseRecords()) })
	encoders.Go(func() { summary, summaryErr = strictjson.Marshal((*summaryJSON)(r)) })
	reports, err := report.Files(r.document(), r.Tables())
	encoders.Wait()
	files := append([]safefile.File{{Name: metricsName, Data: metrics}, {Name: summaryName, Data: summary}}, reports...)
	return files, errors.Join(metricsErr, summaryErr, err)
}

// A caseRecord writes null for an absent cluster or reason, as the protocol's
// own runner does. Its fields hide those of the case.
type caseRecord struct {
	ID        string  `json:"case"`
	ClusterID *string `json:"cluster_id"`
	caseFields
	Reason *string `json:"reason"`
}

// caseFields is a CaseResult without its JSON methods.
type caseFields CaseResult

func (r *Result) caseRecords() []caseRecord {
	nullIfEmpty := func(s *string) *string {
		if *s == "" {
			return nil
		}
		return s
	}
	rows := make([]caseRecord, len(r.Cases))
	for i := range r.Cases {
		c := &r.Cases[i]
		rows[i] = caseRecord{c.ID, nullIfEmpty(&c.ClusterID), caseFields(*c), nullIfEmpty(&c.Reason)}
	}
	return rows
}

// earlierCaseCharts names the charts of the cases in dir's metrics.json.
func earlierCaseCharts(dir string) (names []string) {
	var earlier []struct {
		ID string `json:"case"`
	}
	path := filepath.Join(dir, metricsName)
	if safefile.IsStream(path) {
		return nil
	}
	if data, err := os.ReadFile(path); err != nil || strictjson.Unmarshal(data, &earlier) != nil {
		return nil
	}
	for _, c := range earlier {
		names = append(names, report.ChartPath(caseChartName(c.ID)))
	}
	return names
}
