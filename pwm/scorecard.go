package pwm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/lifecycle"
	"github.com/holdout/holdout/internal/routine"
)

// A scorecard holds one system's forecasts against a panel.
type scorecard struct {
	id SystemID
	// probabilities is where the scored forecasts' vectors lie.
	probabilities []float64
	// scored is in order of row. So is others, which has the warmed-up forecasts
	// of the tasks that are not primary. No other field includes those tasks.
	scored, others []scoredForecast
	// sealed is scored as it was before [panel.fillGaps].
	sealed []scoredForecast

	forecasts, resolved, zeros int
	logScores, briers          float64
	firstDay                   int32
	tasks                      []bool
	// horizon is the longest among the scored forecasts.
	horizon time.Duration
}

type scoredForecast struct {
	loss          float64
	probabilities int // where they start
	row           int32
}

func (p *panel) vector(card *scorecard, s scoredForecast) []float64 {
	return card.probabilities[s.probabilities:][:len(p.resolved[s.row].Answers.Index)]
}

// scorecards returns a card for each system that has a forecast, in order of name.
func (p *panel) scorecards() []*scorecard {
	j := p.join
	cards := make([]*scorecard, len(j.systems.List))
	for system, id := range j.systems.List {
		cards[system] = &scorecard{id: id, probabilities: j.probabilities, firstDay: math.MaxInt32, tasks: make([]bool, len(p.tasks))}
		if len(p.opts.PrimaryTasks) > 0 {
			copy(cards[system].tasks, p.primary) // a system may not choose among them
		}
	}
	for i := range j.instances {
		in := &j.instances[i]
		if !p.primary[p.taskRank[in.task]] {
			continue
		}
		for e := in.latest; e != noEntry; e = j.entries[e].previous {
			card := cards[j.entries[e].system]
			card.forecasts++
			card.firstDay = min(card.firstDay, p.clock(in).Day())
			card.tasks[p.taskRank[in.task]] = true
		}
	}
	for _, card := range cards {
		card.scored = make([]scoredForecast, 0, card.forecasts)
	}
	for r, row := range p.rows {
		for e := j.instances[row.instance].latest; e != noEntry; e = j.entries[e].previous {
			p.score(cards[j.entries[e].system], scoredForecast{probabilities: j.entries[e].probabilities, row: int32(r)})
		}
	}
	slices.SortFunc(cards, func(a, b *scorecard) int { return a.id.compare(b.id) })
	return cards
}

func (p *panel) score(card *scorecard, s scoredForecast) {
	q, outcome := p.vector(card, s), p.resolved[s.row].Outcome
	s.loss = -p.flooredLog(q, outcome)
	if row := &p.rows[s.row]; !p.primary[row.task] {
		if row.warm {
			card.others = append(card.others, s)
		}
		return
	}
	card.resolved++
	card.logScores += s.loss
	for k, miss := range q {
		if int32(k) == outcome {
			miss--
		}
		card.briers += miss * miss
	}
	if q[outcome] == 0 {
		card.zeros++
	}
	if p.rows[s.row].warm {
		card.scored = append(card.scored, s)
		card.horizon = max(card.horizon, p.horizon(s.row))
	}
}

// coverable counts the instances that a system should have forecast.
func (p *panel) coverable(card *scorecard) int {
	var n int
	for _, row := range p.rows {
		in := &p.join.instances[row.instance]
		onlyHistory := in.history && in.latest == noEntry
		takingPart := card.tasks[row.task] && p.days[row.day] >= card.firstDay
		n += oneIf(row.warm && takingPart && !onlyHistory)
	}
	return n
}

// splitBaselines divides the cards into systems under test and added baselines.
func (p *panel) splitBaselines(ctx context.Context, cards []*scorecard) (systems, baselines []*scorecard, err error) {
	for _, card := range cards {
		if slices.Contains(p.opts.BaselineModels, card.id.Model) {
			baselines = append(baselines, card)
		} else {
			systems = append(systems, card)
		}
	}
	for _, model := range p.opts.BaselineModels {
		if !slices.ContainsFunc(baselines, func(card *scorecard) bool { return card.id.Model == model }) {
			return nil, nil, invalid.Errorf("no forecast has the model %q that was named as a baseline: check its spelling", model)
		}
	}
	if len(systems) == 0 {
		return nil, nil, invalid.Errorf("every forecast belongs to a baseline: add those of a system to test")
	}
	for _, model := range p.opts.ExtraBaselines {
		card, err := p.walkBaseline(ctx, model)
		if err != nil {
			return nil, nil, fmt.Errorf("added baseline: %w", err)
		}
		baselines = append(baselines, card)
	}
	return systems, baselines, nil
}

