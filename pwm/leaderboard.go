package pwm

import (
	"cmp"
	"context"
	"math"
	"slices"
)

// leaderboard ranks the systems, whose cards and results are in the same order.
func (p *panel) leaderboard(ctx context.Context, cards []*scorecard, systems []System) (Leaderboard, error) {
	board := Leaderboard{Confidence: 1 - p.opts.Alpha}
	if err := p.rank(ctx, &board, cards, systems); err != nil {
		return Leaderboard{}, err
	}
	err := p.comparePairs(ctx, &board, cards, systems)
	return board, err
}

// maxPairDraws is the most that stats allows by default.
const maxPairDraws = 10_000_000

// comparePairs splits α among the pairs (Bonferroni), so that the chance of any
// false Clear is at most α however many systems there are.
func (p *panel) comparePairs(ctx context.Context, board *Leaderboard, cards []*scorecard, systems []System) error {
	alpha := p.opts.Alpha / float64(max(1, len(cards)*(len(cards)-1)/2))
	board.PairConfidence = 1 - alpha
	for i := range cards {
		for k := i + 1; k < len(cards); k++ {
			first, second := cards[i], cards[k]
			c := p.contestOf(first, second)
			if !p.publishable(c, max(systems[i].People, systems[k].People)) {
				continue
			}
			if c.total.bits < 0 {
				first, second, c = second, first, p.contestOf(second, first)
			}
			c.draws = max(c.draws, int(min(2/alpha, maxPairDraws))) // with fewer, no draw lies in a tail
			interval, err := c.interval(ctx, alpha)
			if err != nil {
				return err
			}
			clear := interval.Days >= p.opts.daysNeeded(c.horizon) && interval.Low > negligibleBits
			board.Differences = append(board.Differences, Difference{first.id, second.id, interval, clear})
		}
	}
	return nil
}

// publishable keeps shared instances from singling out a few people of a panel
// that is otherwise large enough to be anonymous.
func (p *panel) publishable(c *contest, panelPeople int) bool {
	return c.total.n > 0 && (c.headcount() >= p.opts.MinCellPeople || panelPeople < p.opts.MinCellPeople)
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
		c, logScores := p.newContest(0), 0.0
		for _, s := range card.scored {
			if int(forecasters[s.row]) == len(cards) {
				c.add(s, p.rows[s.row].r2Loss)
				c.horizon, logScores = max(c.horizon, p.horizon(s.row)), logScores+s.loss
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
		board.Scored, board.Days, board.People = interval.Scored, interval.Days, c.headcount()
		board.Standings = append(board.Standings, Standing{SystemID: card.id, LogScoreBits: logScores / float64(c.total.n), R2: interval})
	}
	slices.SortStableFunc(board.Standings, func(a, b Standing) int { return cmp.Compare(a.LogScoreBits, b.LogScoreBits) })
	for i := range board.Standings {
		board.Standings[i].Rank = i + 1
		if i > 0 && math.Abs(board.Standings[i].LogScoreBits-board.Standings[i-1].LogScoreBits) <= negligibleBits {
			board.Standings[i].Rank = board.Standings[i-1].Rank
		}
	}
	return nil
}
