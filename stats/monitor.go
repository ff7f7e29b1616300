package stats

import (
	"cmp"
	"fmt"
	"math"

	"gonum.org/v1/gonum/mathext"

	"github.com/holdout/holdout/internal/dist"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/monitorstate"
)

const (
	// minEffectiveSteps is the least evidence for a long-run interval.
	minEffectiveSteps = 20
	// minEachSign is how often each side must have won a step before the patience is over.
	minEachSign     = 10
	defaultPatience = 150

	maxDifference     = 1e100
	maxMonitorHorizon = 1_000_000
	maxBlocks         = 128
	// bets is the number of stakes λ = largestStake/2ᵏ behind the exact interval.
	bets         = 16
	largestStake = 0.95
)

// MonitorOptions configure a [Monitor]. The zero value is the default. Choose
// them before seeing the data.
type MonitorOptions struct {
	// Alpha is the risk of ever naming a false winner; 0 means 0.05.
	Alpha float64 `json:"alpha"`
	// Horizon is the distance, in steps, from which forecasts no longer overlap; 0 means 1.
	Horizon int `json:"horizon"`
	// End is the last step, at least 20 times Horizon; 0 means that there is none.
	// With an end, a small gain is found sooner and a large one later.
	End int `json:"end"`
	// Bound is the largest possible size of a difference; 0 means that there is none.
	// It adds an exact interval, which a winner must clear too. That takes at
	// least 4.6·Bound/|mean| steps at the default Alpha.
	Bound float64 `json:"bound"`
	// Challengers is the number of monitors that share Alpha; 0 means 1.
	Challengers int `json:"challengers"`
	// Patience gives a rare, large loss time to show. Without a Bound, no winner is
	// named before this step unless each side has been better at 10 steps.
	// 0 means 150. It is never more than End.
	Patience int `json:"patience"`
}

func (o MonitorOptions) resolve() (_ MonitorOptions, err error) {
	if o.Alpha, err = fractionOrDefault("MonitorOptions.Alpha", o.Alpha, defaultAlpha); err != nil {
		return o, err
	}
	o.Horizon = cmp.Or(o.Horizon, 1)
	o.Challengers = cmp.Or(o.Challengers, 1)
	o.Patience = cmp.Or(o.Patience, defaultPatience)
	switch {
	case o.Horizon < 1 || o.Horizon > maxMonitorHorizon:
		return o, invalid.Errorf("MonitorOptions.Horizon is %d: give a number of steps from 1 to %d", o.Horizon, maxMonitorHorizon)
	case o.End != 0 && o.End < minEffectiveSteps*o.Horizon:
		return o, invalid.Errorf("MonitorOptions.End is %d: a verdict needs at least %d steps, %d times the horizon",
			o.End, minEffectiveSteps*o.Horizon, minEffectiveSteps)
	case !(o.Bound >= 0 && o.Bound <= maxDifference):
		return o, invalid.Errorf("MonitorOptions.Bound is %v: give the largest size of a difference, up to %v, or 0 for none", o.Bound, maxDifference)
	case o.Challengers < 1 || o.Patience < 1:
		return o, invalid.Errorf("MonitorOptions.Challengers is %d and MonitorOptions.Patience is %d: neither may be negative", o.Challengers, o.Patience)
	}
	if o.End > 0 {
		o.Patience = min(o.Patience, o.End)
	}
	return o, nil
}

// A Side is one of the two forecasters that a [Monitor] compares.
type Side string

// The champion is the forecaster in use, and the challenger the one that may replace it.
const (
	Champion   Side = "champion"
	Challenger Side = "challenger"
)

// A Monitor compares two forecasters step by step, and may be looked at after
// every step: its interval covers the mean difference in loss at all looks
// together. The first interval that excludes 0 names the winner, for good.
//
// The interval is approximate. It assumes a stable mean, a finite variance and
// fading memory, and does not detect drift. docs/monitor.md has the method.
//
// A Monitor has a fixed size, and a copy is a snapshot. It passes through
// encoding/json without loss. The zero value has the default options. It is not
// safe for concurrent use.
type Monitor struct {
	opts                  MonitorOptions
	n, positive, negative int
	// spread is √Σ(d − mean)². Unlike its square, it cannot underflow.
	mean, spread, largest float64
	winner                Side
	decidedAt             int
	// blocks holds the sums of the full blocks, then that of the unfinished one.
	blocks    [maxBlocks]float64
	blockSize int
	// up and down are Σ ln(1 ± λ·d/Bound) for each stake, which must pass its threshold.
	up, down, thresholds [bets]float64
}

