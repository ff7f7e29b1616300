package pvu

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/report"
	"github.com/holdout/holdout/internal/safefile"
	"github.com/holdout/holdout/internal/strictjson"
)

// WriteMetrics writes metrics.json: an array with the figures of each case.
func (r *Result) WriteMetrics(w io.Writer) error { return strictjson.Write(w, r.caseRecords()) }

// WriteSummary writes summary.json: the verdict, and the figures of the units and of the run.
func (r *Result) WriteSummary(w io.Writer) error { return strictjson.Write(w, (*summaryJSON)(r)) }

// WriteDir writes metrics.json, summary.json and the reports into dir, each
// whole or not at all. It is for looking at a result: the archive that others
// can verify is written by [Run], and a dir that holds one is refused. The
// charts and scores of an earlier report there are removed, and other files are left alone.
func (r *Result) WriteDir(dir string) error {
	if holdsArchive(dir) {
		return invalid.Errorf("%s holds the archive of a run, which would no longer verify: choose another folder", dir)
	}
	files, err := r.files()
	if err != nil {
		return err
	}
	stale := staleFiles(dir, files)
	if err := safefile.WriteDir(dir, files); err != nil {
		return err
	}
	for _, path := range stale {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// holdsArchive also recognises an archive that is damaged or of a newer version.
func holdsArchive(dir string) bool {
	data, _ := os.ReadFile(filepath.Join(dir, manifestName))
	return bytes.Contains(data, []byte(manifestFormat))
}

// files encodes side by side, since with many cases that takes as long as scoring them.
func (r *Result) files() ([]safefile.File, error) {
	var metrics, summary []byte
	var reports []safefile.File
	var group errgroup.Group
	group.Go(func() (err error) { metrics, err = strictjson.Marshal(r.caseRecords()); return err })
	group.Go(func() (err error) { summary, err = strictjson.Marshal((*summaryJSON)(r)); return err })
	group.Go(func() (err error) { reports, err = r.reportFiles(); return err })
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return append([]safefile.File{{Name: metricsName, Data: metrics}, {Name: summaryName, Data: summary}}, reports...), nil
}

// A caseRecord writes null for an absent cluster or reason, as the protocol's
// own runner does. Its fields hide those of the case.
type caseRecord struct {
	ID        string  `json:"case"`
	ClusterID *string `json:"cluster_id"`
	*caseFields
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
		rows[i] = caseRecord{c.ID, nullIfEmpty(&c.ClusterID), (*caseFields)(c), nullIfEmpty(&c.Reason)}
	}
	return rows
}

// staleFiles returns the charts and scores of the cases in dir's metrics.json that files will not replace.
func staleFiles(dir string, files []safefile.File) (paths []string) {
	var earlier []struct {
		ID     string  `json:"case"`
		Scores []Score `json:"scores"`
	}
	if data, err := os.ReadFile(filepath.Join(dir, metricsName)); err != nil || strictjson.Unmarshal(data, &earlier) != nil {
		return nil
	}
	fresh := map[string]bool{}
	for _, file := range files {
		fresh[strings.ToLower(file.Name)] = true // some file systems ignore case
	}
	for _, c := range earlier {
		if name := report.ChartPath(caseChartName(c.ID)); !fresh[strings.ToLower(name)] {
			paths = append(paths, filepath.Join(dir, filepath.FromSlash(name)))
		}
		if len(c.Scores) > 0 && !fresh["tables/scores.csv"] {
			paths = append(paths, filepath.Join(dir, "tables", "scores.csv"))
		}
	}
	return paths
}
