package pvu

import (
	"io"

	"golang.org/x/sync/errgroup"

	"github.com/holdout/holdout/internal/safefile"
	"github.com/holdout/holdout/internal/strictjson"
)

// WriteMetrics writes metrics.json: an array with the figures of each case.
func (r *Result) WriteMetrics(w io.Writer) error { return strictjson.Write(w, r.caseRecords()) }

// WriteSummary writes summary.json: the verdict, and the figures of the units and of the run.
func (r *Result) WriteSummary(w io.Writer) error { return strictjson.Write(w, r) }

// WriteDir writes metrics.json, summary.json and the reports into dir, each
// whole or not at all. It is for looking at a result: the archive that others
// can verify is written by [Run].
func (r *Result) WriteDir(dir string) error {
	files, err := r.files()
	if err != nil {
		return err
	}
	return safefile.WriteDir(dir, files)
}

// files encodes side by side, since with many cases that takes as long as scoring them.
func (r *Result) files() ([]safefile.File, error) {
	var metrics, summary []byte
	var reports []safefile.File
	var group errgroup.Group
	group.Go(func() (err error) { metrics, err = strictjson.Marshal(r.caseRecords()); return err })
	group.Go(func() (err error) { summary, err = strictjson.Marshal(r); return err })
	group.Go(func() (err error) { reports, err = r.reportFiles(); return err })
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return append([]safefile.File{{Name: "metrics.json", Data: metrics}, {Name: "summary.json", Data: summary}}, reports...), nil
}

// A caseRecord writes null for an absent cluster or reason, as the protocol's
// own runner does. Its fields hide those of the case.
type caseRecord struct {
	ID        string  `json:"case"`
	ClusterID *string `json:"cluster_id"`
	*CaseResult
	Reason *string `json:"reason"`
}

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
		rows[i] = caseRecord{c.ID, nullIfEmpty(&c.ClusterID), c, nullIfEmpty(&c.Reason)}
	}
	return rows
}