// NewMonitor returns a monitor that has seen nothing.
func NewMonitor(opts MonitorOptions) (*Monitor, error) {
	opts, err := opts.resolve()
	if err != nil {
		return nil, err
	}
	m := &Monitor{opts: opts, blockSize: opts.Horizon}
	h := float64(opts.Horizon)
	for k := range bets {
		m.thresholds[k] = h * math.Log(2*min(h, math.E)*float64((k+1)*(k+2))/m.alpha())
	}
	return m, nil
}

// initialize gives the zero value its defaults.
func (m *Monitor) initialize() {
	if m.blockSize == 0 {
		standard, _ := NewMonitor(MonitorOptions{})
		*m = *standard
	}
}

func (m *Monitor) alpha() float64 { return m.opts.Alpha / float64(m.opts.Challengers) }

// Update takes the next step's difference: the champion's loss minus the
// challenger's. Feed one for each period, in order of origin: its total, if periods
// differ in size. Skip a period without outcomes. An error leaves the monitor as it was.
func (m *Monitor) Update(difference float64) error {
	m.initialize()
	size, bound := math.Abs(difference), m.opts.Bound
	switch {
	case !(size <= maxDifference):
		return invalid.Errorf("step %d: the difference is %v: it must be finite and at most %v in size", m.n+1, difference, maxDifference)
	case bound > 0 && size > bound*(1+rounding):
		return invalid.Errorf("step %d: the difference is %v, beyond MonitorOptions.Bound of %v: "+
			"check the losses, or start again with a true bound", m.n+1, difference, bound)
	case m.n == m.opts.End && m.n > 0:
		return invalid.Errorf("step %d is past MonitorOptions.End: the result is final, so start a new monitor on new data", m.n+1)
	}
	m.addToBlocks(difference)
	m.n++
	n, deviation := float64(m.n), difference-m.mean
	m.mean += deviation / n
	m.spread = math.Hypot(m.spread, deviation*math.Sqrt((n-1)/n))
	m.largest = max(m.largest, size)
	if difference > 0 {
		m.positive++
	} else if difference < 0 {
		m.negative++
	}
	if bound > 0 {
		gain := largestStake * (difference / bound)
		for k := range bets {
			m.up[k] += math.Log1p(gain)
			m.down[k] += math.Log1p(-gain)
			gain /= 2
		}
	}
	if m.winner == "" {
		m.decide()
	}
	return nil
}

// addToBlocks adds step N+1, and merges the blocks in pairs when enough are full.
func (m *Monitor) addToBlocks(difference float64) {
	m.blocks[m.n/m.blockSize] += difference
	if full := (m.n + 1) / m.blockSize; full == m.blockLimit() {
		for j := range full / 2 {
			m.blocks[j] = m.blocks[2*j] + m.blocks[2*j+1]
		}
		clear(m.blocks[full/2:])
		m.blockSize *= 2
	}
}

func (m *Monitor) blockLimit() int {
	return min(maxBlocks, max(32, 4*(m.blockSize/m.opts.Horizon)))
}

func (m *Monitor) decide() {
	fit := m.fitLongRun()
	// No critical value is below the normal one, which spares most steps the exact one.
	if math.Abs(m.mean) < -mathext.NormalQuantile(m.alpha()/2)*fit.stdErr {
		return
	}
	switch low, high := m.interval(fit); {
	case low > 0:
		m.winner, m.decidedAt = Challenger, m.n
	case high < 0:
		m.winner, m.decidedAt = Champion, m.n
	}
}

func (m *Monitor) isConstant() bool {
	return m.n < 2 || m.spread <= rounding*m.largest*math.Sqrt(float64(m.n-1))
}

func (m *Monitor) isWaiting() bool {
	return m.opts.Bound == 0 && m.n < m.opts.Patience && min(m.positive, m.negative) < minEachSign
}

// interval returns the interval that decides.
func (m *Monitor) interval(fit longRunFit) (low, high float64) {
	if m.isWaiting() {
		return math.Inf(-1), math.Inf(1)
	}
	low, high = m.longRunInterval(fit)
	bound := m.opts.Bound
	if bound == 0 {
		return low, high
	}
	exactLow, exactHigh := m.exactInterval()
	if m.isConstant() {
		return exactLow, exactHigh
	}
	return max(-bound, min(low, exactLow)), min(bound, max(high, exactHigh))
}

// A longRunFit is NaN throughout while the steps are too few or all equal.
type longRunFit struct{ stdErr, effectiveSteps, skew float64 }

