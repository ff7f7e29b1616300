package casefmt

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdout/holdout/casefmt/internal/dates"
	"github.com/holdout/holdout/casefmt/internal/numbers"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
)

var (
	forecastRecords = &recordKind[forecast.Forecast]{"forecast", func() recordFields[forecast.Forecast] { return new(forecastFields) }}
	outcomeRecords  = &recordKind[forecast.Outcome]{"outcome", func() recordFields[forecast.Outcome] { return new(outcomeFields) }}
	questionRecords = &recordKind[forecast.Question]{"question", func() recordFields[forecast.Question] { return new(questionFields) }}
	evidenceRecords = &recordKind[forecast.Evidence]{"evidence", func() recordFields[forecast.Evidence] { return new(evidenceFields) }}
)

type forecastFields struct {
	ParticipantID value `json:"participant_id"`
	ForecastTime  value `json:"forecast_time"`
	Horizon       value `json:"horizon"`
	Task          value `json:"task"`
	Question      value `json:"question"`
	AnswerSpace   value `json:"answer_space"`
	Probabilities value `json:"probabilities,omitzero"`
	Model         value `json:"model,omitzero"`
	EvidenceTier  value `json:"evidence_tier,omitzero"`
	// FormatVersion belongs to a question.
	FormatVersion value `json:"format_version,omitzero"`
	commonFields
}

type questionFields struct{ forecastFields }

type outcomeFields struct {
	ParticipantID    value `json:"participant_id"`
	ForecastRef      value `json:"forecast_ref"`
	Task             value `json:"task"`
	ResolutionTime   value `json:"resolution_time"`
	Resolved         value `json:"resolved"`
	Outcome          value `json:"outcome"`
	AnswerSpace      value `json:"answer_space"`
	ResolutionMethod value `json:"resolution_method"`
	Adjudication     value `json:"adjudication"`
	commonFields
}

type evidenceFields struct {
	ParticipantID value `json:"participant_id"`
	EvidenceTime  value `json:"evidence_time"`
	EvidenceTier  value `json:"evidence_tier"`
	Kind          value `json:"kind"`
	Content       value `json:"content"`
	FormatVersion value `json:"format_version"`
	commonFields
}

func (r *forecastFields) isOwnKind() bool { return r.ForecastTime != nil || r.Probabilities != nil }
func (r *outcomeFields) isOwnKind() bool {
	return r.ForecastRef != nil || r.Resolved != nil || r.Outcome != nil
}
func (r *evidenceFields) isOwnKind() bool { return r.EvidenceTime != nil || r.Content != nil }

func (r *forecastFields) question(d *decoder) (forecast.Question, *answerList) {
	q := forecast.Question{
		ParticipantID: d.required(&r.ParticipantID),
		Time:          d.instant(&r.ForecastTime),
		Horizon:       parseField(d, &r.Horizon, d.durations, dates.Duration),
		Task:          d.required(&r.Task),
		Text:          d.optional(&r.Question),
	}
	answers := d.answerList(&r.AnswerSpace)
	if answers != nil {
		q.Answers = answers.labels
	}
	return q, answers
}

func (r *questionFields) read(d *decoder) forecast.Question {
	d.checkFormatVersion(&r.FormatVersion)
	q, _ := r.question(d)
	return q
}

func (r *forecastFields) read(d *decoder) forecast.Forecast {
	q, answers := r.question(d)
	f := forecast.Forecast{
		ParticipantID: q.ParticipantID, Task: q.Task, Time: q.Time, Horizon: q.Horizon, Question: q.Text, Answers: q.Answers,
		Probabilities: d.probabilities(&r.Probabilities, answers),
		Model:         d.required(&r.Model),
		EvidenceTier:  d.optional(&r.EvidenceTier),
	}
	if f.EvidenceTier == "" {
		d.counts.noTier = 1
	}
	if r.FormatVersion != nil {
		d.counts.unknownFields = 1
	}
	if d.problems == nil {
		faulty := &r.Probabilities // all that is left to break is their sum
		if f.Time.IsZero() {
			faulty = &r.ForecastTime
		}
		d.refuseInvalid(faulty, f.Validate())
	}
	f.Position = d.at
	return f
}

