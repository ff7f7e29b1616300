//go:build !unix

package subprocess

import (
	"os"
	"syscall"
)

var ownGroup *syscall.SysProcAttr

// killGroup ends only the child itself, as there are no process groups here.
func killGroup(leader *os.Process) { leader.Kill() }
