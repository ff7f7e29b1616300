package pwm

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/holdout/holdout/internal/dist"
	"github.com/holdout/holdout/internal/parallel"
)

// leaderboard ranks the systems, whose cards and results are in the same order.
func (p *panel) leaderboard(ctx context.Context, cards []*scorecard, systems []System) (Leaderboard, error) {
	board := Leaderboard{Confidence: 1 - p.opts.Alpha}
	if err := p.rank(ctx, &board, cards, systems); err != nil {
		return board, err
	}
	err := p.comparePairs(ctx, &board, cards, systems)
	return board, err
}

// comparePairs splits α among the pairs (Bonferroni), so that the chance of any
// false Clear is at most α however many systems there are.
func (p *panel) comparePairs(ctx context.Context, board *Leaderboard, cards []*scorecard, systems []System) error {
	alpha := p.opts.Alpha / float64(max(1, len(cards)*(len(cards)-1)/2))
	board.PairConfidence = 1 - alpha
	after := make([][]Difference, len(cards))
	err := parallel.For(ctx, len(cards), p.opts.Workers, func(_, i int) error {
		for k := i + 1; k < len(cards); k++ {
			first, second := cards[i], cards[k]
			c := p.compare(first, second)
			if !p.publishable(c, max(systems[i].People, systems[k].People)) {
				continue
			}
			if c.total.bits < 0 {
				first, second = second, first
				c = p.compare(first, second)
			}
			interval, err := c.pairInterval(ctx, alpha)
			if err != nil {
				return err
			}
			isClear := interval.Days >= p.opts.daysNeeded(c.horizon) && interval.Low > negligibleBits
			after[i] = append(after[i], Difference{First: first.id, Second: second.id, Interval: interval, Clear: isClear})
		}
		return nil
	})
	board.Differences = slices.Concat(after...)
	return err
}

// pairInterval is the interval at a level that may be too fine for the draws:
// with under 2/α of them, none lies in a tail. It then takes the finest interval
// that the draws resolve, and widens it as Student's t would widen.
func (c *comparison) pairInterval(ctx context.Context, alpha float64) (Interval, error) {
	needed := int(min(2/alpha, math.MaxInt32))
	if needed <= max(c.draws, DefaultSettings().Draws) {
		c.draws = max(c.draws, needed)
		return c.interval(ctx, alpha)
	}
	c.draws = max(c.draws, DefaultSettings().Draws)
	finest := 2 / float64(c.draws)
	interval, err := c.interval(ctx, finest)
	if runs := (interval.Days + interval.Run - 1) / max(1, interval.Run); runs > 1 {
		factor := dist.TQuantile(1-alpha/2, float64(runs-1)) / dist.TQuantile(1-finest/2, float64(runs-1))
		interval.Low = interval.Bits - factor*(interval.Bits-interval.Low)
		interval.High = interval.Bits + factor*(interval.High-interval.Bits)
	}
	return interval, err
}

// publishable keeps shared instances from singling out a few people of a panel
// that is otherwise large enough to be anonymous.
func (p *panel) publishable(c *comparison, panelPeople int) bool {
	return c.total.n > 0 && (c.countPeople() >= p.opts.MinCellPeople || panelPeople < p.opts.MinCellPeople)
}

func (p *panel) rank(ctx context.Context, board *Leaderboard, cards []*scorecard, systems []System) error {
	forecasters, mostPeople := make([]int32, len(p.rows)), 0
	for i, card := range cards {
		for _, s := range card.scored {
			forecasters[s.row]++
		}
		mostPeople = max(mostPeople, systems[i].People)
	}
	for i, card := range cards {
		c, logScores := p.newComparison(), 0.0
		for _, s := range card.scored {
			if int(forecasters[s.row]) == len(cards) {
				c.add(s, p.rows[s.row].r2Loss)
				c.horizon = max(c.horizon, p.horizon(s.row))
				logScores += s.loss
			}
		}
		if !p.publishable(c, mostPeople) {
			return nil
		}
		interval := systems[i].Skill.R2.Interval
		if c.total.n != systems[i].Scored || systems[i].Alpha != p.opts.Alpha {
			var err error
			if interval, err = c.interval(ctx, p.opts.Alpha); err != nil {
				return err
			}
		}
		board.Scored, board.Days, board.People = interval.Scored, interval.Days, c.countPeople()
		board.Standings = append(board.Standings, Standing{SystemID: card.id, LogScoreBits: logScores / float64(c.total.n), R2: interval})
	}
	slices.SortStableFunc(board.Standings, func(a, b Standing) int { return cmp.Compare(a.LogScoreBits, b.LogScoreBits) })
	for i := range board.Standings {
		board.Standings[i].Rank = i + 1
		if i > 0 && math.Abs(board.Standings[i].LogScoreBits-board.Standings[i-1].LogScoreBits) <= negligibleBits {
			board.Standings[i].Rank = board.Standings[i-1].Rank
		}
	}
	var err error
	board.Tiers, err = p.compareTiers(ctx, cards, func(row int32) bool { return int(forecasters[row]) == len(cards) })
	return err
}