// refuseInvalid records a rule that the record breaks, whose message ends in a remedy.
func (d *decoder) refuseInvalid(field *value, err error) {
	if err != nil {
		message := err.Error()
		cause, remedy := message, "correct it"
		if i := strings.LastIndex(message, ": "); i >= 0 {
			cause, remedy = message[:i], message[i+2:]
		}
		d.refuse(field, invalid.New(cause, remedy))
	}
}

func (r *outcomeFields) read(d *decoder) forecast.Outcome {
	o := forecast.Outcome{ParticipantID: d.required(&r.ParticipantID), Task: d.required(&r.Task)}
	var err error
	if d.has(&r.ForecastRef) && o.ParticipantID != "" && o.Task != "" {
		o.ForecastTime, err = d.refTime(r.ForecastRef, o.ParticipantID, o.Task)
		d.refuse(&r.ForecastRef, err)
	}
	if d.has(&r.Resolved) {
		o.Resolved, err = boolean(r.Resolved)
		d.refuse(&r.Resolved, err)
	}
	if o.Resolved || d.optional(&r.ResolutionTime) != "" {
		o.ResolutionTime = d.instant(&r.ResolutionTime)
	}
	o.Answer = d.optional(&r.Outcome)
	o.ResolutionMethod = d.optional(&r.ResolutionMethod)
	o.Adjudication = d.optional(&r.Adjudication)
	if answers := d.answerList(&r.AnswerSpace); answers != nil {
		o.Answers = answers.labels
		if o.Resolved && o.Answer != "" {
			i, err := answers.find(o.Answer)
			o.Answer = answers.labels[i]
			d.refuse(&r.Outcome, err)
		}
	}
	if d.problems == nil {
		faulty := &r.Outcome
		hasTime := o.Resolved || !o.ResolutionTime.IsZero()
		if o.ForecastTime.IsZero() {
			faulty = &r.ForecastRef
		} else if hasTime && !o.ResolutionTime.After(o.ForecastTime) {
			faulty = &r.ResolutionTime
		}
		d.refuseInvalid(faulty, o.Validate())
	}
	o.Position = d.at
	return o
}

// refTime returns the time inside forecast_ref. Each of its three parts may hold
// hyphens, so the time is what is left between the record's participant and task.
func (d *decoder) refTime(field value, participant, task string) (time.Time, error) {
	ref := field.unboxed().text()
	middle, ok := between(ref, participant, task)
	if !ok {
		middle, ok = betweenLoosely(normalize(string(ref)), participant, task)
	}
	if !ok {
		return time.Time{}, invalid.New("it must be this record's participant_id, the forecast time and this record's task, joined by hyphens",
			fmt.Sprintf("write it like %q", shorten(participant)+"-2026-07-01T08:00:00-07:00-"+shorten(task)))
	}
	return d.refTimes.get(middle, func(text value) (time.Time, error) { return d.parseInstant(normalize(string(text))) })
}

