package stats

// A Warning qualifies a result: the figure was computed, but there is a reason
// to doubt it. Every package of this module reports caveats with this type.
type Warning struct {
	// Code is a stable snake_case name for programs to match on.
	Code string `json:"code"`
	// Message says what is wrong and what would mend it. Its wording may change.
	Message string `json:"message"`
}

// String returns the message.
func (w Warning) String() string { return w.Message }
