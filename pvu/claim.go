package pvu

// A Claim is what a run may assert in public. [Run] fills it in, and
// [Evaluate] leaves it zero.
type Claim struct {
	// RunID is the name of the output folder (§7).
	RunID   string  `json:"run_id"`
	RunKind RunKind `json:"run_kind,omitempty"`
	// Level is the level earned. It is never above the level by the numbers.
	Level Level `json:"level"`
	// ClaimCriteria are what a level needs beyond the numbers.
	ClaimCriteria []Criterion `json:"claim_criteria,omitempty"`

	// RegistrationID and RegisteredBy are empty unless the run is registered.
	RegistrationID string `json:"registration,omitempty"`
	RegisteredBy   string `json:"registered_by,omitempty"`
	// Leaks are the rules of §3 that a registered run broke. A run without any is clean.
	Leaks []Leak `json:"leaks,omitempty"`
	// UnfinishedAttempts counts the registration's earlier walk-forward runs
	// that showed test values to the model and ended without a result.
	UnfinishedAttempts int `json:"unfinished_attempts,omitzero"`
	// Amendments name the cases whose descriptive metadata changed after registration.
	Amendments []string `json:"amendments,omitempty"`
	// Deviations are the user's own words on where the run departed from its plan.
	Deviations []string `json:"deviations,omitempty"`
	// Replication is nil unless one was offered.
	Replication *Replication `json:"replication,omitempty"`
}

// RunKind says what a run scored, and under what terms.
type RunKind string

// A rehearsal scores the end of the training part. The other two kinds open
// the test part, and only a registered run can earn a level.
const (
	RunRehearsal   RunKind = "rehearsal"
	RunExploratory RunKind = "exploratory"
	RunRegistered  RunKind = "registered"
)

// A Leak is a broken rule of §3.
type Leak struct {
	// Rule is the rule's number, from 1 to 5.
	Rule int `json:"rule"`
	// Code is the rule's stable name: early_look, adjusted_after_results,
	// cases_selected, repeated_run or test_values_in_prompt.
	Code    string `json:"code"`
	Message string `json:"message"`
	// Cases are the ids of the run's cases that it concerns, sorted.
	Cases []string `json:"cases,omitempty"`
}

// A Replication is what was found in the archive offered as a run's external
// replication, which Gold needs.
type Replication struct {
	RegistrationID string `json:"registration"`
	// By is the name in its registration. Who that is rests on their word.
	By    string `json:"by"`
	Level Level  `json:"level"`
	// Recomputed is true when its figures were recomputed from its cases. Without
	// the cases, its files were only checked against their own manifest.
	Recomputed bool `json:"recomputed"`
	// Problems say why it does not count. It counts when there are none.
	Problems []string `json:"problems"`
}