func between(ref []byte, participant, task string) ([]byte, bool) {
	rest, starts := bytes.CutPrefix(ref, []byte(participant+"-"))
	middle, ends := bytes.CutSuffix(rest, []byte("-"+task))
	return middle, starts && ends && len(middle) > 0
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

func (r *evidenceFields) read(d *decoder) forecast.Evidence {
	d.checkFormatVersion(&r.FormatVersion)
	// A misspelt key must not turn one person's evidence into everyone's.
	if r.ParticipantID == nil {
		d.refuse(&r.ParticipantID, invalid.New("the field is missing", "add it, as null for evidence about everyone"))
	}
	e := forecast.Evidence{
		ParticipantID: d.optional(&r.ParticipantID),
		Time:          d.instant(&r.EvidenceTime),
		Tier:          d.required(&r.EvidenceTier),
		Kind:          d.optional(&r.Kind),
		Position:      d.at,
	}
	if r.Content.isString() {
		e.Content = string(r.Content.text())
	} else if r.Content != nil && string(r.Content) != "null" {
		e.Content = r.Content.compact()
	}
	return e
}

// An answerList is an answer space of distinct labels.
type answerList struct {
	labels []string
	places map[string]int
}

// find returns the index of a label, which may be a whole number written as 2.0.
func (l *answerList) find(label string) (int, error) {
	if i, ok := l.places[label]; ok {
		return i, nil
	}
	whole := numbers.WholeText(label)
	if i := slices.IndexFunc(l.labels, func(other string) bool { return numbers.WholeText(other) == whole }); i >= 0 {
		return i, nil
	}
	if i := slices.IndexFunc(l.labels, func(other string) bool { return strings.EqualFold(other, label) }); i >= 0 {
		cause := fmt.Sprintf("it differs only by letter case from the answer %q", shorten(l.labels[i]))
		return 0, invalid.New(cause, "spell it as answer_space does")
	}
	return 0, invalid.New("it is not in answer_space", "correct it, or list it there")
}

// answerList returns nil if the answer space cannot be read.
func (d *decoder) answerList(field *value) *answerList {
	if !d.has(field) {
		return nil
	}
	list, err := d.answerLists.get(*field, d.readAnswers)
	d.refuse(field, err)
	return list
}

func (d *decoder) readAnswers(v value) (*answerList, error) {
	elements := v.elements()
	switch {
	case !v.isArray():
		return nil, invalid.New("the answers must be a list", `write them like ["a", "b"]`)
	case len(elements) < 2:
		return nil, invalid.New("a question needs at least 2 answers", "list them all")
	case int64(len(elements)) > d.answers.Max:
		return nil, d.answers.Exceeded(0, "the question has more than %d answers")
	}
	list := &answerList{labels: make([]string, len(elements)), places: make(map[string]int, len(elements))}
	for i, element := range elements {
		label, err := labelText(element)
		if err != nil || label == "" {
			return nil, invalid.New("an answer is empty, null or not text", "give every answer a label")
		}
		if _, listed := list.places[label]; listed {
			return nil, invalid.New(fmt.Sprintf("the answer %q is listed twice", shorten(label)), "list each answer once")
		}
		list.labels[i], list.places[label] = label, i
	}
	return list, nil
}

// probabilities returns one for each answer, as written, and 0 where none is.
func (d *decoder) probabilities(field *value, answers *answerList) []float64 {
	if !d.has(field) || answers == nil {
		return nil
	}
	if !field.isObject() {
		d.refuse(field, invalid.New("the probabilities must be an object keyed by answer", `write them like {"a": 0.7, "b": 0.3}`))
		return nil
	}
	values := make([]float64, len(answers.labels))
	given := make([]bool, len(values))
	next := 0
	for key, v := range field.members(&d.object) {
		i := next // keys nearly always follow the order of the answers
		if i == len(values) || answers.labels[i] != string(key.text()) {
			label := normalize(string(key.text()))
			var err error
			if i, err = answers.find(label); err != nil {
				d.fail(keyOf(d.fields, field), label, err)
				return nil
			}
		}
		p, err := probability(v)
		if given[i] {
			err = errDuplicateKey
		}
		values[i], given[i], next = p, true, i+1
		if err != nil {
			d.fail(keyOf(d.fields, field)+"."+answers.labels[i], string(v.text()), err)
		}
	}
	return values
}

var (
	errNullProbability = invalid.New("the probability is null", "give a number, or leave the answer out to give it 0")
	errPercentage      = invalid.New("the probability is a percentage", "divide it by 100 and drop the % sign")
	errNotProbability  = invalid.New("a probability must be a finite number that is not negative", "correct it")
)

func probability(v value) (float64, error) {
	v = v.unboxed()
	if plain, ok := numbers.ParsePlain(v); ok && plain.Value >= 0 {
		return plain.Value, nil
	}
	text := v.text()
	switch p, err := strconv.ParseFloat(string(text), 64); {
	case err == nil && 0 <= p && p <= math.MaxFloat64 && !v.isString():
		return p, nil
	case v.isNull():
		return 0, errNullProbability
	case slices.Contains(text, '%'):
		return 0, errPercentage
	}
	// A number in quotes. No probability has thousands, so its mark is decimal.
	p, _, err := numbers.Parse(strings.Replace(normalize(string(text)), ",", ".", 1), numbers.Point)
	if err != nil || p < 0 {
		return 0, errNotProbability
	}
	return p, nil
}
