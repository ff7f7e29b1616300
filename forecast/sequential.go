package forecast

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
	"github.com/holdout/holdout/stats"
)

// A Replay is one model's run through a [Monitor] against the baseline.
type Replay struct {
	// Mean, Low and High are those of [stats.MonitorResult] at each of [Comparison.Periods].
	// An end is NaN while the interval is unbounded.
	Mean []float64 `json:"mean"`
	Low  []float64 `json:"low"`
	High []float64 `json:"high"`
}

// replay answers the comparison with a monitor for each model, in place of the tests.
// Periods are never merged, so that a longer table cannot change an earlier step.
func (c *Comparison) replay(ctx context.Context, p *panel) error {
	offered := p.completePeriods()
	rows := slices.DeleteFunc(slices.Clone(offered), p.isLeftOut)
	horizon, err := p.steadyOverlap(rows)
	if err != nil {
		return err
	}
	names := slices.DeleteFunc(p.names(), func(name string) bool { return name == c.Baseline })
	challengers, err := newChallengers(names, stats.MonitorOptions{Alpha: c.Alpha, Horizon: horizon})
	if err != nil {
		return err
	}
	ends := p.shownPeriods()
	statuses := make([]ChallengerStatus, len(challengers))
	charged := map[string]bool{}
	for k, fresh := range challengers {
		i := slices.IndexFunc(c.Models, func(s Standing) bool { return s.Name == fresh.Name })
		model := &c.Models[i]
		if err := ctx.Err(); err != nil {
			return err
		}
		totals, counts := p.excessByPeriod(rows, p.baseline, p.models[i])
		if statuses[k], model.Replay, err = p.feed(fresh, totals, counts, ends); err != nil {
			return err
		}
		denied, err := p.chargeReplay(&statuses[k], fresh, p.models[i], offered)
		if err != nil {
			return err
		}
		charged[denied] = true
		// A winner that has since fallen behind keeps its verdict, but is not to be promoted.
		r := statuses[k].Result
		model.Skill, model.BeatsBaseline = 1-model.RelativeLoss, r.Winner == stats.Challenger && r.Mean > 0
		model.AgainstBaseline = VerdictNotShown
		if model.BeatsBaseline {
			model.AgainstBaseline = VerdictBetter
		} else if r.Winner == stats.Champion && r.Mean < 0 {
			model.AgainstBaseline = VerdictWorse
		}
	}
	var last time.Time
	for _, r := range rows {
		if at := p.periodTime(int(r.period)); last.IsZero() || at.After(last) {
			last = at
		}
	}
	status := newMonitorStatus(c.Baseline, c.Loss, statuses, last)
	c.Monitor, c.Summary = &status, status.Summary
	c.Design, c.Calibrated = DesignOverTime, true
	c.Units, c.Horizon = status.Periods, horizon
	c.Independence = fmt.Sprintf("Each period's total difference in loss is one step of the monitor, and forecasts span %s.", wording.Count(horizon, "period"))
	if waiting := len(p.rows) - len(rows); waiting > 0 {
		p.warn("open_periods", "the monitor waits with %s of the latest periods, whose outcomes may not all be in", wording.Count(waiting, "target"))
	}
	c.concludeReplay()
	c.listWinners(p, charged)
	return nil
}

func (c *Comparison) concludeReplay() {
	for _, challenger := range c.Monitor.Challengers {
		r := challenger.Result
		if r.Winner != "" && (c.DecidedAt == nil || r.DecidedAt < *c.DecidedAt) {
			c.DecidedAt = &r.DecidedAt
		}
		if len(c.Models) == 2 && r.Winner != "" && (r.Winner == stats.Challenger) == (r.Mean > 0) {
			c.Best = c.Baseline
			if r.Winner == stats.Challenger {
				c.Best = challenger.Name
			}
			c.Winner = c.Best
		}
	}
}

// completePeriods returns the offered rows of the periods that can gain no more outcomes:
// those whose longest forecast has come due. Where a date has several rows, the
// last date may still be coming in.
func (p *panel) completePeriods() []row {
	last, lead, several := math.Inf(-1), 0.0, p.table.Events
	for _, r := range p.rows {
		last, several = max(last, p.date(r)), several || r.series != p.rows[0].series
		if p.hasOrigins {
			lead = max(lead, p.date(r)-p.origin(r))
		}
	}
	return slices.DeleteFunc(slices.Clone(p.offered), func(r row) bool {
		due := p.periods[r.period] + lead
		return due > last || several && due == last
	})
}

// steadyOverlap returns the monitor's horizon. It must show in the first periods
// already, or a longer table would have changed the earlier steps.
func (p *panel) steadyOverlap(rows []row) (int, error) {
	periods, _ := p.stretches(rows)
	among := func(first int) int { return max(overlap(periods[:min(first, len(periods))]), p.opts.Horizon) }
	all := among(len(periods))
	// No verdict comes before 20 horizons.
	if early := among(20 * among(20)); early < all {
		return 0, invalid.Errorf("forecasts overlap across %s at first and across %d later: set CompareOptions.Horizon to %d or more, in every run from now on",
			wording.Count(early, "period"), all, all)
	}
	return all, nil
}

// chargeReplay has a winner with gaps win again with the charge, in a fresh monitor.
// If it does not, the verdict is taken out of the status, and its name is returned.
func (p *panel) chargeReplay(status *ChallengerStatus, fresh challenger, model *entrant, offered []row) (denied string, err error) {
	r := &status.Result
	winner, rival, sign := model, p.baseline, -1.0
	if r.Winner == stats.Champion {
		winner, rival, sign = rival, winner, 1
	}
	if r.Winner == "" || winner.skipped == 0 {
		return "", nil
	}
	rows, excess, _ := p.withSkipped(offered, winner, rival)
	periods := make([][]float64, len(p.periods))
	for _, target := range rows {
		periods[target.period] = append(periods[target.period], excess[target.index])
	}
	fillWithWorstSoFar(periods)
	totals, counts := make([]float64, len(periods)), make([]float64, len(periods))
	for period, own := range periods {
		totals[period], counts[period] = sign*sum(own), float64(len(own))
	}
	charged, _, err := p.feed(fresh, totals, counts, nil)
	leadIsGone := sign*r.Mean < 0 && sign*charged.Result.Mean >= 0
	if charged.Result.Winner != r.Winner || leadIsGone {
		r.Winner, r.DecidedAt, r.Warnings, status.DecidedAt = "", 0, nil, time.Time{}
		return winner.name, err
	}
	if charged.DecidedAt.After(status.DecidedAt) {
		r.DecidedAt, status.DecidedAt = charged.Result.DecidedAt, charged.DecidedAt
	}
	return "", err
}

// feed gives the monitor each period's total gain, so that it tests the mean over targets.
// The unit is the first period's number of targets, which no later period changes.
func (p *panel) feed(c challenger, totals, counts []float64, ends []int) (ChallengerStatus, *Replay, error) {
	finite := func(x float64) float64 { return x + (x - x) } // NaN for ±Inf
	replay := new(Replay)
	var unit float64
	for period, total := range totals {
		if counts[period] > 0 {
			unit = cmp.Or(unit, counts[period])
			if err := c.update(p.periodTime(period), total/unit); err != nil {
				return ChallengerStatus{}, nil, err
			}
		}
		if k := len(replay.Mean); k < len(ends) && ends[k] == period {
			r := c.Monitor.Result()
			replay.Mean = append(replay.Mean, r.Mean)
			replay.Low = append(replay.Low, finite(r.Low))
			replay.High = append(replay.High, finite(r.High))
		}
	}
	return c.status(), replay, nil
}
