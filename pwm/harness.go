package pwm

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/lifecycle"
	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/pwm/internal/protocol"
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
// plain forecaster finds a copy of the person's whole past in each query, so
// the time grows with the square of one person's questions. A
// [forecast.Learner] is handed everyone's past, each item once, and takes
// linear time: use one beyond a few thousand questions a person.
func WalkForward(ctx context.Context, timeline Timeline, model forecast.ChoiceForecaster, opts WalkOptions) (forecasts []forecast.Forecast, err error) {
	if model == nil {
		return nil, invalid.Errorf("the model is nil: make one with forecast.ChoiceFunc")
	}
	if len(timeline.Tiers) == 0 {
		timeline.Tiers = protocolTiers
	}
	tier := cmp.Or(opts.Tier, timeline.Tiers[0])
	questions, err := orderedQuestions(timeline.Questions)
	if err != nil {
		return nil, err
	}
	observations, err := timeline.observations(tier, questions)
	if err != nil {
		return nil, err
	}
	var failedOn string
	name, err := lifecycle.Run(model, func(name string, instance forecast.ChoiceForecaster, _ bool) error {
		if name == "" {
			return invalid.Errorf("it has no name: its forecasts need one")
		}
		w := walker{instance, observations, opts.Seed, map[personTask][]forecast.Outcome{}, map[string][]forecast.Evidence{}}
		progress := parallel.NewCounter(opts.Progress, "forecasting", len(questions))
		for _, question := range questions {
			if err := ctx.Err(); err != nil {
				return err
			}
			record := forecastOfQuestion(question, SystemID{Model: name, EvidenceTier: tier}, nil)
			failedOn = " on " + record.Ref()
			if record.Probabilities, err = w.ask(ctx, question); err != nil {
				return err
			}
			forecasts = append(forecasts, record)
			progress.Add(1)
		}
		failedOn = ""
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("model %q failed%s: %w", name, failedOn, err)
	}
	return forecasts, nil
}

func forecastOfQuestion(q forecast.Question, system SystemID, probabilities []float64) forecast.Forecast {
	return forecast.Forecast{
		ParticipantID: q.ParticipantID, Task: q.Task, Time: q.Time, Horizon: q.Horizon, Question: q.Text,
		Answers: slices.Clone(q.Answers), Probabilities: probabilities, Model: system.Model, EvidenceTier: system.EvidenceTier,
	}
}

// A walker asks one model questions, in time order.
type walker struct {
	model   forecast.ChoiceForecaster
	pending []forecast.Observation
	seed    uint64
	// These keep each person's past for a model that is no Learner.
	outcomes map[personTask][]forecast.Outcome
	evidence map[string][]forecast.Evidence // by participant; "" is everyone
}

type personTask struct{ participant, task string }

// ask returns the model's probabilities in the order of the question's answers.
func (w *walker) ask(ctx context.Context, q forecast.Question) ([]float64, error) {
	for ; len(w.pending) > 0 && !knownAt(w.pending[0]).After(q.Time); w.pending = w.pending[1:] {
		if err := w.observe(ctx, w.pending[0]); err != nil {
			return nil, err
		}
	}
	query := forecast.ChoiceQuery{Question: q, Past: slices.Clone(w.outcomes[personTask{q.ParticipantID, q.Task}])}
	query.Answers = slices.Clone(q.Answers)
	query.Seed = rng.Derive(w.seed, "choice query", q.ParticipantID, q.Task, q.Time.UTC().Format(time.RFC3339Nano))
	answers := make([]string, 0, len(query.Past)*len(q.Answers)) // one allocation for all the copies
	for i, past := range query.Past {
		answers = append(answers, past.Answers...)
		query.Past[i].Answers = slices.Clip(answers[len(answers)-len(past.Answers):])
	}
	query.Evidence = slices.Concat(w.evidence[""], w.evidence[q.ParticipantID])
	slices.SortStableFunc(query.Evidence, func(a, b forecast.Evidence) int { return a.Time.Compare(b.Time) })
	predicted, err := w.model.Predict(ctx, query)
	if err != nil {
		return nil, err
	}
	return alignAnswers(predicted.Answers(), predicted.Probabilities(), q.Answers)
}

func (w *walker) observe(ctx context.Context, seen forecast.Observation) error {
	if learner, learns := w.model.(forecast.Learner[forecast.Observation]); learns {
		return learner.Observe(ctx, seen)
	}
	if o := seen.Outcome; o != nil {
		key := personTask{o.ParticipantID, o.Task}
		w.outcomes[key] = append(w.outcomes[key], *o)
	} else {
		w.evidence[seen.Evidence.ParticipantID] = append(w.evidence[seen.Evidence.ParticipantID], *seen.Evidence)
	}
	return nil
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

// A Timeline is everything that was asked and learnt in a study, in any order.
// [WalkForward] replays it to a model.
type Timeline struct {
	Questions []forecast.Question
	// Outcomes may include ones from before the first question.
	Outcomes []forecast.Outcome
	Evidence []forecast.Evidence
	// Tiers lists the evidence tiers from lowest to highest. Empty means L0 to L5.
	Tiers []string
}

// observations returns what a tier may see, in the order in which it became known. Each item is
// allocated alone and shares no memory with the timeline, so that a pointer to one leads to no later one.
func (t Timeline) observations(tier string, questions []forecast.Question) (all []forecast.Observation, err error) {
	highest := slices.Index(t.Tiers, tier)
	if err := checkEvidence(t.Evidence, t.Tiers); err != nil {
		return nil, err
	} else if highest < 0 {
		return nil, invalid.Errorf("the system's tier %q is not one of %q: choose one, or list the study's own tiers", tier, t.Tiers)
	}
	for _, item := range t.Evidence {
		if slices.Index(t.Tiers, item.Tier) <= highest {
			item.Position = forecast.Position{}
			all = append(all, forecast.Observation{Evidence: &item})
		}
	}
	slices.SortFunc(all, func(x, y forecast.Observation) int {
		a, b := x.Evidence, y.Evidence
		return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.ParticipantID, b.ParticipantID),
			cmp.Compare(a.Tier, b.Tier), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Content, b.Content))
	})
	outcomes := slices.Clone(t.Outcomes)
	slices.SortStableFunc(outcomes, func(a, b forecast.Outcome) int { return compareQuestions(questionOf(a), questionOf(b)) })
	var last *forecast.Outcome
	for _, o := range outcomes {
		switch err := o.Validate(); {
		case err != nil:
			return nil, err
		case !o.Resolved:
		case last == nil || compareQuestions(questionOf(*last), questionOf(o)) != 0:
			if i, asked := slices.BinarySearchFunc(questions, questionOf(o), compareQuestions); asked {
				o.Question = cmp.Or(o.Question, questions[i].Text)
			}
			o.Position, o.Answers = forecast.Position{}, slices.Clone(o.Answers)
			last = &o
			all = append(all, forecast.Observation{Outcome: last})
		case o.Answer != last.Answer || !o.ResolutionTime.Equal(last.ResolutionTime) || !slices.Equal(o.Answers, last.Answers):
			return nil, invalid.Errorf("%s: instance %s has two different outcomes: keep the right one", cmp.Or(o.Position.String(), "Outcomes"), o.Ref())
		}
	}
	slices.SortStableFunc(all, func(a, b forecast.Observation) int { return knownAt(a).Compare(knownAt(b)) })
	return all, nil
}

