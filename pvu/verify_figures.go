package pvu

import (
	"bytes"
	"slices"
	"strings"
	"sync"

	"github.com/holdout/holdout/internal/strictjson"
	"github.com/holdout/holdout/internal/wording"
	"github.com/holdout/holdout/pvu/internal/jsondiff"
)

// figureRules compare stored figures with recomputed ones. The tolerance covers
// processors that fuse multiplications and additions. Wording is left out, and
// so are the scores of a user's scorers, which an archive does not hold,
// and chance_f1, which archives of earlier releases have in every case and which decided nothing.
var figureRules = jsondiff.Options{
	Relative: 1e-7, Absolute: 1e-10,
	Ignore: []string{"warnings", "message", "name", "needed", "found", "remedy", "reason", "unchecked", "scores", "chance_f1"},
	Keys:   []string{"case", "id", "level", "code"},
}

// requiredFields are those that a verdict rests on, and that every release has
// written. An archive may lack any other, as it may be older than that field.
var requiredFields = strings.Fields(`
	level level_by_numbers criteria claim_criteria met run_kind config baselines units cases skipped synthetic n_synthetic
	model metrics baseline_metrics mae rmse turning_points f1 independence findings violation consistency cv flagged
	overall delta_mae relative_delta_mae mean_gain gain_low gain_high p wins losses beaten
	dm_tests statistic p_raw p_adj_holm significant result gain`)

// compareFigures compares a file of the archive with its recomputed content.
func compareFigures[T any](v *verifier, name string, recomputed T) {
	changes, err := changesFrom(v.files[name], recomputed)
	if err != nil {
		v.differ(name, "it cannot be read: %v", err)
	}
	retired := sync.OnceValue(func() map[string]bool { return retiredFields[T](v.files[name]) })
	var passedOver []string
	// One edited forecast moves every adjusted p-value, so the figures nearest to the cause come first.
	for _, nearCause := range []bool{true, false} {
		for _, change := range changes {
			switch {
			case nearCause != (change.Path == "level" || strings.Contains(change.Path, "].model.")):
			case change.Old == jsondiff.Absent && !v.requires(change.Path):
			case v.older && isVerdict(change):
			case change.New == jsondiff.Absent && retired()[change.Path]:
				passedOver = append(passedOver, change.Path)
			default:
				v.differ(name+" "+change.Path, "archived %s, recomputed %s", change.Old, change.New)
			}
		}
	}
	if len(passedOver) > 0 {
		warn(&v.Warnings, "fields_unchecked", "%s has fields that this release does not compute, so they were not checked: %s", name, wording.Quoted(passedOver))
	}
}

// verdictFields are those of summary.json that a newer criterion can change.
var verdictFields = strings.Fields(`
	level level_by_numbers level_if_majority level_if_all leaks independence.findings independence.suggested_clusters`)

// isVerdict reports whether a change is one that stricter criteria make, and no figure.
func isVerdict(change jsondiff.Change) bool {
	field, _, _ := strings.Cut(change.Path, "[")
	nowMissed := strings.HasSuffix(change.Path, "].met") && change.New == "false"
	return nowMissed || slices.Contains(verdictFields, field)
}

func changesFrom[T any](archived []byte, content T) ([]jsondiff.Change, error) {
	data, err := strictjson.Marshal(content)
	if err != nil || bytes.Equal(archived, data) {
		return nil, err
	}
	return jsondiff.Compare(archived, data, figureRules)
}

// retiredFields returns the paths in an archived file that T has no field for. So an
// invented case, baseline or optional figure is none, and a file that T cannot read has none.
func retiredFields[T any](archived []byte) map[string]bool {
	var known T
	if strictjson.Unmarshal(archived, &known) != nil {
		return nil
	}
	changes, _ := changesFrom(archived, known)
	retired := map[string]bool{}
	for _, change := range changes {
		retired[change.Path] = change.New == jsondiff.Absent
	}
	return retired
}

// requires reports whether every archive must have what lies at path.
func (v *verifier) requires(path string) bool {
	if strings.HasSuffix(path, "]") { // a case or a unit, or a criterion that may be newer than the archive
		return !strings.HasPrefix(path, "criteria[") && !strings.HasPrefix(path, "claim_criteria[")
	}
	isLast := func(name string) bool { return strings.HasSuffix("."+path, "."+name) }
	return slices.ContainsFunc(requiredFields, isLast) || slices.ContainsFunc(v.forecasts.baselines, isLast)
}
