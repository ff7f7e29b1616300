package pvu

import "github.com/holdout/holdout/forecast"

// An Identity is what a registration freezes about a model.
type Identity struct {
	Name string    `json:"name"`
	Kind ModelKind `json:"kind"`
	// Version is whatever the model's author declares.
	Version string `json:"version,omitempty"`
	// Settings are everything else that can change a forecast, in a fixed order.
	// They hold no secret.
	Settings []Setting `json:"settings,omitempty"`
	// Prompt is the instruction given to an LLM.
	Prompt string `json:"prompt,omitempty"`
	// Files are the paths of the model's code and weights. A registration holds their hashes.
	Files []string `json:"files,omitempty"`
	// LLM is true for a model that shows its queries to a language model.
	LLM bool `json:"llm"`
	// Stochastic asks for the five-seed consistency check of §6.
	Stochastic bool `json:"stochastic"`
}

// A Setting is one named parameter of a model.
type Setting struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// ModelKind says where a model's forecasts come from.
type ModelKind string

// The kinds of model.
const (
	KindGo      ModelKind = "go"
	KindCommand ModelKind = "command"
	KindLLM     ModelKind = "llm"
	KindTable   ModelKind = "table"
)

// An Identifier is a model that says more about itself than its name.
type Identifier interface {
	Identity() Identity
}

// identify returns a model's identity. A model that declares none is Go code with a name.
func identify(model forecast.SeriesForecaster) Identity {
	var id Identity
	if m, ok := model.(Identifier); ok {
		id = m.Identity()
	}
	if id.Name == "" {
		id.Name = model.Name()
	}
	if id.Kind == "" {
		id.Kind = KindGo
	}
	return id
}
