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
		d.counts.noTier = 1
	}
	if d.problems == nil {
		faulty := probabilities // all that is left to break is their sum
		if f.Time.IsZero() {
			faulty = forecastTime
		}
		d.refuseInvalid(faulty, f.Validate())
	}
	f.Position = d.at
	return f
}

// refuseInvalid records a rule that the record breaks, whose message ends in a remedy.
func (d *decoder) refuseInvalid(f field, err error) {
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
		faulty := outcome
		if o.ForecastTime.IsZero() {
			faulty = forecastRef
		} else if !o.ResolutionTime.After(o.ForecastTime) && (o.Resolved || !o.ResolutionTime.IsZero()) {
			faulty = resolutionTime
		}
		d.refuseInvalid(faulty, o.Validate())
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
		middle, ok = betweenLoosely(normalize(string(ref)), participant, task)
	}
	if !ok {
		remedy := fmt.Sprintf("write it like %q", shorten(participant)+"-2026-07-01T08:00:00-07:00-"+shorten(task))
		return time.Time{}, invalid.New("it must be this record's participant_id, the forecast time and this record's task, joined by hyphens", remedy)
	}
	return d.instants[forecastRef].get(middle, func(text jsonscan.Value) (time.Time, error) {
		return dates.Instant(normalize(string(text)), d.order, d.zone)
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

// An answerList is an answer space of distinct labels.
type answerList struct {
	labels []string
	// places is made only for a list too long to search.
	places map[string]int
}

const shortList = 16

func (l *answerList) index(label string) int {
	if l.places == nil {
		return slices.Index(l.labels, label)
	}
	return l.places[label] - 1
}

func (l *answerList) add(label string) {
	l.labels = append(l.labels, label)
	if len(l.labels) <= shortList {
		return
	}
	if l.places == nil {
		l.places = map[string]int{}
	}
	for i := len(l.places); i < len(l.labels); i++ {
		l.places[l.labels[i]] = i + 1
	}
}

// find is index for a label that may be a whole number written as 2.0.
func (l *answerList) find(label string) int {
	if i := l.index(label); i >= 0 {
		return i
	}
	whole := numbers.WholeText(label)
	return slices.IndexFunc(l.labels, func(other string) bool { return numbers.WholeText(other) == whole })
}

// unlisted says why label is not an answer.
func (l *answerList) unlisted(label string) error {
	if i := slices.IndexFunc(l.labels, func(other string) bool { return strings.EqualFold(other, label) }); i >= 0 {
		return invalid.New(fmt.Sprintf("it differs only by letter case from the answer %q", shorten(l.labels[i])), "spell it as answer_space does")
	}
	return invalid.New("it is not in answer_space", "correct it, or list it there")
}

// answerList returns nil if the answer space cannot be read.
func (d *decoder) answerList() *answerList {
	if !d.has(answerSpace) {
		return nil
	}
	list, err := d.answerSet.get(d.values[answerSpace], d.readAnswers)
	d.refuse(answerSpace, err)
	return list
}

func (d *decoder) readAnswers(value jsonscan.Value) (*answerList, error) {
	if !value.IsArray() {
		return nil, invalid.New("the answers must be a list", `write them like ["a", "b"]`)
	}
	list := &answerList{labels: make([]string, 0, 8)}
	for element := range value.Elements() {
		label, err := labelText(element)
		switch {
		case err != nil, label == "":
			return nil, invalid.New("an answer is empty, null or not text", "give every answer a label")
		case list.index(label) >= 0:
			return nil, invalid.New(fmt.Sprintf("the answer %q is listed twice", shorten(label)), "list each answer once")
		case int64(len(list.labels)) == d.answers.Max:
			return nil, d.answers.Exceeded(0, "the question has more than %d answers")
		}
		list.add(label)
	}
	if len(list.labels) < 2 {
		return nil, invalid.New("a question needs at least 2 answers", "list them all")
	}
	list.labels = slices.Clip(list.labels)
	return list, nil
}

// probabilities returns one for each answer, as written, and 0 where none is.
func (d *decoder) probabilities(answers *answerList) []float64 {
	object := d.values[probabilities]
	if !d.has(probabilities) || answers == nil {
		return nil
	}
	if !object.IsObject() {
		d.refuse(probabilities, invalid.New("the probabilities must be an object keyed by answer", `write them like {"a": 0.7, "b": 0.3}`))
		return nil
	}
	values := d.takeFloats(len(answers.labels))
	for i := range values {
		values[i] = math.NaN()
	}
	next := 0
	for key, value := range object.Members() {
		i := next // keys nearly always follow the order of the answers
		if text := key.Text(); i >= len(values) || answers.labels[i] != string(text) {
			label := normalize(string(text))
			i = answers.find(label)
			if i < 0 {
				d.fail(probabilities.String(), label, answers.unlisted(label))
				return nil
			}
		}
		p, err := probability(value)
		if !math.IsNaN(values[i]) {
			err = errDuplicateKey
		}
		values[i], next = p, i+1
		if err != nil {
			d.fail(probabilities.String()+"."+answers.labels[i], string(value.Text()), err)
		}
	}
	for i, p := range values {
		if math.IsNaN(p) {
			values[i] = 0
		}
	}
	return values
}

// takeFloats returns room for n numbers. A stream's records share one allocation among many.
func (d *decoder) takeFloats(n int) []float64 {
	if len(d.floats) < n {
		size := n
		if d.answerSet != nil {
			size = max(n, 1024)
		}
		d.floats = make([]float64, size)
	}
	values := d.floats[:n:n]
	d.floats = d.floats[n:]
	return values
}

var (
	errNullProbability = invalid.New("the probability is null", "give a number, or leave the answer out to give it 0")
	errPercentage      = invalid.New("the probability is a percentage", "divide it by 100 and drop the % sign")
	errNotProbability  = invalid.New("a probability must be a finite number that is not negative", "correct it")
)

func probability(value jsonscan.Value) (float64, error) {
	value = value.Unboxed()
	if plain, ok := numbers.ParsePlain(value); ok && plain.Value >= 0 {
		return plain.Value, nil
	}
	text := value.Text()
	switch p, err := strconv.ParseFloat(string(text), 64); {
	case err == nil && 0 <= p && p <= math.MaxFloat64 && !value.IsString():
		return p, nil
	case value.IsNull():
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
