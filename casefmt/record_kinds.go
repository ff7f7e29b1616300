package casefmt

import (
	"bytes"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdout/holdout/casefmt/internal/dates"
	"github.com/holdout/holdout/casefmt/internal/numbers"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
)

// recordFields are those of every kind of record, in the order in which they are written.
type recordFields struct {
	ParticipantID    value `json:"participant_id"`
	ForecastTime     value `json:"forecast_time"`
	ForecastRef      value `json:"forecast_ref"`
	Horizon          value `json:"horizon"`
	Task             value `json:"task"`
	Question         value `json:"question"`
	ResolutionTime   value `json:"resolution_time"`
	Resolved         value `json:"resolved"`
	Outcome          value `json:"outcome"`
	AnswerSpace      value `json:"answer_space"`
	Probabilities    value `json:"probabilities"`
	Model            value `json:"model"`
	ResolutionMethod value `json:"resolution_method"`
	Adjudication     value `json:"adjudication"`
	EvidenceTime     value `json:"evidence_time"`
	EvidenceTier     value `json:"evidence_tier"`
	Kind             value `json:"kind"`
	Content          value `json:"content"`
	FormatVersion    value `json:"format_version"`
	ProtocolVersion  value `json:"protocol_version"`
}

// all yields each field with its key.
func (r *recordFields) all(yield func(key string, field *value) bool) {
	for f, v := range reflect.ValueOf(r).Elem().Fields() {
		if !yield(f.Tag.Get("json"), v.Addr().Interface().(*value)) {
			return
		}
	}
}

// A recordForm says what one kind of record looks like.
type recordForm struct {
	name string
	// keys are those that it has besides participant_id and protocol_version, with spaces between them.
	keys string
	// isMeant reports whether a field is set that other kinds of record lack.
	isMeant func(*recordFields) bool
}

// A recordKind says how one kind of record is read.
type recordKind[T any] struct {
	recordForm
	read func(*decoder) T
}

const (
	forecastKeys = "forecast_time horizon task question answer_space probabilities model evidence_tier"
	outcomeKeys  = "forecast_ref task resolution_time resolved outcome answer_space resolution_method adjudication"
	evidenceKeys = "evidence_time evidence_tier kind content format_version"
)

var (
	forecastRecords = &recordKind[forecast.Forecast]{recordForm{"forecast", forecastKeys, isForecast}, readForecast}
	questionRecords = &recordKind[forecast.Question]{recordForm{"question", forecastKeys + " format_version", isForecast}, readQuestion}
	outcomeRecords  = &recordKind[forecast.Outcome]{recordForm{"outcome", outcomeKeys, isOutcome}, readOutcome}
	evidenceRecords = &recordKind[forecast.Evidence]{recordForm{"evidence", evidenceKeys, isEvidence}, readEvidence}
)

func isForecast(r *recordFields) bool { return r.ForecastTime != nil || r.Probabilities != nil }
func isOutcome(r *recordFields) bool {
	return r.ForecastRef != nil || r.Resolved != nil || r.Outcome != nil
}
func isEvidence(r *recordFields) bool { return r.EvidenceTime != nil || r.Content != nil }

// asked returns the parts of a forecast that are its question.
func (d *decoder) asked() (forecast.Forecast, *answerList) {
	f := forecast.Forecast{
		ParticipantID: d.required(&d.ParticipantID),
		Time:          d.instant(&d.ForecastTime),
		Horizon:       parseField(d, &d.Horizon, &d.durations, dates.Duration),
		Task:          d.required(&d.Task),
		Question:      d.optional(&d.Question),
	}
	answers := d.answerList()
	if answers != nil {
		f.Answers = answers.labels
	}
	return f, answers
}

func readQuestion(d *decoder) forecast.Question {
	d.checkFormatVersion()
	f, _ := d.asked()
	return forecast.Question{
		ParticipantID: f.ParticipantID, Task: f.Task, Time: f.Time, Horizon: f.Horizon, Text: f.Question, Answers: f.Answers,
	}
}

