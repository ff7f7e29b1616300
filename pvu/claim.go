package pvu

// A Claim is what a run may assert in public. [Evaluate] leaves it zero.
type Claim struct {
	// RunID is the name of the output folder (§7).
	RunID string `json:"run_id"`
	// Level is the level earned. It is never above the level by the numbers.
	Level Level `json:"level"`
}
