package pvu

// testRealTurns tests whether the series turn the way that the forecasts do. F1
// cannot tell: on a rough series any wiggle lies near a turn.
//
// Walking forward, a forecast can find every turn by repeating the series, so it must also call reversals in advance.
func (s *scoring) testRealTurns() OneSidedTest {
	test := s.testTurns(func(c *CaseResult) []float64 { return c.bendsAtTurns(s.cfg.TurningPoints.Order) })
	if h := s.cfg.WalkForward; h > 0 {
		return test.orWeaker(s.testTurns(func(c *CaseResult) []float64 { return c.movesAtReversals(h) }))
	}
	return test
}

// testTurns tests the mean of each case's figures, in its scale. A case without any counts as 0.
func (s *scoring) testTurns(figuresOf func(*CaseResult) []float64) OneSidedTest {
	means := make([]float64, len(s.units))
	for u, unit := range s.units {
		for _, i := range unit.members {
			c := &s.result.Cases[i]
			if figures := figuresOf(c); len(figures) > 0 {
				weight := float64(c.NTest) / float64(unit.nTest)
				means[u] += weight * mean(figures) / c.Scale
			}
		}
	}
	return testAboveZero(means)
}

// bendsAtTurns returns the series' bend at each turning point of the forecast, signed by the forecast's bend.
func (c *CaseResult) bendsAtTurns(order int) []float64 {
	return mapped(c.PredictedTurns, func(k int) float64 {
		return sign(bend(c.Forecast, k, order)) * zeroIfTiny(bend(c.actual(), k, order))
	})
}

// bend is how far x[k] lies above the line between the points that are order steps away.
func bend(x []float64, k, order int) float64 { return x[k] - (x[k-order]+x[k+order])/2 }

// movesAtReversals looks at the origins where the forecast moves against the last known move. It returns the series'
// moves from there, signed by the forecast's. The training part's drift is taken out, since a trend that resumes is no turn.
func (c *CaseResult) movesAtReversals(horizon int) (moves []float64) {
	values := c.Series.Values
	drift := float64(horizon) * (values[c.NTrain-1] - values[0]) / float64(c.NTrain-1)
	for t, predicted := range c.Forecast {
		last := c.NTrain + t - horizon
		direction := sign(predicted - values[last])
		if direction*sign(values[last]-values[last-1]) < 0 {
			moves = append(moves, direction*zeroIfTiny(values[last+horizon]-values[last]-drift))
		}
	}
	return moves
}
