package pwm

import (
	"runtime/debug"
	"testing"
)

func TestMain(m *testing.M) {
	// The tests make many small studies and keep none, so the default would collect all the time.
	debug.SetGCPercent(1000)
	m.Run()
}
