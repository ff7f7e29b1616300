//go:build unix

package subprocess

import (
	"os"
	"syscall"
)

// killGroup ignores errors: they mean that the processes are gone already.
func killGroup(leader *os.Process) {
	syscall.Kill(-leader.Pid, syscall.SIGKILL)
	leader.Kill() // it may have left its group
}

var ownGroup = &syscall.SysProcAttr{Setpgid: true}
