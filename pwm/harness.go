package pwm

import (
	"cmp"
	"context"
	"errors"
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
	ordered, err := timeline.schedule(opts.Tier)
	if err != nil {
		return nil, err
	}
	var failedOn string
	name, err := lifecycle.Run(model, func(name string, instance forecast.ChoiceForecaster, _ bool) error {
		if name == "" {
			return invalid.Errorf("it has no name: its forecasts need one")
		}
		w := newWalker(instance, ordered, opts.Seed)
		progress := parallel.NewCounter(opts.Progress, "forecasting", len(ordered.questions))
		for _, question := range ordered.questions {
			if err := ctx.Err(); err != nil {
				return err
			}
			record := forecastOfQuestion(question, SystemID{Model: name, EvidenceTier: ordered.tier}, nil)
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

// A walker asks one model the questions of a schedule, in time order.
type walker struct {
	model   forecast.ChoiceForecaster
	learner forecast.Learner[forecast.Observation]
	history *history // nil when the model is a Learner
	pending []forecast.Observation
	seed    uint64
}

func newWalker(model forecast.ChoiceForecaster, ordered schedule, seed uint64) *walker {
	w := &walker{model: model, pending: ordered.observations, seed: seed}
	if learner, ok := model.(forecast.Learner[forecast.Observation]); ok {
		w.learner = learner
	} else {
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
	answers := make([]string, 0, len(query.Past)*len(query.Answers))
	for i := range query.Past {
		from := len(answers)
		answers = append(answers, query.Past[i].Answers...)
		query.Past[i].Answers = slices.Clip(answers[from:])
	}
	query.Evidence = slices.Concat(h.evidence[""], h.evidence[query.ParticipantID])
	slices.SortStableFunc(query.Evidence, func(a, b forecast.Evidence) int { return a.Time.Compare(b.Time) })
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

// A schedule is a checked timeline in time order, as one tier may see it. It
// shares no memory with the timeline, apart from the questions' answers.
type schedule struct {
	tier         string
	questions    []forecast.Question
	observations []forecast.Observation
}

func (t Timeline) schedule(tier string) (schedule, error) {
	tiers := t.Tiers
	if len(tiers) == 0 {
		tiers = protocolTiers
	}
	ordered := schedule{tier: cmp.Or(tier, tiers[0])}
	evidence, err := visibleEvidence(t.Evidence, tiers, ordered.tier)
	if err != nil {
		return schedule{}, err
	}
	outcomes, err := resolvedOutcomes(t.Outcomes)
	if err != nil {
		return schedule{}, err
	}
	if ordered.questions, err = orderedQuestions(t.Questions); err != nil {
		return schedule{}, err
	}
	// Each item is allocated alone, so that a pointer to one leads to no later one.
	for _, item := range evidence {
		item.Position = forecast.Position{}
		ordered.observations = append(ordered.observations, forecast.Observation{Evidence: &item})
	}
	for _, outcome := range outcomes {
		outcome.Question = cmp.Or(outcome.Question, ordered.textOf(outcome))
		outcome.Position, outcome.Answers = forecast.Position{}, slices.Clone(outcome.Answers)
		ordered.observations = append(ordered.observations, forecast.Observation{Outcome: &outcome})
	}
	slices.SortStableFunc(ordered.observations, func(a, b forecast.Observation) int { return knownAt(a).Compare(knownAt(b)) })
	return ordered, nil
}

// textOf returns the text of the question that an outcome answers, if the schedule has it.
func (s schedule) textOf(o forecast.Outcome) string {
	i, asked := slices.BinarySearchFunc(s.questions, o, func(q forecast.Question, o forecast.Outcome) int {
		return cmp.Or(q.Time.Compare(o.ForecastTime), cmp.Compare(q.ParticipantID, o.ParticipantID), cmp.Compare(q.Task, o.Task))
	})
	if !asked {
		return ""
	}
	return s.questions[i].Text
}

func knownAt(seen forecast.Observation) time.Time {
	if seen.Outcome != nil {
		return seen.Outcome.ResolutionTime
	}
	return seen.Evidence.Time
}

func visibleEvidence(items []forecast.Evidence, tiers []string, tier string) ([]forecast.Evidence, error) {
	for i, name := range tiers {
		if name == "" || slices.Contains(tiers[:i], name) {
			return nil, invalid.Errorf("the tiers are %q: name each one once", tiers)
		}
	}
	highest := slices.Index(tiers, tier)
	if highest < 0 {
		return nil, invalid.Errorf("the system's tier %q is not one of %q: choose one, or list the study's own tiers", tier, tiers)
	}
	var visible []forecast.Evidence
	for i, item := range items {
		rank := slices.Index(tiers, item.Tier)
		switch {
		case rank < 0:
			return nil, invalid.Errorf("%s: the tier %q is not one of %q: correct it, or list the study's own tiers", evidencePlace(item, i), item.Tier, tiers)
		case item.Time.IsZero():
			return nil, invalid.Errorf("%s: the item has no time: say when it became known", evidencePlace(item, i))
		case rank <= highest:
			visible = append(visible, item)
		}
	}
	slices.SortFunc(visible, func(a, b forecast.Evidence) int {
		return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.ParticipantID, b.ParticipantID),
			cmp.Compare(a.Tier, b.Tier), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Content, b.Content))
	})
	return visible, nil
}

func evidencePlace(item forecast.Evidence, index int) string {
	return cmp.Or(item.Position.String(), fmt.Sprintf("Evidence[%d]", index))
}

// resolvedOutcomes returns one outcome for each resolved instance, in order of
// forecast time, participant and task.
func resolvedOutcomes(all []forecast.Outcome) ([]forecast.Outcome, error) {
	var resolved []forecast.Outcome
	for _, outcome := range all {
		if err := outcome.Validate(); err != nil {
			return nil, err
		}
		if outcome.Resolved {
			resolved = append(resolved, outcome)
		}
	}
	return uniqueByInstance(resolved,
		func(o forecast.Outcome) (time.Time, string, string) { return o.ForecastTime, o.ParticipantID, o.Task },
		func(a, b forecast.Outcome) error {
			if a.Answer == b.Answer && a.ResolutionTime.Equal(b.ResolutionTime) && slices.Equal(a.Answers, b.Answers) {
				return nil
			}
			return invalid.Errorf("%s: instance %s has two different outcomes: keep the right one", cmp.Or(b.Position.String(), "Outcomes"), b.Ref())
		})
}

// orderedQuestions keeps the first spelling of a question that is given again
// with its answers in another order, as two systems' forecasts may give it.
func orderedQuestions(all []forecast.Question) ([]forecast.Question, error) {
	if len(all) == 0 {
		return nil, invalid.Errorf("the timeline has no questions: there is nothing to forecast")
	}
	for i, question := range all {
		if err := checkQuestion(question); err != nil {
			return nil, fmt.Errorf("question %d of %d: %w", i+1, len(all), err)
		}
	}
	return uniqueByInstance(slices.Clone(all),
		func(q forecast.Question) (time.Time, string, string) { return q.Time, q.ParticipantID, q.Task },
		func(a, b forecast.Question) error {
			if a.Horizon == b.Horizon && a.Text == b.Text && protocol.CheckAnswerSets(a.Answers, b.Answers) == nil {
				return nil
			}
			return invalid.Errorf("participant %q has two different questions of task %q at %s: space them by a second, or keep one",
				b.ParticipantID, b.Task, b.Time.Format(time.RFC3339))
		})
}

// checkQuestion holds a question to the rules that a forecast of it will have to meet.
func checkQuestion(q forecast.Question) error {
	even := slices.Repeat([]float64{1 / float64(len(q.Answers))}, len(q.Answers))
	return forecastOfQuestion(q, SystemID{Model: "any"}, even).Validate()
}

// uniqueByInstance sorts records by instance, in place, and keeps one of each set of repeats that agree.
func uniqueByInstance[T any](records []T, instance func(T) (at time.Time, participant, task string), agree func(a, b T) error) ([]T, error) {
	compare := func(a, b T) int {
		aTime, aParticipant, aTask := instance(a)
		bTime, bParticipant, bTask := instance(b)
		return cmp.Or(aTime.Compare(bTime), cmp.Compare(aParticipant, bParticipant), cmp.Compare(aTask, bTask))
	}
	slices.SortStableFunc(records, compare)
	kept := records[:0]
	for _, record := range records {
		if len(kept) == 0 || compare(kept[len(kept)-1], record) != 0 {
			kept = append(kept, record)
		} else if err := agree(kept[len(kept)-1], record); err != nil {
			return nil, err
		}
	}
	return kept, nil
}

// TimelineFiles name the files, or folders of files, that hold a [Timeline].
type TimelineFiles struct {
	// Questions may also be forecast records, whose probabilities are not read.
	Questions []string
	Outcomes  []string
	// Ledgers are folders whose [Ledger.Outcomes] are added.
	Ledgers  []string
	Evidence []string
	Format   casefmt.Options
}

// ReadTimeline reads a timeline into memory. Its errors and warnings are as for [EvaluateFiles].
func ReadTimeline(ctx context.Context, files TimelineFiles) (Timeline, []forecast.Warning, error) {
	var timeline Timeline
	reader := fileReader{format: files.Format}
	readInto(ctx, &reader, files.Questions, casefmt.ReadQuestions, appendTo(&timeline.Questions))
	readInto(ctx, &reader, files.Outcomes, casefmt.ReadOutcomes, appendTo(&timeline.Outcomes))
	readInto(ctx, &reader, files.Evidence, casefmt.ReadEvidence, appendTo(&timeline.Evidence))
	readInto(ctx, &reader, files.Ledgers, readLedgerOutcomes, appendTo(&timeline.Outcomes))
	if err := errors.Join(reader.failures...); err != nil {
		return Timeline{}, nil, err
	}
	return timeline, reader.warnings, nil
}

func appendTo[T any](records *[]T) func(T) error {
	return func(record T) error {
		*records = append(*records, record)
		return nil
	}
}