// fitLongRun estimates the variance of the mean from the block sums, corrected
// for the correlation of neighbouring blocks. The unfinished block counts, or
// an outlier would move the mean before it moved the variance.
func (m *Monitor) fitLongRun() longRunFit {
	if m.n < minEffectiveSteps*m.opts.Horizon || m.isConstant() {
		return longRunFit{math.NaN(), math.NaN(), math.NaN()}
	}
	n, b, full := float64(m.n), float64(m.blockSize), m.n/m.blockSize
	// The deviations are in units of the spread, so that their cubes stay in range.
	var squares, products, cubes, previous float64
	for j, sum := range m.blocks[:full+1] {
		length := b
		if j == full {
			length = float64(m.n % m.blockSize)
		}
		e := (sum - length*m.mean) / m.spread
		squares += e * e
		products += e * previous
		cubes += e * e * e
		previous = e
	}
	var r float64
	if squares > 0 {
		r = products / squares
	}
	r = max(0, min(r+(1+3*r)*b/n, 0.99))
	plain := 1 / (n - 1)
	variance := max(plain, squares/(n-b)*(1+r)/(1-r))
	total := max(squares, 1)
	return longRunFit{
		stdErr:         m.spread * math.Sqrt(variance/n),
		effectiveSteps: n / max(float64(m.opts.Horizon), variance/plain),
		skew:           cubes / (total * math.Sqrt(total)),
	}
}

// longRunInterval is widened on the side of the longer tail.
func (m *Monitor) longRunInterval(fit longRunFit) (low, high float64) {
	u := m.criticalValue(fit.effectiveSteps)
	if !isFinite(u) {
		return math.Inf(-1), math.Inf(1)
	}
	c := (2*u*u + 1) / 6
	return m.mean - fit.stdErr*(u+c*max(0, -fit.skew)), m.mean + fit.stdErr*(u+c*max(0, fit.skew))
}

// criticalValue is O'Brien and Fleming's boundary if there is an end, and
// otherwise that of a normal mixture of Student's t.
func (m *Monitor) criticalValue(effectiveSteps float64) float64 {
	if !(effectiveSteps >= minEffectiveSteps) {
		return math.Inf(1)
	}
	alpha, df := m.alpha(), effectiveSteps/2
	if end := m.opts.End; end > 0 {
		return -dist.TQuantile(alpha/4, df) * math.Sqrt(float64(end)/float64(m.n))
	}
	w := 50 / (50 + effectiveSteps)
	logA := math.Log(alpha*alpha*w) / (df + 1)
	a := math.Exp(logA)
	if a <= w {
		return math.Inf(1)
	}
	return math.Sqrt(df * -math.Expm1(logA) / (a - w))
}

// exactInterval rests on Π(1 + λd)·exp(−λΣμ) being a supermartingale along each
// of Horizon interleaved streams, where μ is the expectation of d at its origin.
// Ville's inequality gives each stream a p-value, min(Horizon, e) times their
// geometric mean is one too, and stake k on each side gets α/(2(k+1)(k+2)).
func (m *Monitor) exactInterval() (low, high float64) {
	low, high = -1, 1
	stakes := largestStake * float64(m.n)
	for k := range bets {
		low = max(low, (m.up[k]-m.thresholds[k])/stakes)
		high = min(high, (m.thresholds[k]-m.down[k])/stakes)
		stakes /= 2
	}
	return low * m.opts.Bound, high * m.opts.Bound
}

// MonitorResult is where a [Monitor] stands.
type MonitorResult struct {
	// Winner is empty until it is decided, at the step DecidedAt, counted from 1.
	Winner    Side `json:"winner"`
	DecidedAt int  `json:"decided_at"`

	N int `json:"n"`
	// Mean is the champion's mean loss minus the challenger's: the challenger's gain.
	Mean float64 `json:"mean"`
	// Low and High bound it at all looks together. They are infinite, or ±Bound,
	// while there is too little evidence, and can become so again.
	Low  float64 `json:"low"`
	High float64 `json:"high"`

	// LongRunLow and LongRunHigh are the approximate interval, whatever the patience.
	LongRunLow  float64 `json:"long_run_low"`
	LongRunHigh float64 `json:"long_run_high"`
	// ExactLow and ExactHigh are NaN without a Bound. Under any dependence they
	// cover the average so far of each difference's expectation at its origin.
	// Low and High span both intervals, or this one alone if all steps are equal.
	ExactLow  float64 `json:"exact_low"`
	ExactHigh float64 `json:"exact_high"`
	// StdErr and Skew are those of Mean, and EffectiveSteps is the number of
	// independent steps that N is worth. They are NaN before 20 horizons.
	StdErr         float64 `json:"std_err"`
	Skew           float64 `json:"skew"`
	EffectiveSteps float64 `json:"effective_steps"`

	// Options have their defaults filled in.
	Options MonitorOptions `json:"options"`
	// Warnings has at most one entry. Its code is "few_steps", "degenerate" or
	// "one_sided" if that stands in the way of a verdict, and "reversed" if Mean
	// no longer favours the winner.
	Warnings []Warning `json:"warnings,omitempty"`
}

