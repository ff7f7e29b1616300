package ledger

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/strictjson"
	"github.com/holdout/holdout/pwm/internal/protocol"
)

// These types are the stored records of docs/ledger-format.md. They hold no
// public type, and change only with the format version.

const protocolVersion = "PWM-0.1"

type memberRecord struct {
	ParticipantID string `json:"participant_id"`
}

type forecastRecord struct {
	ParticipantID string             `json:"participant_id"`
	ForecastTime  string             `json:"forecast_time"`
	Horizon       string             `json:"horizon"`
	Task          string             `json:"task"`
	Question      string             `json:"question"`
	Answers       []string           `json:"answer_space"`
	Probabilities map[string]float64 `json:"probabilities"`
	Model         string             `json:"model"`
	EvidenceTier  string             `json:"evidence_tier"`
	Protocol      string             `json:"protocol_version"`
}

type outcomeRecord struct {
	ParticipantID    string   `json:"participant_id"`
	Ref              string   `json:"forecast_ref"`
	Task             string   `json:"task"`
	ResolutionTime   *string  `json:"resolution_time"`
	Resolved         bool     `json:"resolved"`
	Answer           *string  `json:"outcome"`
	Answers          []string `json:"answer_space"`
	ResolutionMethod string   `json:"resolution_method"`
	Adjudication     string   `json:"adjudication"`
	Protocol         string   `json:"protocol_version"`
}

type amendRecord struct {
	Outcome outcomeRecord `json:"outcome"`
	Reason  string        `json:"reason"`
}

type voidRecord struct {
	ParticipantID string    `json:"participant_id"`
	ForecastTime  time.Time `json:"forecast_time"`
	Task          string    `json:"task"`
	Reason        string    `json:"reason"`
}

// forecastRecords are reused to spare a map for each forecast.
var forecastRecords = sync.Pool{New: func() any { return new(forecastRecord) }}

func readForecast(data []byte) (forecast.Forecast, error) {
	record := forecastRecords.Get().(*forecastRecord)
	defer forecastRecords.Put(record)
	clear(record.Probabilities)
	*record = forecastRecord{Probabilities: record.Probabilities, Answers: make([]string, 0, len(record.Answers))}
	if err := strictjson.Unmarshal(data, record); err != nil {
		return forecast.Forecast{}, err
	}
	return record.read()
}

func storeForecast(f forecast.Forecast) (forecastRecord, error) {
	f.Answers = slices.Clone(f.Answers)
	if err := normalizeForecast(&f); err != nil {
		return forecastRecord{}, err
	}
	record := forecastRecord{
		ParticipantID: f.ParticipantID, ForecastTime: storeTime(f.Time), Horizon: protocol.DurationName(f.Horizon),
		Task: f.Task, Question: f.Question, Answers: f.Answers, Probabilities: map[string]float64{},
		Model: f.Model, EvidenceTier: f.EvidenceTier, Protocol: protocolVersion,
	}
	for i, answer := range f.Answers {
		record.Probabilities[answer] = f.Probabilities[i]
	}
	return record, nil
}

func (r forecastRecord) read() (f forecast.Forecast, err error) {
	f = forecast.Forecast{
		ParticipantID: r.ParticipantID, Task: r.Task, Question: r.Question, Answers: r.Answers,
		Model: r.Model, EvidenceTier: r.EvidenceTier, Probabilities: make([]float64, 0, len(r.Answers)),
	}
	listed := 0
	for _, answer := range r.Answers {
		p, given := r.Probabilities[answer]
		f.Probabilities = append(f.Probabilities, p)
		if given {
			listed++
		}
	}
	if r.Protocol != protocolVersion || listed < len(r.Probabilities) {
		return f, invalid.Errorf("the record is not a %s forecast of its own answers", protocolVersion)
	}
	if f.Time, err = readTime(r.ForecastTime); err != nil {
		return f, err
	}
	if f.Horizon, err = time.ParseDuration(r.Horizon); err != nil {
		return f, err
	}
	err = normalizeForecast(&f)
	return f, err
}

func storeOutcome(o forecast.Outcome) (outcomeRecord, error) {
	o.Answers = slices.Clone(o.Answers)
	if err := normalizeOutcome(&o); err != nil {
		return outcomeRecord{}, err
	}
	record := outcomeRecord{
		ParticipantID: o.ParticipantID, Ref: o.ParticipantID + "-" + storeTime(o.ForecastTime) + "-" + o.Task,
		Task: o.Task, Resolved: o.Resolved, Answers: o.Answers,
		ResolutionMethod: o.ResolutionMethod, Adjudication: o.Adjudication, Protocol: protocolVersion,
	}
	if !o.ResolutionTime.IsZero() {
		record.ResolutionTime = new(storeTime(o.ResolutionTime))
	}
	if o.Resolved {
		record.Answer = &o.Answer
	}
	return record, nil
}

func (r outcomeRecord) read() (o forecast.Outcome, err error) {
	o = forecast.Outcome{
		ParticipantID: r.ParticipantID, Task: r.Task, Resolved: r.Resolved, Answers: r.Answers,
		ResolutionMethod: r.ResolutionMethod, Adjudication: r.Adjudication,
	}
	at, hasParticipant := strings.CutPrefix(r.Ref, r.ParticipantID+"-")
	at, hasTask := strings.CutSuffix(at, "-"+r.Task)
	if r.Protocol != protocolVersion || !hasParticipant || !hasTask {
		return o, invalid.Errorf("the record is not a %s outcome of its own participant and task", protocolVersion)
	}
	if o.ForecastTime, err = readTime(at); err != nil {
		return o, err
	}
	if r.ResolutionTime != nil {
		if o.ResolutionTime, err = readTime(*r.ResolutionTime); err != nil {
			return o, err
		}
	}
	if r.Answer != nil {
		o.Answer = *r.Answer
	}
	err = normalizeOutcome(&o)
	return o, err
}

// storeTime uses UTC for an offset that a record file cannot have: one with seconds, or of over 18 hours.
func storeTime(t time.Time) string {
	const maxOffset = 18 * 3600
	if _, offset := t.Zone(); offset%60 != 0 || max(offset, -offset) > maxOffset {
		t = t.UTC()
	}
	return t.Format(time.RFC3339Nano)
}

func readTime(text string) (time.Time, error) {
	t, err := time.ParseInLocation(time.RFC3339, text, time.UTC)
	if err != nil {
		return t, invalid.Errorf("%q is not an RFC 3339 time in the years 0 to 9999: correct it", text)
	}
	return t, nil
}

// normalizeForecast spells the texts as the readers of record files do, and validates the result.
func normalizeForecast(f *forecast.Forecast) error {
	normalize(f.Answers, &f.ParticipantID, &f.Task, &f.Question, &f.Model, &f.EvidenceTier)
	return f.Validate()
}

func normalizeOutcome(o *forecast.Outcome) error {
	normalize(o.Answers, &o.ParticipantID, &o.Task, &o.Answer, &o.ResolutionMethod, &o.Adjudication)
	return o.Validate()
}

func normalize(answers []string, texts ...*string) {
	for i := range answers {
		answers[i] = normalText(answers[i])
	}
	for _, text := range texts {
		*text = normalText(*text)
	}
}

func normalText(text string) string {
	return protocol.NormalName(strings.ToValidUTF8(text, "\uFFFD"))
}