func questionOf(o forecast.Outcome) forecast.Question {
	return forecast.Question{ParticipantID: o.ParticipantID, Task: o.Task, Time: o.ForecastTime}
}

// compareQuestions orders by instance.
func compareQuestions(a, b forecast.Question) int {
	return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.ParticipantID, b.ParticipantID), cmp.Compare(a.Task, b.Task))
}

func knownAt(seen forecast.Observation) time.Time {
	if seen.Outcome != nil {
		return seen.Outcome.ResolutionTime
	}
	return seen.Evidence.Time
}

func checkEvidence(items []forecast.Evidence, tiers []string) error {
	for i, name := range tiers {
		if name == "" || slices.Contains(tiers[:i], name) {
			return invalid.Errorf("the tiers are %q: name each one once", tiers)
		}
	}
	for i, item := range items {
		place := func() string { return cmp.Or(item.Position.String(), fmt.Sprintf("Evidence[%d]", i)) }
		switch {
		case !slices.Contains(tiers, item.Tier):
			return invalid.Errorf("%s: the tier %q is not one of %q: correct it, or list the study's own tiers", place(), item.Tier, tiers)
		case item.Time.IsZero():
			return invalid.Errorf("%s: the item has no time: say when it became known", place())
		}
	}
	return nil
}

