package forecast

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
)

// Validate reports the first rule of PWM-0.1 that the record breaks. The
// question and the evidence tier may be empty.
func (f Forecast) Validate() error { return f.Position.locate(f.check()) }

func (f *Forecast) check() error {
	if err := checkInstance(f.ParticipantID, f.Task, f.Time); err != nil {
		return err
	}
	switch {
	case f.Horizon <= 0:
		return invalid.Errorf("the horizon is %v: it must be positive, such as 24h", f.Horizon)
	case f.Model == "":
		return invalid.Errorf("the model is empty: name the system that made the forecast")
	}
	if err := checkAnswers(f.Answers); err != nil {
		return err
	}
	_, err := probabilitySum(f.Answers, f.Probabilities)
	return err
}

// Distribution returns the forecast's probabilities, scaled to sum to 1.
func (f Forecast) Distribution() (Distribution, error) {
	d, err := NewDistribution(f.Answers, f.Probabilities)
	return d, f.Position.locate(err)
}

// Validate reports the first rule of PWM-0.1 that the record breaks. An
// unresolved outcome needs no resolution time.
func (o Outcome) Validate() error { return o.Position.locate(o.check()) }

func (o *Outcome) check() error {
	if err := checkInstance(o.ParticipantID, o.Task, o.ForecastTime); err != nil {
		return err
	}
	if err := checkAnswers(o.Answers); err != nil {
		return err
	}
	switch untimed := o.ResolutionTime.IsZero(); {
	case untimed && o.Resolved:
		return invalid.Errorf("the resolution time is missing: give the time at which the outcome became known")
	case !untimed && !o.ResolutionTime.After(o.ForecastTime):
		return invalid.Errorf("the resolution time %s must be after the forecast time %s",
			o.ResolutionTime.Format(time.RFC3339Nano), o.ForecastTime.Format(time.RFC3339Nano))
	case !o.Resolved && o.Answer != "":
		return invalid.Errorf("the record is unresolved but has the outcome %q: mark it resolved, or remove the outcome", o.Answer)
	case o.Resolved && o.Answer == "":
		return invalid.Errorf("the record is resolved but has no outcome: give the answer, or mark it unresolved")
	case o.Resolved && !slices.Contains(o.Answers, o.Answer):
		return unlistedAnswer(o.Answer, o.Answers)
	}
	return nil
}

func checkInstance(participant, task string, at time.Time) error {
	switch {
	case participant == "":
		return invalid.Errorf("the participant id is empty: say whom the record is about")
	case task == "":
		return invalid.Errorf("the task is empty: name the task")
	case at.IsZero():
		return invalid.Errorf("the forecast time is missing: give the scheduled time of the forecast")
	}
	return nil
}

func unlistedAnswer(answer string, answers []string) error {
	for _, listed := range answers {
		if strings.EqualFold(strings.TrimSpace(listed), strings.TrimSpace(answer)) {
			return invalid.Errorf("the outcome %q differs from the answer %q only by case or spacing: spell them alike", answer, listed)
		}
	}
	return invalid.Errorf("the outcome %q is not one of the answers %q", answer, answers)
}

// locate puts the position, if there is one, before an error.
func (p Position) locate(err error) error {
	if err == nil || p == (Position{}) {
		return err
	}
	return invalid.Errorf("%s: %w", p, err)
}

// Validate checks that the case has an id and a valid series, whose values
// lie in [0, 1] as PVU-BS requires, and that its edges join its nodes.
func (c Case) Validate() error {
	if c.ID == "" {
		return invalid.Errorf("a case has no id: give each case its own")
	}
	if err := c.Series.Validate(); err != nil {
		return invalid.Errorf("case %q: %w", c.ID, err)
	}
	for i, v := range c.Values {
		if v < 0 || v > 1 {
			return invalid.Errorf("case %q: the value on %s is %v: scale the series to lie in [0, 1]", c.ID, wording.Date(c.Dates[i]), v)
		}
	}
	return c.checkEdges()
}

func (c Case) checkEdges() error {
	if len(c.Edges) == 0 {
		return nil
	}
	isNode := make(map[string]bool, len(c.Nodes))
	for _, node := range c.Nodes {
		isNode[node] = true
	}
	for _, e := range c.Edges {
		switch {
		case !isNode[e.Source] || !isNode[e.Target]:
			return invalid.Errorf("case %q: the edge from %q to %q ends outside the network: list both in Nodes", c.ID, e.Source, e.Target)
		case !isFinite(e.Weight):
			return invalid.Errorf("case %q: the edge from %q to %q has the weight %v: give a finite number", c.ID, e.Source, e.Target, e.Weight)
		}
	}
	return nil
}

// Validate checks that the dates ascend, that each has a finite value and an
// entry in every column, and that the interventions are in date order.
func (s Series) Validate() error { return s.check(true) }

// check lets a series without interventions do without dates, unless it needs them.
func (s Series) check(needsDates bool) error {
	needsDates = needsDates || len(s.Dates) > 0 || len(s.Interventions) > 0
	if needsDates && len(s.Dates) != len(s.Values) {
		return invalid.Errorf("%d dates for %d values: give one date for each value", len(s.Dates), len(s.Values))
	}
	for i, v := range s.Values {
		if !isFinite(v) {
			return invalid.Errorf("the value on %s is %v: fill it in or leave the date out", s.point(i), v)
		}
	}
	for _, column := range s.Columns {
		if len(column.Values) != len(s.Values) {
			return invalid.Errorf("column %q has %d values for %d dates: mark each gap with NaN", column.Name, len(column.Values), len(s.Values))
		}
	}
	for i := 1; i < len(s.Dates); i++ {
		if !s.Dates[i].After(s.Dates[i-1]) {
			return invalid.Errorf("the date %s at index %d is not after %s: sort the series and give each date once",
				wording.Date(s.Dates[i]), i, wording.Date(s.Dates[i-1]))
		}
	}
	for i := 1; i < len(s.Interventions); i++ {
		if date := s.Interventions[i].Date; date.Before(s.Interventions[i-1].Date) {
			return invalid.Errorf("the intervention of %s follows a later one: sort them by date", wording.Date(date))
		}
	}
	return nil
}

// point names a point by its date or, in a series without dates, by its index.
func (s Series) point(i int) string {
	if len(s.Dates) == 0 {
		return "index " + strconv.Itoa(i)
	}
	return wording.Date(s.Dates[i])
}

func isFinite(v float64) bool { return math.Abs(v) <= math.MaxFloat64 }
