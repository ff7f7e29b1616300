package casefmt

import (
	"bytes"
	"fmt"
	"strings"
	"time"

	"github.com/holdout/holdout/casefmt/internal/dates"
	"github.com/holdout/holdout/casefmt/internal/jsonscan"
	"github.com/holdout/holdout/casefmt/internal/numbers"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
)

var (
	forecastFields = setOf(participantID, forecastTime, horizon, task, question, answerSpace, probabilities, model, evidenceTier, protocolVersion)
	outcomeFields  = setOf(participantID, forecastRef, task, resolutionTime, resolved, outcome, answerSpace, resolutionMethod, adjudication, protocolVersion)
	evidenceFields = setOf(participantID, evidenceTime, evidenceTier, evidenceKind, content, protocolVersion, formatVersion)

	forecastRecords = &recordKind[forecast.Forecast]{"forecast", forecastFields, setOf(forecastRef), (*decoder).forecast}
	outcomeRecords  = &recordKind[forecast.Outcome]{"outcome", outcomeFields, setOf(forecastTime), (*decoder).outcome}
	questionRecords = &recordKind[forecast.Question]{"question", forecastFields | setOf(formatVersion), setOf(forecastRef), (*decoder).ownQuestion}
	evidenceRecords = &recordKind[forecast.Evidence]{"evidence", evidenceFields, setOf(forecastRef, forecastTime), (*decoder).evidence}
)

func (d *decoder) question() (forecast.Question, *answerList) {
	q := forecast.Question{
		ParticipantID: d.required(participantID),
		Time:          d.instant(forecastTime),
		Horizon:       d.duration(horizon),
		Task:          d.required(task),
		Text:          d.optional(question),
	}
	answers := d.answerList()
	if answers != nil {
		q.Answers = answers.labels
	}
	return q, answers
}

func (d *decoder) ownQuestion() forecast.Question {
	d.checkFormatVersion()
	q, _ := d.question()
	return q
}

func (d *decoder) forecast() forecast.Forecast {
	q, answers := d.question()
	f := forecast.Forecast{
		ParticipantID: q.ParticipantID, Task: q.Task, Time: q.Time, Horizon: q.Horizon, Question: q.Text, Answers: q.Answers,
		Probabilities: d.probabilities(answers),
		Model:         d.required(model),
		EvidenceTier:  d.optional(evidenceTier),
	}
	if f.EvidenceTier == "" {
		d.oddities.noTier = 1
	}
	if d.problems == nil {
		blamed := probabilities // all that is left to break is their sum
		if f.Time.IsZero() {
			blamed = forecastTime
		}
		d.breaks(blamed, f.Validate())
	}
	f.Position = d.at
	return f
}

// breaks records a rule that the record breaks, whose message ends in a remedy.
func (d *decoder) breaks(f field, err error) {
	if err != nil {
		message := err.Error()
		cause, remedy := message, "correct it"
		if i := strings.LastIndex(message, ": "); i >= 0 {
			cause, remedy = message[:i], message[i+2:]
		}
		d.refuse(f, invalid.New(cause, remedy))
	}
}

func (d *decoder) outcome() forecast.Outcome {
	o := forecast.Outcome{ParticipantID: d.required(participantID), Task: d.required(task)}
	if d.has(forecastRef) && o.ParticipantID != "" && o.Task != "" {
		var err error
		o.ForecastTime, err = d.refTime(o.ParticipantID, o.Task)
		d.refuse(forecastRef, err)
	}
	if d.has(resolved) {
		var err error
		o.Resolved, err = d.resolved()
		d.refuse(resolved, err)
	}
	if o.Resolved || d.optional(resolutionTime) != "" {
		o.ResolutionTime = d.instant(resolutionTime)
	}
	o.Answer, o.ResolutionMethod, o.Adjudication = d.optional(outcome), d.optional(resolutionMethod), d.optional(adjudication)
	if answers := d.answerList(); answers != nil {
		o.Answers = answers.labels
		d.checkAnswer(&o, answers)
	}
	if d.problems == nil {
		blamed := outcome
		if o.ForecastTime.IsZero() {
			blamed = forecastRef
		} else if !o.ResolutionTime.After(o.ForecastTime) && (o.Resolved || !o.ResolutionTime.IsZero()) {
			blamed = resolutionTime
		}
		d.breaks(blamed, o.Validate())
	}
	o.Position = d.at
	return o
}

func (d *decoder) resolved() (bool, error) {
	if string(d.values[resolved]) == "true" {
		return true, nil
	}
	return boolean(d.values[resolved])
}

func (d *decoder) checkAnswer(o *forecast.Outcome, answers *answerList) {
	if !o.Resolved || o.Answer == "" {
		return
	}
	if i := answers.find(o.Answer); i >= 0 {
		o.Answer = answers.labels[i]
	} else {
		d.refuse(outcome, answers.unlisted(o.Answer))
	}
}

// refTime returns the time inside forecast_ref. Each of its three parts may hold
// hyphens, so the time is what is left between the record's participant and task.
func (d *decoder) refTime(participant, task string) (time.Time, error) {
	ref := d.values[forecastRef].Unboxed().Text()
	middle, ok := between(ref, participant, task)
	if !ok {
		middle, ok = betweenLoosely(tidy(string(ref)), participant, task)
	}
	if !ok {
		remedy := fmt.Sprintf("write it like %q", shorten(participant)+"-2026-07-01T08:00:00-07:00-"+shorten(task))
		return time.Time{}, invalid.New("it must be this record's participant_id, the forecast time and this record's task, joined by hyphens", remedy)
	}
	return d.instants[forecastRef].get(middle, func(text jsonscan.Value) (time.Time, error) {
		return dates.Instant(tidy(string(text)), d.order, d.zone)
	})
}

func between(ref []byte, participant, task string) ([]byte, bool) {
	start, end := len(participant)+1, len(ref)-len(task)-1
	if start >= end || ref[start-1] != '-' || ref[end] != '-' || string(ref[:start-1]) != participant || string(ref[end+1:]) != task {
		return nil, false
	}
	return ref[start:end], true
}

// betweenLoosely allows for a ref that was joined from padded parts, or from an id such as 7.0.
func betweenLoosely(ref, participant, task string) ([]byte, bool) {
	rest, starts := strings.CutPrefix(ref, participant)
	rest, ends := strings.CutSuffix(rest, task)
	if numbers.AllDigits(participant) {
		rest = strings.TrimPrefix(rest, ".0")
	}
	middle, ok := between(bytes.TrimSpace([]byte(rest)), "", "")
	return middle, ok && starts && ends
}

func (d *decoder) evidence() forecast.Evidence {
	d.checkFormatVersion()
	// A misspelt key must not turn one person's evidence into everyone's.
	if d.values[participantID] == nil {
		d.fail(participantID.String(), "", invalid.New("the field is missing", "add it, as null for evidence about everyone"))
	}
	e := forecast.Evidence{
		ParticipantID: d.optional(participantID),
		Time:          d.instant(evidenceTime),
		Tier:          d.required(evidenceTier),
		Kind:          d.optional(evidenceKind),
		Position:      d.at,
	}
	if value := d.values[content]; value.IsString() {
		e.Content = string(value.Text())
	} else if value != nil && string(value) != "null" {
		e.Content = value.Compact()
	}
	return e
}
