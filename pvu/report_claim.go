package pvu

import "github.com/holdout/holdout/internal/report"

func (b reporter) claimedLevel() Level { return b.Level }

// standing says what kind of run this was.
func (b reporter) standing() []string { return nil }

func (b reporter) claim() report.Section { return report.Section{Title: "The claim"} }
