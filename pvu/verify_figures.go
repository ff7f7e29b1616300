package pvu

import (
	"bytes"
	"context"
	"math"
	"slices"
	"strings"

	"github.com/holdout/holdout/internal/wording"
	"github.com/holdout/holdout/pvu/internal/jsondiff"
)

// figureRules compare stored figures with recomputed ones. The tolerance
// covers processors that fuse multiplications and additions. Wording, and
// whatever a later release adds, are left out so that old archives still pass.
var figureRules = jsondiff.Options{
	Relative: 1e-7, Absolute: 1e-10,
	Ignore:   []string{"warnings", "message", "name", "needed", "found", "remedy", "reason", "unchecked"},
	Keys:     []string{"case", "id", "level", "code"},
	AllowNew: true,
}

// recompute scores the archived forecasts again, and compares every figure.
func (v *verifier) recompute(ctx context.Context) error {
	if ok, err := v.checkBaselines(ctx); !ok {
		return err
	}
	v.forecasts.model = v.model
	result, err := v.plan.score(ctx, v.forecasts)
	if err != nil {
		return err
	}
	result.Claim = v.Claim
	result.RunID, result.RunKind = v.manifest.RunID, v.manifest.RunKind
	if v.registration != nil {
		result.RegistrationID, result.RegisteredBy = v.registration.ID, v.registration.By
	}
	v.manifest.facts(v.plan, result).award(result)
	var metrics, summary bytes.Buffer
	if err := result.WriteMetrics(&metrics); err != nil {
		return err
	}
	if err := result.WriteSummary(&summary); err != nil {
		return err
	}
	v.compareFigures(metricsName, metrics.Bytes())
	v.compareFigures(summaryName, summary.Bytes())
	return nil
}

func (v *verifier) compareFigures(name string, recomputed []byte) {
	if bytes.Equal(v.files[name], recomputed) {
		return
	}
	changes, err := jsondiff.Compare(v.files[name], recomputed, figureRules)
	if err != nil {
		v.differ(name, "it cannot be read: %v", err)
	}
	// One edited forecast moves every adjusted p-value, so the figures nearest to the cause come first.
	for _, nearCause := range []bool{true, false} {
		for _, change := range changes {
			if (change.Path == "level" || strings.Contains(change.Path, "].model.")) == nearCause {
				v.differ(name+" "+change.Path, "archived %s, recomputed %s", change.Old, change.New)
			}
		}
	}
}

// checkBaselines forecasts B1 to B4 again, since a model also looks good beside
// a baseline that was made worse. It reports whether the archive has all four.
func (v *verifier) checkBaselines(ctx context.Context) (bool, error) {
	fresh, err := v.plan.forecastBaselines(ctx)
	if err != nil {
		return false, err
	}
	names, standard := v.forecasts.baselines, len(fresh.baselines)
	distinct := len(slices.Compact(slices.Sorted(slices.Values(names))))
	if len(names) < standard || !slices.Equal(names[:standard], fresh.baselines) || distinct < len(names) {
		v.differ(forecastsName, "its baselines are %q, which are not %q followed by others", names, fresh.baselines)
		return false, nil
	}
	if v.registration != nil && !slices.Equal(names[standard:], v.registration.file.ExtraBaselines) {
		v.differ(forecastsName, "its extra baselines are %q, and %q were registered", names[standard:], v.registration.file.ExtraBaselines)
	}
	for i, c := range v.plan.cases {
		for b, want := range fresh.cases[i].baselines {
			got := v.forecasts.cases[i].baselines[b]
			if k := firstApart(got, want); k >= 0 {
				v.differ(forecastsName, "%s of case %s on %s: archived %v, recomputed %v", names[b], c.ID, wording.Date(c.Dates[c.nTrain+k].UTC()), got[k], want[k])
			}
		}
	}
	return true, nil
}

// firstApart returns the first index at which two forecasts differ once they are clipped, or −1.
func firstApart(a, b []float64) int {
	for k := range a {
		if math.Abs(min(max(a[k], 0), 1)-min(max(b[k], 0), 1)) > figureRules.Relative {
			return k
		}
	}
	return -1
}
