package pwm

// A Verdict is the outcome of one gate, or of all of them together.
type Verdict string

// The verdicts.
const (
	Pass         Verdict = "pass"
	Fail         Verdict = "fail"
	Inconclusive Verdict = "inconclusive"
)

// A Gate is a decision with its grounds in words. The wording may change.
type Gate struct {
	Verdict Verdict `json:"gate"`
	// Needed and Found are phrases: what passing takes, and what was measured.
	Needed string `json:"needed"`
	Found  string `json:"found"`
	// Advice says in whole sentences what to do about a miss, More included.
	// It is empty for a pass.
	Advice string `json:"advice"`
	// More is the further data that an undecided gate needs.
	More Shortfall `json:"more"`
}

// A Shortfall is an amount of further data. Days and Forecasts are the same
// amount, at the study's pace so far. It is zero when more data would not help.
type Shortfall struct {
	Days      int `json:"days"`
	Forecasts int `json:"forecasts"`
	People    int `json:"people"`
	// Projected means that the amount is no fixed minimum but an estimate,
	// which supposes that the figures so far hold.
	Projected bool `json:"projected"`
}

// An Interval is a mean gain in bits a forecast, with its day-blocked interval.
// An end that is infinite or undefined is NaN.
type Interval struct {
	Bits   float64 `json:"bits"`
	StdErr float64 `json:"se"`
	Low    float64 `json:"low"`
	High   float64 `json:"high"`
	Scored int     `json:"n_scored"`
	Days   int     `json:"n_days"`
	// Run is the number of consecutive days that were resampled together.
	Run int `json:"run_days"`
}

// A Gain is the skill against one baseline: its log score less the system's.
type Gain struct {
	// Baseline is "R1", "R2" or the name of an added baseline.
	Baseline string `json:"baseline"`
	// Interval is about the people in the study.
	Interval
	// GeneralLow and GeneralHigh bound the skill for people in general.
	GeneralLow  float64 `json:"general_low"`
	GeneralHigh float64 `json:"general_high"`
	// BaselineLogScoreBits is the baseline's log score on the same instances.
	BaselineLogScoreBits float64 `json:"baseline_log_score_bits"`
}

// Skill is the gate that asks whether the system beats every baseline.
type Skill struct {
	Gate
	// Confidence is the coverage of the intervals.
	Confidence float64 `json:"confidence"`
	// R1 is the population's prior, and R2 the person's own routine.
	R1    Gain   `json:"r1"`
	R2    Gain   `json:"r2"`
	Added []Gain `json:"added"`
}

// Calibration is the gate that asks whether stated probabilities come true
// that often. stats.BinnedCalibration defines its figures.
type Calibration struct {
	Gate
	Error    float64 `json:"error"`
	Debiased float64 `json:"debiased"`
	Low      float64 `json:"low"`
	High     float64 `json:"high"`
	// Bins are the ten bins of the reliability diagram; none if nothing is scored.
	Bins []ReliabilityBin `json:"bins"`
}

// A ReliabilityBin holds the (forecast, answer) pairs whose probability lies
// between From and To. An empty bin's figures are NaN.
type ReliabilityBin struct {
	From            float64 `json:"from"`
	To              float64 `json:"to"`
	Count           int     `json:"count"`
	MeanProbability float64 `json:"mean_probability"`
	// Frequency is the share of the pairs that came true. Low and High are its band.
	Frequency float64 `json:"frequency"`
	Low       float64 `json:"low"`
	High      float64 `json:"high"`
	// Withheld is as for a [Cell]: the count is 0 and the figures are NaN.
	Withheld bool `json:"withheld"`
}

// Permutation is the gate that asks whether the skill belongs to the right people.
type Permutation struct {
	Gate
	// Statistic is how many bits better forecasts fit their own person than
	// the other people of the same slot.
	Statistic float64 `json:"statistic"`
	P         float64 `json:"p"`
	// Draws is the number of permutations tried; Exact means that is all of them.
	Draws int  `json:"draws"`
	Exact bool `json:"exact"`
	// WrongPersonBits is the skill against R2 when forecasts are scored on
	// other people's outcomes.
	WrongPersonBits float64 `json:"wrong_person_bits"`
	// MatchedShare is the share of scored forecasts that had someone to swap with.
	MatchedShare float64 `json:"matched_share"`
	// SharedBits is the skill against R2 that can be had from the system's
	// forecasts for other people. It needs answers that people have in common,
	// and covers only the CommonLabelShare of the scored forecasts that do.
	SharedBits       float64 `json:"shared_bits"`
	CommonLabelShare float64 `json:"common_label_share"`
	// Null is the histogram of the statistic over the permutations, in bins of
	// equal width. It is one bin of no width when they all give the same.
	Null []NullBin `json:"null"`
}

// A NullBin counts the permutations whose statistic lies between From and To.
type NullBin struct {
	From  float64 `json:"from"`
	To    float64 `json:"to"`
	Count int     `json:"count"`
}