func (p *panel) walkBaseline(ctx context.Context, model forecast.ChoiceForecaster) (*scorecard, error) {
	timeline := p.timeline()
	if model != nil && len(timeline.Questions) == 0 {
		return &scorecard{id: SystemID{Model: model.Name()}}, nil
	}
	forecasts, err := WalkForward(ctx, timeline, model, WalkOptions{Seed: p.opts.Seed, Progress: p.opts.Progress})
	if err != nil {
		return nil, err
	}
	rows := make(map[instanceKey]int32, len(p.rows))
	for r, row := range p.rows {
		rows[p.join.instances[row.instance].instanceKey] = int32(r)
	}
	card, pending := &scorecard{id: SystemID{Model: model.Name()}}, make([]scoredForecast, len(forecasts))
	for i, f := range forecasts {
		r := rows[instanceKey{series{p.join.people.ID(f.ParticipantID), p.join.tasks.ID(f.Task)}, f.Time.UnixNano()}]
		pending[i] = scoredForecast{probabilities: len(card.probabilities), row: r}
		card.probabilities = appendInSetOrder(card.probabilities, f.Probabilities, p.resolved[r].Answers)
	}
	slices.SortFunc(pending, func(a, b scoredForecast) int { return cmp.Compare(a.row, b.row) })
	for _, s := range pending {
		p.score(card, s)
	}
	return card, nil
}

// outcome rebuilds the record of a row.
func (p *panel) outcome(r int32) forecast.Outcome {
	in := &p.resolved[r]
	return forecast.Outcome{
		ParticipantID: p.people[in.Person], Task: p.tasks[p.rows[r].task], ForecastTime: in.Time(),
		ResolutionTime: time.Unix(0, in.ResolvedAt).UTC(), Resolved: true, Answer: in.Answers.Labels[in.Outcome], Answers: in.Answers.Listed(),
		Question: p.join.wording(in.Question),
	}
}

// timeline holds every resolved outcome, and asks about those that were forecast.
func (p *panel) timeline() Timeline {
	var timeline Timeline
	for r := range int32(len(p.rows)) {
		o := p.outcome(r)
		timeline.Outcomes = append(timeline.Outcomes, o)
		if horizon := p.horizon(r); horizon > 0 {
			timeline.Questions = append(timeline.Questions, forecast.Question{
				ParticipantID: o.ParticipantID, Task: o.Task, Time: o.ForecastTime, Horizon: horizon, Text: o.Question, Answers: o.Answers,
			})
		}
	}
	return timeline
}

type choiceScorer = forecast.Scorer[forecast.Distribution, string]

func checkScorers(scorers []choiceScorer) (err error) {
	defer lifecycle.Recover("a scorer's Name method", &err)
	var names []string
	for i, scorer := range scorers {
		if scorer == nil {
			return invalid.Errorf("Scorers[%d] is nil: make one with forecast.ScorerFunc", i)
		}
		name := scorer.Name()
		if name == "" || slices.Contains(names, name) {
			return invalid.Errorf("Scorers[%d] has the name %q: give each scorer a name of its own", i, name)
		}
		names = append(names, name)
	}
	return nil
}

// addedScores gives only means over all the card's scored forecasts. The skill
// describes the same people, so they need no further withholding.
func (p *panel) addedScores(ctx context.Context, card *scorecard) ([]Score, error) {
	var scores []Score
	for _, scorer := range p.opts.Scorers {
		var sums [3]float64
		for _, s := range card.scored {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			in := &p.resolved[s.row]
			offset := p.rows[s.row].vector
			for i, q := range [...][]float64{p.vector(card, s), p.r1[offset:], p.r2[offset:]} {
				loss, err := lossOf(scorer, q, in)
				if err != nil {
					forecaster := [...]string{card.id.String(), "R1", "R2"}[i]
					return nil, fmt.Errorf("scorer %q failed on the forecast of %s by %s: %w", scorer.Name(), p.outcome(s.row).Ref(), forecaster, err)
				}
				sums[i] += loss
			}
		}
		n := float64(len(card.scored))
		scores = append(scores, Score{Scorer: scorer.Name(), Mean: sums[0] / n, R1: sums[1] / n, R2: sums[2] / n})
	}
	return scores, nil
}

// lossOf scores probabilities that are in the order of the set's labels. The
// scorer gets them in the outcome's order, on which a ranked score depends.
func lossOf(scorer choiceScorer, q []float64, in *routine.Instance) (loss float64, err error) {
	defer lifecycle.Recover("it", &err)
	listed := make([]float64, len(in.Answers.Index))
	for position, k := range in.Answers.Index {
		listed[position] = q[k]
	}
	predicted, err := forecast.NewDistribution(in.Answers.Listed(), listed)
	if err != nil {
		return 0, err
	}
	loss, err = scorer.Score(predicted, in.Answers.Labels[in.Outcome])
	if err == nil && math.IsNaN(loss) {
		err = errors.New("its loss is NaN: return a number for every forecast")
	}
	return loss, err
}
