package pwm

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/internal/wording"
)

const (
	metricsVersion  = 1
	protocolVersion = "PWM-0.1"
)

// Evaluate scores every system in forecasts against the outcomes, and puts it
// through the gates. A resolved outcome without a forecast is history for the
// baselines. The result is retrospective, so it holds verdicts but no claim,
// and is the same for any order of the records and any number of workers.
func Evaluate(ctx context.Context, forecasts []forecast.Forecast, outcomes []forecast.Outcome, opts Options) (*Result, error) {
	var j Join
	for i, f := range forecasts {
		if err := j.AddForecast(f); err != nil {
			return nil, withIndex("forecasts", i, f.Position, err)
		}
	}
	for i, o := range outcomes {
		if err := j.AddOutcome(o); err != nil {
			return nil, withIndex("outcomes", i, o.Position, err)
		}
	}
	return j.Evaluate(ctx, opts)
}

// withIndex names the index of a record that came from no file.
func withIndex(slice string, i int, position forecast.Position, err error) error {
	if position != (forecast.Position{}) {
		return err
	}
	return invalid.Errorf("%s[%d]: %w", slice, i, err)
}

// Evaluate is the package's [Evaluate] on the records added so far. More can
// be added afterwards.
func (j *Join) Evaluate(ctx context.Context, opts Options) (*Result, error) {
	return j.evaluate(ctx, opts, nil)
}

// evaluate makes a sealed result when it is given a study.
func (j *Join) evaluate(ctx context.Context, opts Options, study *StudySummary) (*Result, error) {
	opts, err := opts.checked()
	if err != nil {
		return nil, err
	}
	if len(j.entries) == 0 {
		return nil, invalid.Errorf("there are no forecasts to score: add at least one")
	}
	// A ledger cannot be mended, so whatever it holds is scored.
	if study == nil {
		if err := j.check(opts); err != nil {
			return nil, err
		}
	}
	p, err := newPanel(ctx, j, opts)
	if err != nil {
		return nil, err
	}
	cards, baselines, err := p.splitBaselines(ctx, p.scorecards())
	if err != nil {
		return nil, err
	}
	result := &Result{
		FormatVersion: metricsVersion, Protocol: protocolVersion, Sealed: study != nil, Study: study,
		Systems: make([]System, len(cards)), Counts: p.counts, Settings: opts.Settings, PrimaryTasks: opts.PrimaryTasks, Warnings: p.warnings(),
	}
	for i, card := range cards {
		if study != nil {
			p.fillGaps(card)
		}
		if result.Systems[i], err = p.evaluateSystem(ctx, card, baselines, study.alphaFor(card.id, opts.Alpha)); err != nil {
			return nil, err
		}
		if result.Systems[i].Scores, err = p.addedScores(ctx, card); err != nil {
			return nil, err
		}
		if result.Systems[i].OtherTasks, err = p.otherTasks(ctx, card); err != nil {
			return nil, err
		}
		result.Systems[i].Obstacles = p.primaryObstacles(card)
		result.Systems[i].claim(opts.Settings, study)
		if study != nil && !study.Interim {
			result.Systems[i].closeGates()
		}
	}
	study.countAnchoring(p, cards)
	if result.Leaderboard, err = p.leaderboard(ctx, cards, result.Systems); err != nil {
		return nil, err
	}
	return result, nil
}

// check refuses too many systems, two spellings of a name, and a primary task that no record has.
func (j *Join) check(opts Options) error {
	if len(j.systems.List) > opts.MaxSystems {
		return tooManySystems(opts.MaxSystems)
	}
	if err := j.checkSpellings(); err != nil {
		return err
	}
	known := nameSet(j.tasks.List)
	for _, task := range opts.PrimaryTasks {
		if !slices.Contains(known, task) {
			return invalid.Errorf("no record has the primary task %q: check its spelling, since the tasks are %s", task, wording.Join(known, 10))
		}
	}
	return nil
}

func tooManySystems(limit int) error {
	return invalid.Errorf("there are over %d systems, and every pair is compared: score fewer at once, or raise Options.MaxSystems", limit)
}

