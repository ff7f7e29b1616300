package stats

// Progress is told how far long work has come: done of total steps of the
// named stage, with total 0 when it is not known. Calls never overlap. A nil
// Progress is allowed everywhere.
type Progress func(stage string, done, total int)
