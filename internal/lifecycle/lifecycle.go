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
	var closer io.Closer
	err = Recover(func() error {
		name = model.Name()
		renewer, renews := any(model).(interface{ Fresh() M })
		if !renews {
			return use(name, model, false)
		}
		instance := renewer.Fresh()
		if any(instance) == nil {
			return invalid.Errorf("its Fresh method returned nil: return a new forecaster")
		}
		closer, _ = any(instance).(io.Closer)
		return use(name, instance, true)
	})
	if closer != nil {
		err = errors.Join(err, Recover(closer.Close))
	}
	return name, err
}

// Recover returns the error of a call into a model, or its panic as an error.
func Recover(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the model panicked: %v", cause)
		}
	}()
	return call()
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