// evaluateSystem measures one system and decides its verdict.
func (p *panel) evaluateSystem(ctx context.Context, card *scorecard, baselines []*scorecard, alpha float64) (System, error) {
	coverable := p.coverable(card)
	s := System{
		SystemID: card.id, Alpha: alpha, Forecasts: card.forecasts, Resolved: card.resolved, ZeroProbability: card.zeros,
		LogScoreBits: card.logScores / float64(card.resolved), Brier: card.briers / float64(card.resolved),
		Coverage: float64(len(card.scored)) / float64(coverable), CoverageGate: p.opts.coverageGate(len(card.scored), coverable),
	}
	// Each measure fills fields of its own, so they can be taken side by side.
	var arrangements float64
	measures := []func() error{
		func() (err error) {
			arrangements, err = p.permutation(ctx, &s, card)
			return err
		},
		func() error { return p.skill(ctx, &s, card, baselines) },
		func() error { return p.calibration(&s, card) },
		func() error {
			s.Breakdowns, s.Cumulative = p.breakdowns(card)
			return nil
		},
	}
	if err := parallel.For(ctx, len(measures), p.opts.Workers, func(_, i int) error { return measures[i]() }); err != nil {
		return System{}, err
	}
	s.Skill.Gate = p.opts.skillGate(&s, card.horizon)
	s.Calibration.Gate = p.opts.calibrationGate(&s, card.horizon)
	s.Permutation.Gate = p.opts.permutationGate(&s, arrangements)
	p.judgeGaps(&s, card, baselines)
	s.decide()
	s.Warnings = p.systemWarnings(&s, card)
	return s, nil
}

// Files name the records to score. Each path is a file or a folder, in any form
// that [casefmt.ReadForecasts] reads.
type Files struct {
	Forecasts []string
	Outcomes  []string
	// History holds outcomes from before the study, as for [Join.AddHistory].
	History []string
	// Format says how to read them. Its zone defaults to that of the settings,
	// and its Limits.MemoryBytes bounds the scoring too.
	Format casefmt.Options
}

// EvaluateFiles is [Evaluate] on records that it streams from files. An error
// lists the problems of all the files, each with its line. The readers'
// warnings join the result's, with "input_" before their codes.
func EvaluateFiles(ctx context.Context, files Files, opts Options) (*Result, error) {
	opts, err := opts.checked()
	if err != nil {
		return nil, err
	}
	zone, _ := opts.location() // validated above
	format := files.Format
	format.Zone = cmp.Or(format.Zone, zone)
	format.Workers = cmp.Or(format.Workers, opts.Workers)
	opts.memoryBytes = memoryLimit(format)

	var j Join
	reading, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	stopPastLimits := func() {
		if len(j.systems.List) > opts.MaxSystems {
			stop(tooManySystems(opts.MaxSystems))
		} else if err := j.checkMemory(opts.memoryBytes, 0); err != nil {
			stop(err)
		}
	}
	reader := fileReader{format: format, progress: opts.Progress}
	readInto(reading, &reader, files.Forecasts, casefmt.ReadForecasts, followedBy(j.AddForecast, stopPastLimits))
	readInto(reading, &reader, files.Outcomes, casefmt.ReadOutcomes, followedBy(j.AddOutcome, stopPastLimits))
	readInto(reading, &reader, files.History, casefmt.ReadOutcomes, followedBy(j.AddHistory, stopPastLimits))
	if err := reader.failure(ctx, reading); err != nil {
		return nil, err
	}
	j.index = instanceIndex{} // nothing more is added, and scoring can use the memory
	result, err := j.Evaluate(ctx, opts)
	if err != nil {
		return nil, err
	}
	result.Warnings = append(result.Warnings, reader.warnings...)
	return result, nil
}

func followedBy[T any](add func(T) error, after func()) func(T) error {
	return func(record T) error {
		defer after()
		return add(record)
	}
}

type fileReader struct {
	format   casefmt.Options
	progress forecast.Progress
	records  int
	warnings []forecast.Warning
	failures []error
}

// failure returns why the reading was stopped, or else the problems of all the files.
func (r *fileReader) failure(ctx, reading context.Context) error {
	if err := cmp.Or(ctx.Err(), context.Cause(reading)); err != nil {
		return err
	}
	return errors.Join(r.failures...)
}

type recordSource[T any] func(context.Context, string, casefmt.Options, func(T) error) ([]forecast.Warning, error)

func readInto[T any](ctx context.Context, r *fileReader, paths []string, read recordSource[T], add func(T) error) {
	for _, path := range paths {
		warnings, err := read(ctx, path, r.format, func(record T) error {
			r.records++
			if r.progress != nil && r.records%4096 == 0 {
				r.progress("reading records", r.records, 0)
			}
			return add(record)
		})
		r.failures = append(r.failures, err)
		for _, warning := range warnings {
			r.warnings = append(r.warnings, forecast.Warning{Code: "input_" + warning.Code, Message: warning.Message})
		}
	}
}
