package pwm

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
)

// A Timeline is everything that was asked and learnt in a study, in any order.
// [WalkForward] replays it to a model.
type Timeline struct {
	Questions []forecast.Question
	// Outcomes may include ones from before the first question.
	Outcomes []forecast.Outcome
	Evidence []forecast.Evidence
	// Tiers lists the evidence tiers from lowest to highest. Empty means L0, L1, L2, L3.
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
		tiers = []string{"L0", "L1", "L2", "L3"}
	}
	plan := schedule{tier: cmp.Or(tier, tiers[0])}
	evidence, err := visibleEvidence(t.Evidence, tiers, plan.tier)
	if err != nil {
		return schedule{}, err
	}
	outcomes, err := resolvedOutcomes(t.Outcomes)
	if err != nil {
		return schedule{}, err
	}
	if plan.questions, err = orderedQuestions(t.Questions); err != nil {
		return schedule{}, err
	}
	// Each item is allocated alone, so that a pointer to one leads to no later one.
	for _, item := range evidence {
		item.Position = forecast.Position{}
		plan.observations = append(plan.observations, forecast.Observation{Evidence: &item})
	}
	for _, outcome := range outcomes {
		outcome.Position, outcome.Answers = forecast.Position{}, slices.Clone(outcome.Answers)
		plan.observations = append(plan.observations, forecast.Observation{Outcome: &outcome})
	}
	slices.SortStableFunc(plan.observations, func(a, b forecast.Observation) int { return knownAt(a).Compare(knownAt(b)) })
	return plan, nil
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
	return oneAnInstance(resolved,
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
	return oneAnInstance(slices.Clone(all),
		func(q forecast.Question) (time.Time, string, string) { return q.Time, q.ParticipantID, q.Task },
		func(a, b forecast.Question) error {
			if a.Horizon == b.Horizon && a.Text == b.Text && checkAnswerSets(a.Answers, b.Answers) == nil {
				return nil
			}
			return invalid.Errorf("participant %q has two different questions of task %q at %s: keep one, or give each its own task name",
				b.ParticipantID, b.Task, b.Time.Format(time.RFC3339))
		})
}

// checkQuestion holds a question to the rules that a forecast of it will have to meet.
func checkQuestion(q forecast.Question) error {
	even := slices.Repeat([]float64{1 / float64(len(q.Answers))}, len(q.Answers))
	return recordOf(q, SystemID{Model: "any"}, even).Validate()
}

// oneAnInstance sorts records by instance, in place, and keeps one of each set of repeats that agree.
func oneAnInstance[T any](records []T, instance func(T) (at time.Time, participant, task string), agree func(a, b T) error) ([]T, error) {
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
