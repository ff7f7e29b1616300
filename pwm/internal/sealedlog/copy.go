package sealedlog

import (
	"context"
)

// A backup or an export replaces two files, and must be whole after a kill between
// them. So its checkpoint waits under this name, and counts from the moment at
// which the staged log is renamed.
const nextCheckpoint = CheckpointFile + ".next"

// headFile names the file with the checkpoint that counts.
func (l *Log) headFile() string {
	if l.has(nextCheckpoint) && !l.has(LogFile+staged) {
		return nextCheckpoint
	}
	return CheckpointFile
}

// settle completes an interrupted copy into the folder, or drops its checkpoint.
func (l *Log) settle() (err error) {
	switch {
	case !l.has(nextCheckpoint):
		return nil
	case l.headFile() == nextCheckpoint:
		err = l.disk.rename(l.Path(nextCheckpoint), l.Path(CheckpointFile))
	default:
		err = l.disk.remove(l.Path(nextCheckpoint))
	}
	if err != nil {
		return err
	}
	return l.disk.syncDir(l.dir)
}

// copyTo replaces the log and the checkpoint of a folder, both or neither.
// The folder's other files are written by beside, before the change.
func (l *Log) copyTo(ctx context.Context, to *Log, beside func() error) error {
	if err := to.settle(); err != nil {
		return err
	}
	if _, err := l.stageCopy(ctx, to, func(Entry) bool { return false }, nil); err != nil {
		return err
	}
	syncDir := func() error { return to.disk.syncDir(to.dir) }
	for _, step := range []func() error{
		to.guardFromGit,
		beside,
		syncDir,
		func() error { return to.writeFrom(nextCheckpoint, 0, bytesOf(l.head.Note)) },
		syncDir,
		func() error { return to.publish(LogFile) },
		syncDir,
		to.settle,
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// dropLeftovers settles the folder, and removes a staged log, which may hold
// someone who has since been erased.
func (l *Log) dropLeftovers() error {
	if err := l.settle(); err != nil || !l.has(LogFile+staged) {
		return err
	}
	return l.disk.remove(l.Path(LogFile + staged))
}
