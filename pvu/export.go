package pvu

import (
	"context"
	"os"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
)

// ExportTraining writes the training parts as case folders in opts.Out, which
// must be new or empty, so that a model can be fitted with no test value in
// reach. With cfg.Rehearsal the validation share is left out too. So are notes,
// shocks and extra metadata, which may tell how things ended.
//
// The export is logged as a rehearsal is, by opts.Dir and opts.Log, so that no
// later split tests on what was fitted.
func ExportTraining(ctx context.Context, cases []forecast.Case, cfg Config, opts RunOptions) error {
	if entries, _ := os.ReadDir(opts.Out); opts.Out == "" || len(entries) > 0 {
		return invalid.Errorf("the training parts need a folder of their own, and %q is not a new or empty one: name another", opts.Out)
	}
	if limit := DefaultConfig().TrainRatio; cfg.TrainRatio > limit {
		return invalid.Errorf("with train_ratio above %v the export would hold points that every level needs as test points: lower it", limit)
	}
	withValidation := !cfg.Rehearsal
	cfg.Rehearsal = true // the plan then holds no test value
	p, err := newPlan(cases, cfg)
	if err != nil {
		return err
	}
	var parts []forecast.Case
	for _, c := range p.cases {
		if !withValidation {
			c.Series = head(c.Series, c.nTrain)
		}
		c.Note, c.Shocks, c.Extra = "", nil, nil
		if len(c.Values) > 0 {
			parts = append(parts, c.Case)
		}
	}
	r := &runner{opts: opts, kind: RunRehearsal, plan: p}
	if err := r.findLog(ctx); err != nil {
		return err
	}
	r.prepareEntry()
	if err := r.logUnregistered(ctx, &r.entry); err != nil {
		return err
	}
	return casefmt.WriteCases(opts.Out, parts)
}