// Result returns where the monitor stands. Looking changes nothing.
func (m *Monitor) Result() MonitorResult {
	m.initialize()
	fit := m.fitLongRun()
	r := MonitorResult{
		Winner: m.winner, DecidedAt: m.decidedAt, N: m.n, Mean: m.mean, ExactLow: math.NaN(), ExactHigh: math.NaN(),
		StdErr: fit.stdErr, Skew: fit.skew, EffectiveSteps: fit.effectiveSteps, Options: m.opts, Warnings: m.warnings(fit),
	}
	r.Low, r.High = m.interval(fit)
	r.LongRunLow, r.LongRunHigh = m.longRunInterval(fit)
	if m.opts.Bound > 0 {
		r.ExactLow, r.ExactHigh = m.exactInterval()
	}
	if m.n == 0 {
		r.Mean = math.NaN()
	}
	return r
}

func (m *Monitor) warnings(fit longRunFit) []Warning {
	switch least := minEffectiveSteps * m.opts.Horizon; {
	case m.winner == Challenger && m.mean <= 0, m.winner == Champion && m.mean >= 0:
		return []Warning{{"reversed", "the mean has since changed sides, so the difference may not be stable: start a new monitor"}}
	case m.winner != "":
	case m.n < least:
		return []Warning{{"few_steps", fmt.Sprintf("a verdict needs at least %d steps", least)}}
	case m.isConstant():
		return []Warning{{codeDegenerate, "the difference in loss has never varied"}}
	case fit.effectiveSteps < minEffectiveSteps:
		return []Warning{{"few_steps", fmt.Sprintf(
			"the steps are so correlated that they count as %d, and a verdict needs %d",
			int(fit.effectiveSteps), minEffectiveSteps)}}
	case m.isWaiting():
		return []Warning{{"one_sided", fmt.Sprintf("a rare, large loss may not have shown yet, "+
			"so a verdict waits until each side has been better %d times, or until step %d",
			minEachSign, m.opts.Patience)}}
	}
	return nil
}

func (m *Monitor) stored() monitorstate.Pair {
	s := monitorstate.Pair{
		Options: monitorstate.Options(m.opts),
		N:       m.n, Mean: m.mean, Spread: m.spread, Largest: m.largest, Positive: m.positive, Negative: m.negative,
		Winner: string(m.winner), DecidedAt: m.decidedAt, Blocks: m.blocks[:m.n/m.blockSize+1],
	}
	if m.opts.Bound > 0 {
		s.Up, s.Down = m.up[:], m.down[:]
	}
	return s
}

// MarshalJSON writes the whole state, with a format version and a checksum.
func (m Monitor) MarshalJSON() ([]byte, error) {
	m.initialize()
	return monitorstate.Marshal(m.stored())
}

// UnmarshalJSON takes on a saved state, with its options. Damaged or newer
// state is an error that leaves the monitor as it was.
func (m *Monitor) UnmarshalJSON(data []byte) error {
	saved, err := monitorstate.Unmarshal[monitorstate.Pair](data)
	if err != nil {
		return err
	}
	loaded, err := NewMonitor(MonitorOptions(saved.Options))
	if err != nil || saved.N < 0 {
		return monitorstate.Damaged("its options or its count are out of range")
	}
	loaded.n, loaded.positive, loaded.negative = saved.N, saved.Positive, saved.Negative
	loaded.mean, loaded.spread, loaded.largest = saved.Mean, saved.Spread, saved.Largest
	loaded.winner, loaded.decidedAt = Side(saved.Winner), saved.DecidedAt
	for loaded.n/loaded.blockSize >= loaded.blockLimit() {
		loaded.blockSize *= 2
	}
	want := loaded.stored()
	if len(saved.Blocks) != len(want.Blocks) || len(saved.Up) != len(want.Up) || len(saved.Down) != len(want.Down) {
		return monitorstate.Damaged("its sums do not fit its count")
	}
	copy(loaded.blocks[:], saved.Blocks)
	copy(loaded.up[:], saved.Up)
	copy(loaded.down[:], saved.Down)
	*m = *loaded
	return nil
}