// orderedQuestions keeps the first spelling of a question that is given again
// with its answers in another order, as two systems' forecasts may give it.
func orderedQuestions(all []forecast.Question) (ordered []forecast.Question, err error) {
	if len(all) == 0 {
		return nil, invalid.Errorf("the timeline has no questions: there is nothing to forecast")
	}
	for i, q := range all { // each must meet the rules that a forecast of it will have to
		even := slices.Repeat([]float64{1 / float64(len(q.Answers))}, len(q.Answers))
		if err := forecastOfQuestion(q, SystemID{Model: "any"}, even).Validate(); err != nil {
			return nil, fmt.Errorf("question %d of %d: %w", i+1, len(all), err)
		}
	}
	for _, q := range slices.SortedStableFunc(slices.Values(all), compareQuestions) {
		if len(ordered) == 0 || compareQuestions(ordered[len(ordered)-1], q) != 0 {
			ordered = append(ordered, q)
		}
		first := ordered[len(ordered)-1]
		if q.Horizon != first.Horizon || q.Text != first.Text || protocol.CheckAnswerSets(q.Answers, first.Answers) != nil {
			return nil, invalid.Errorf("participant %q has two different questions of task %q at %s: space them by a second, or keep one",
				q.ParticipantID, q.Task, q.Time.Format(time.RFC3339))
		}
	}
	return ordered, nil
}

// TimelineFiles name the files, or folders of files, that hold a [Timeline].
type TimelineFiles struct {
	// Questions may also be forecast records, whose probabilities are not read.
	Questions []string
	Outcomes  []string
	// Ledgers are folders whose [Ledger.Outcomes] are added.
	Ledgers  []string
	Evidence []string
	// Format says how to read them. Its Limits.MemoryBytes allows for walking forward and scoring too.
	Format casefmt.Options
}

// ReadTimeline reads a timeline into memory. Its errors and warnings are as for [EvaluateFiles].
func ReadTimeline(ctx context.Context, files TimelineFiles) (Timeline, []forecast.Warning, error) {
	var t Timeline
	reading, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	budget := timelineBudget{limit: memoryLimit(files.Format), stop: stop, people: map[string]bool{}}
	addOutcome := func(o forecast.Outcome) error {
		t.Outcomes = append(t.Outcomes, o)
		budget.charge(o.ParticipantID, len(o.Answers), o.Question)
		return nil
	}
	reader := fileReader{format: files.Format}
	readInto(reading, &reader, files.Questions, casefmt.ReadQuestions, func(q forecast.Question) error {
		t.Questions = append(t.Questions, q)
		budget.charge(q.ParticipantID, len(q.Answers), q.Text)
		return nil
	})
	readInto(reading, &reader, files.Outcomes, casefmt.ReadOutcomes, addOutcome)
	readInto(reading, &reader, files.Evidence, casefmt.ReadEvidence, func(e forecast.Evidence) error {
		t.Evidence = append(t.Evidence, e)
		budget.charge("", 0, e.Content)
		return nil
	})
	readInto(reading, &reader, files.Ledgers, readLedgerOutcomes, addOutcome)
	if err := reader.failure(ctx, reading); err != nil {
		return Timeline{}, nil, err
	}
	return t, reader.warnings, nil
}
