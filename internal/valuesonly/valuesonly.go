// Package valuesonly marks this module's forecasters that read nothing of a
// history but its values, which spares copying dates and columns for them.
package valuesonly

// Mark is embedded in such a forecaster.
type Mark struct{}

func (Mark) readsValuesOnly() {}

// Marked is implemented by the types that embed [Mark].
type Marked interface{ readsValuesOnly() }
