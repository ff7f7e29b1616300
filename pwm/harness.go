package pwm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/internal/rng"
)

// WalkOptions configure [WalkForward]. The zero value is the default.
type WalkOptions struct {
	// Tier is the highest evidence tier that the model may see, and the one
	// that its forecasts are stamped with. Empty means the lowest.
	Tier string
	// Seed is what the seed of each query derives from.
	Seed     uint64
	Progress forecast.Progress
}

// WalkForward asks model each question of the timeline in time order, and
// returns its forecasts, ready for [Evaluate] or to be written as records.
//
// At time t the model is given only the outcomes resolved by t, and the
// evidence dated at or before t that is within its tier, always as copies. A
// plain forecaster finds the person's own past in each query. A
// [forecast.Learner] is handed everyone's, each item once, which is cheaper
// over a long study.
func WalkForward(ctx context.Context, timeline Timeline, model forecast.ChoiceForecaster, opts WalkOptions) (forecasts []forecast.Forecast, err error) {
	if model == nil {
		return nil, invalid.Errorf("the model is nil: make one with forecast.ChoiceFunc")
	}
	plan, err := timeline.schedule(opts.Tier)
	if err != nil {
		return nil, err
	}
	name := model.Name()
	if name == "" {
		return nil, invalid.Errorf("the model has no name: its forecasts need one")
	}
	if renewer, ok := model.(forecast.Renewer[forecast.ChoiceQuery, forecast.Distribution]); ok {
		model = renewer.Fresh()
		if closer, ok := model.(io.Closer); ok {
			defer func() {
				if err = errors.Join(err, closer.Close()); err != nil {
					forecasts = nil
				}
			}()
		}
	}
	walk := newWalk(model, plan, opts.Seed)
	progress := parallel.NewCounter(opts.Progress, "forecasting", len(plan.questions))
	for _, question := range plan.questions {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		record := recordOf(question, SystemID{name, plan.tier}, nil)
		if record.Probabilities, err = walk.ask(ctx, question); err != nil {
			return nil, fmt.Errorf("model %q failed on %s: %w", name, record.Ref(), err)
		}
		forecasts = append(forecasts, record)
		progress.Add(1)
	}
	return forecasts, nil
}

func recordOf(q forecast.Question, system SystemID, probabilities []float64) forecast.Forecast {
	return forecast.Forecast{
		ParticipantID: q.ParticipantID, Task: q.Task, Time: q.Time, Horizon: q.Horizon, Question: q.Text,
		Answers: slices.Clone(q.Answers), Probabilities: probabilities, Model: system.Model, EvidenceTier: system.EvidenceTier,
	}
}

// A walk is a model's way through a schedule.
type walk struct {
	model    forecast.ChoiceForecaster
	memory   forecast.Learner[forecast.Observation]
	dossiers *dossiers // nil when the model keeps its own memory
	pending  []forecast.Observation
	seed     uint64
}

func newWalk(model forecast.ChoiceForecaster, plan schedule, seed uint64) *walk {
	w := &walk{model: model, pending: plan.observations, seed: seed}
	var learns bool
	if w.memory, learns = model.(forecast.Learner[forecast.Observation]); !learns {
		w.dossiers = &dossiers{outcomes: map[personTask][]forecast.Outcome{}, evidence: map[string][]forecast.Evidence{}}
		w.memory = w.dossiers
	}
	return w
}

// ask returns the model's probabilities in the order of the question's answers.
func (w *walk) ask(ctx context.Context, question forecast.Question) (probabilities []float64, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it panicked: %v", cause)
		}
	}()
	for ; len(w.pending) > 0 && !knownAt(w.pending[0]).After(question.Time); w.pending = w.pending[1:] {
		if err := w.memory.Observe(ctx, w.pending[0]); err != nil {
			return nil, err
		}
	}
	query := forecast.ChoiceQuery{Question: question}
	query.Answers = slices.Clone(question.Answers)
	query.Seed = rng.Derive(w.seed, "choice query", question.ParticipantID, question.Task, question.Time.UTC().Format(time.RFC3339Nano))
	if w.dossiers != nil {
		w.dossiers.fill(&query)
	}
	predicted, err := w.model.Predict(ctx, query)
	if err != nil {
		return nil, err
	}
	return alignAnswers(predicted.Answers(), predicted.Probabilities(), question.Answers)
}

// alignAnswers puts the probabilities of the given labels in the order of answers.
func alignAnswers(given []string, probabilities []float64, answers []string) ([]float64, error) {
	if slices.Equal(given, answers) {
		return probabilities, nil
	}
	if len(given) == 0 {
		return nil, invalid.Errorf("it returned an empty distribution: make one with forecast.NewDistribution")
	}
	aligned := make([]float64, len(answers))
	for i, p := range probabilities {
		k := slices.Index(answers, given[i])
		if k < 0 {
			return nil, invalid.Errorf("it gave a probability to %q, which is not one of the answers %q", given[i], answers)
		}
		aligned[k] = p
	}
	return aligned, nil
}

type personTask struct{ participant, task string }

// dossiers remember each person's past for a model that does not learn online.
type dossiers struct {
	outcomes map[personTask][]forecast.Outcome
	evidence map[string][]forecast.Evidence // by participant; "" is everyone
}

func (d *dossiers) Observe(_ context.Context, seen forecast.Observation) error {
	if outcome := seen.Outcome; outcome != nil {
		key := personTask{outcome.ParticipantID, outcome.Task}
		d.outcomes[key] = append(d.outcomes[key], *outcome)
	} else {
		d.evidence[seen.Evidence.ParticipantID] = append(d.evidence[seen.Evidence.ParticipantID], *seen.Evidence)
	}
	return nil
}

func (d *dossiers) fill(query *forecast.ChoiceQuery) {
	query.Past = slices.Clone(d.outcomes[personTask{query.ParticipantID, query.Task}])
	for i := range query.Past {
		query.Past[i].Answers = slices.Clone(query.Past[i].Answers)
	}
	query.Evidence = slices.Concat(d.evidence[""], d.evidence[query.ParticipantID])
	slices.SortStableFunc(query.Evidence, func(a, b forecast.Evidence) int { return a.Time.Compare(b.Time) })
}
