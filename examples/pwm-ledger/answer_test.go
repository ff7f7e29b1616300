package main

import (
	"fmt"
	"testing"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/pwm"
)

func TestAnswersComeFromATerminalOrATable(t *testing.T) {
	t.Chdir(t.TempDir())
	asked := time.Now().Add(-5 * time.Hour).Truncate(time.Second)
	ledger, err := pwm.CreateLedger(t.Context(), "study", pwm.Study{Private: true}, pwm.LedgerOptions{Now: func() time.Time { return asked }})
	if err != nil {
		t.Fatal(err)
	}
	ana := forecast.Forecast{ParticipantID: "ana", Task: "focus", Time: asked, Horizon: 4 * time.Hour, Question: "Where?",
		Answers: []string{"work", "home"}, Probabilities: []float64{0.75, 0.25}, Model: "mine"}
	ben := ana
	ben.ParticipantID = "ben"
	if _, err := ledger.Seal(t.Context(), []forecast.Forecast{ana, ben}); err != nil {
		t.Fatal(err)
	}
	call(t, 0, "", "", "export --ledger study --out export")
	call(t, 1, "not an export", "2\n", "answer --ledger export --participant ana")
	call(t, 1, "say who is answering, with --participant", "2\n", "answer --ledger study")
	call(t, 0, "Saved: home", "2\n", "answer --ledger study --participant ana")

	const table = "Forecast Ref;Outcome\r\n%s;home\r\n%s;%s\r\n"
	writeFile(t, "survey.CSV", fmt.Sprintf(table, ana.Ref(), ben.Ref(), "wrok"))
	call(t, 1, "survey.CSV:3 ("+ben.Ref()+`): the outcome "wrok"`, "", "resolve --ledger study survey.CSV")
	writeFile(t, "survey.CSV", fmt.Sprintf(table, ana.Ref(), ben.Ref(), "work"))
	call(t, 0, "outcomes entered: 1 (and 1 already", "", "resolve --ledger study survey.CSV")
	writeFile(t, "survey.CSV", fmt.Sprintf(table, ana.Ref(), ben.Ref(), "home"))
	call(t, 1, "use amend", "", "resolve --ledger study survey.CSV")
	call(t, 0, "outcomes amended: 1 (and 1 already", "", "amend --ledger study --reason typo survey.CSV")
	call(t, 0, "No question is due", "", "answer --ledger study --participant ben")
	call(t, 0, "", "", "erase --ledger study --participant ben")
	call(t, 0, "outcomes entered: 0 (and 1 already", "", "resolve --ledger study survey.CSV")
}
