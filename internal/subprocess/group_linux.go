package subprocess

import "syscall"

// The parent-death signal ends the child even when this process is killed outright.
func init() { ownGroup.Pdeathsig = syscall.SIGKILL }
