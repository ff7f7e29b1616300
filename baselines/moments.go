package baselines

// moments keep a mean and a variance up to date. They follow Welford's update, which stays accurate far from zero.
type moments struct {
	N, Mean float64
	// Squares is the sum of squared deviations from the mean.
	Squares float64
}

// Add takes in the next value.
func (m *moments) Add(x float64) {
	m.N++
	deviation := x - m.Mean
	m.Mean += deviation / m.N
	m.Squares += deviation * (x - m.Mean)
}

// Rescale makes it as if every value so far had been multiplied by factor.
func (m *moments) Rescale(factor float64) {
	m.Mean *= factor
	m.Squares = m.Squares * factor * factor
}
