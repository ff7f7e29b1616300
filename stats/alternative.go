package stats

// An Alternative is what a test takes as evidence against its null hypothesis.
// The zero value means [TwoSided].
type Alternative string

// The alternatives concern the tested mean, or first − second. For two series
// of losses, Less therefore asks whether the first forecaster is better.
const (
	TwoSided Alternative = "two_sided"
	Less     Alternative = "less"
	Greater  Alternative = "greater"
)

func (a Alternative) orDefault() (Alternative, error) {
	return choiceOrDefault("Alternative", a, TwoSided, Less, Greater)
}
