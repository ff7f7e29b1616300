package pwm

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/lifecycle"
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
	var failedOn string
	name, err := lifecycle.Run(model, func(name string, instance forecast.ChoiceForecaster, _ bool) error {
		if name == "" {
			return invalid.Errorf("it has no name: its forecasts need one")
		}
		w := newWalker(instance, plan, opts.Seed)
		progress := parallel.NewCounter(opts.Progress, "forecasting", len(plan.questions))
		for _, question := range plan.questions {
			if err := ctx.Err(); err != nil {
				return err
			}
			record := recordOf(question, SystemID{name, plan.tier}, nil)
			err := lifecycle.Recover(func() (err error) {
				record.Probabilities, err = w.ask(ctx, question)
				return err
			})
			if err != nil {
				failedOn = " on " + record.Ref()
				return err
			}
			forecasts = append(forecasts, record)
			progress.Add(1)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("model %q failed%s: %w", name, failedOn, err)
	}
	return forecasts, nil
}

func recordOf(q forecast.Question, system SystemID, probabilities []float64) forecast.Forecast {
	return forecast.Forecast{
		ParticipantID: q.ParticipantID, Task: q.Task, Time: q.Time, Horizon: q.Horizon, Question: q.Text,
		Answers: slices.Clone(q.Answers), Probabilities: probabilities, Model: system.Model, EvidenceTier: system.EvidenceTier,
	}
}

// A walker asks one model the questions of a schedule, in time order.
type walker struct {
	model   forecast.ChoiceForecaster
	learner forecast.Learner[forecast.Observation]
	history *history // nil when the model is a Learner
	pending []forecast.Observation
	seed    uint64
}

func newWalker(model forecast.ChoiceForecaster, plan schedule, seed uint64) *walker {
	w := &walker{model: model, pending: plan.observations, seed: seed}
	var learns bool
	if w.learner, learns = model.(forecast.Learner[forecast.Observation]); !learns {
		w.history = &history{outcomes: map[personTask][]forecast.Outcome{}, evidence: map[string][]forecast.Evidence{}}
		w.learner = w.history
	}
	return w
}

// ask returns the model's probabilities in the order of the question's answers.
func (w *walker) ask(ctx context.Context, question forecast.Question) ([]float64, error) {
	for ; len(w.pending) > 0 && !knownAt(w.pending[0]).After(question.Time); w.pending = w.pending[1:] {
		if err := w.learner.Observe(ctx, w.pending[0]); err != nil {
			return nil, err
		}
	}
	query := forecast.ChoiceQuery{Question: question}
	query.Answers = slices.Clone(question.Answers)
	query.Seed = rng.Derive(w.seed, "choice query", question.ParticipantID, question.Task, question.Time.UTC().Format(time.RFC3339Nano))
	if w.history != nil {
		w.history.fill(&query)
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

// A history keeps each person's past for a model that does not learn online.
type history struct {
	outcomes map[personTask][]forecast.Outcome
	evidence map[string][]forecast.Evidence // by participant; "" is everyone
}

func (h *history) Observe(_ context.Context, seen forecast.Observation) error {
	if outcome := seen.Outcome; outcome != nil {
		key := personTask{outcome.ParticipantID, outcome.Task}
		h.outcomes[key] = append(h.outcomes[key], *outcome)
	} else {
		h.evidence[seen.Evidence.ParticipantID] = append(h.evidence[seen.Evidence.ParticipantID], *seen.Evidence)
	}
	return nil
}

func (h *history) fill(query *forecast.ChoiceQuery) {
	query.Past = slices.Clone(h.outcomes[personTask{query.ParticipantID, query.Task}])
	for i := range query.Past {
		query.Past[i].Answers = slices.Clone(query.Past[i].Answers)
	}
	query.Evidence = slices.Concat(h.evidence[""], h.evidence[query.ParticipantID])
	slices.SortStableFunc(query.Evidence, func(a, b forecast.Evidence) int { return a.Time.Compare(b.Time) })
}
