// Package lifecycle takes a forecaster from Fresh to Close, in the same way for
// series and for questions about people.
package lifecycle

import (
	"errors"
	"fmt"
	"io"

	"github.com/holdout/holdout/internal/invalid"
)

// Run calls use with the forecaster to query, and returns the model's name.
// That forecaster is model.Fresh() if there is such a method, and is then closed
// if it is an [io.Closer]. A panic at any step is an error.
func Run[M interface{ Name() string }](model M, use func(name string, instance M, fresh bool) error) (name string, err error) {
	defer Recover("the model", &err)
	name = model.Name()
	renewer, renews := any(model).(interface{ Fresh() M })
	if !renews {
		return name, use(name, model, false)
	}
	instance := renewer.Fresh()
	if any(instance) == nil {
		return name, invalid.Errorf("its Fresh method returned nil: return a new forecaster")
	}
	if closer, ok := any(instance).(io.Closer); ok {
		defer func() { err = errors.Join(err, closer.Close()) }()
		defer Recover("the model", &err)
	}
	return name, use(name, instance, true)
}

// Recover, when deferred, turns a panic in a user's code into an error that names the culprit.
func Recover(culprit string, err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%s panicked: %v", culprit, cause)
	}
}

// ValuesOnly is embedded in this module's forecasters that read nothing of a
// history but its values, which spares copying dates and columns for them.
type ValuesOnly struct{}

func (ValuesOnly) readsValuesOnly() {}

// ReadsValuesOnly reports whether model embeds [ValuesOnly].
func ReadsValuesOnly(model interface{ Name() string }) bool {
	_, ok := model.(interface{ readsValuesOnly() })
	return ok
}

// A GapSkipper is a learner of this module that is told where its history
// lacks a value, so that it can keep its place in the season.
type GapSkipper interface{ SkipGap() }

// BuiltIn is embedded in this module's baselines, whose code a registration need not hash.
type BuiltIn struct{}

func (BuiltIn) builtIn() {}

// IsBuiltIn reports whether model embeds [BuiltIn].
func IsBuiltIn(model interface{ Name() string }) bool {
	_, ok := model.(interface{ builtIn() })
	return ok
}
