package forecast

import "github.com/holdout/holdout/stats"

// Progress is told how far long work has come. It is the same type in every package.
type Progress = stats.Progress