func readForecast(d *decoder) forecast.Forecast {
	f, answers := d.asked()
	f.Probabilities = d.probabilities(&d.Probabilities, answers)
	f.Model = d.required(&d.Model)
	f.EvidenceTier = d.optional(&d.EvidenceTier)
	if f.EvidenceTier == "" {
		d.counts.noTier++
	}
	if d.problems == nil {
		faulty := &d.Probabilities // all that is left to break is their sum
		if f.Time.IsZero() {
			faulty = &d.ForecastTime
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

func readOutcome(d *decoder) forecast.Outcome {
	o := forecast.Outcome{ParticipantID: d.required(&d.ParticipantID), Task: d.required(&d.Task)}
	var err error
	if d.has(&d.ForecastRef) && o.ParticipantID != "" && o.Task != "" {
		o.ForecastTime, err = d.refTime(d.ForecastRef, o.ParticipantID, o.Task)
		d.refuse(&d.ForecastRef, err)
	}
	if d.has(&d.Resolved) {
		o.Resolved, err = d.booleans.get(d.Resolved, boolean)
		d.refuse(&d.Resolved, err)
	}
	if o.Resolved || d.optional(&d.ResolutionTime) != "" {
		o.ResolutionTime = d.instant(&d.ResolutionTime)
	}
	o.Answer = d.optional(&d.Outcome)
	o.ResolutionMethod = d.optional(&d.ResolutionMethod)
	o.Adjudication = d.optional(&d.Adjudication)
	if answers := d.answerList(); answers != nil {
		o.Answers = answers.labels
		if o.Resolved && o.Answer != "" {
			i, err := answers.find(o.Answer)
			o.Answer = answers.labels[i]
			d.refuse(&d.Outcome, err)
		}
	}
	if d.problems == nil {
		faulty := &d.Outcome
		hasTime := o.Resolved || !o.ResolutionTime.IsZero()
		if o.ForecastTime.IsZero() {
			faulty = &d.ForecastRef
		} else if hasTime && !o.ResolutionTime.After(o.ForecastTime) {
			faulty = &d.ResolutionTime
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

func readEvidence(d *decoder) forecast.Evidence {
	d.checkFormatVersion()
	// A misspelt key must not turn one person's evidence into everyone's.
	if d.ParticipantID == nil {
		d.refuse(&d.ParticipantID, invalid.New("the field is missing", "add it, as null for evidence about everyone"))
	}
	e := forecast.Evidence{
		ParticipantID: d.optional(&d.ParticipantID),
		Time:          d.instant(&d.EvidenceTime),
		Tier:          d.required(&d.EvidenceTier),
		Kind:          d.optional(&d.Kind),
		Position:      d.at,
	}
	if d.Content.isString() {
		e.Content = string(d.Content.text())
	} else if d.Content != nil && string(d.Content) != "null" {
		e.Content = d.Content.compact()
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
func (d *decoder) answerList() *answerList {
	if !d.has(&d.AnswerSpace) {
		return nil
	}
	list, err := d.answerLists.get(d.AnswerSpace, d.readAnswers)
	d.refuse(&d.AnswerSpace, err)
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
	d.nested.Reset(bytes.NewBuffer(*field), readOptions)
	d.members, _ = appendMembers(d.members[:0], &d.nested) // the field is valid
	for _, m := range d.members {
		i := next // keys nearly always follow the order of the answers
		if i == len(values) || answers.labels[i] != string(m.key.text()) {
			label := normalize(string(m.key.text()))
			var err error
			if i, err = answers.find(label); err != nil {
				d.fail("probabilities", label, err)
				return nil
			}
		}
		p, err := probability(m.value)
		if given[i] {
			err = duplicateKey(m.key)
		}
		values[i], given[i], next = p, true, i+1
		if err != nil {
			d.fail("probabilities."+answers.labels[i], string(m.value.text()), err)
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
