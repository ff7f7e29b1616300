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
	"github.com/holdout/holdout/pwm/internal/sealedlog"
)

// The kinds of ledger entry.
const (
	KindStudy    = "study"
	KindMember   = "member"
	KindForecast = "forecast"
	KindOutcome  = "outcome"
	KindAmend    = "amend"
	KindVoid     = "void"
	KindErase    = "erase"
	KindMark     = "mark"
)

// An Entry is an entry of the log with its record decoded. Records about to be
// written are decoded too, so that the rules judge exactly what will be read back.
type Entry struct {
	sealedlog.Entry
	Content
}

// Content is what a record says, in the fields that its kind uses.
type Content struct {
	// Participant, Task and At name the instance. Encode takes them from a forecast or an outcome.
	Participant, Task string
	At                time.Time
	Study             *Study
	Forecast          *forecast.Forecast
	Outcome           *forecast.Outcome
	Reason            string
}

// Encode makes an entry, which has no time yet.
func Encode(kind string, member int, c Content) (_ Entry, err error) {
	var record any = struct{}{}
	switch kind {
	case KindStudy:
		record = c.Study
	case KindMember:
		record = memberRecord{c.Participant}
	case KindForecast:
		record, err = storeForecast(*c.Forecast)
	case KindOutcome:
		record, err = storeOutcome(*c.Outcome)
	case KindAmend:
		amend := amendRecord{Reason: c.Reason}
		amend.Outcome, err = storeOutcome(*c.Outcome)
		record = amend
	case KindVoid:
		record = voidRecord{c.Participant, c.At, c.Task, c.Reason}
	}
	if err != nil {
		return Entry{}, err
	}
	data, err := strictjson.MarshalLine(record)
	if err != nil {
		return Entry{}, err
	}
	if data, err = sealedlog.Canonical(data); err != nil {
		return Entry{}, err
	}
	return Decode(sealedlog.Entry{Kind: kind, Member: member, Record: data})
}

// Decode reads an entry's record, unless it was erased.
func Decode(stored sealedlog.Entry) (e Entry, err error) {
	if e.Entry = stored; e.Record == nil {
		return e, nil
	}
	switch e.Kind {
	case KindStudy:
		e.Content, err = read(e.Record, new(Study))
	case KindMember:
		e.Content, err = read(e.Record, new(memberRecord))
	case KindForecast:
		record := forecastRecords.Get().(*forecastRecord)
		defer forecastRecords.Put(record)
		clear(record.Probabilities)
		*record = forecastRecord{Probabilities: record.Probabilities, Answers: make([]string, 0, len(record.Answers))}
		e.Content, err = read(e.Record, record)
	case KindOutcome:
		e.Content, err = read(e.Record, new(outcomeRecord))
	case KindAmend:
		e.Content, err = read(e.Record, new(amendRecord))
	case KindVoid:
		e.Content, err = read(e.Record, new(voidRecord))
	case KindErase, KindMark:
		if string(e.Record) != "{}" {
			err = invalid.Errorf("the record of a %s entry is not {}", e.Kind)
		}
	}
	return e, err
}

// forecastRecords are reused to spare a map for each forecast.
var forecastRecords = sync.Pool{New: func() any { return new(forecastRecord) }}

func read(data []byte, record interface{ content() (Content, error) }) (Content, error) {
	if err := strictjson.Unmarshal(data, record); err != nil {
		return Content{}, err
	}
	return record.content()
}

// The following types are the stored records of docs/ledger-format.md. They hold no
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

func (r memberRecord) content() (Content, error) { return Content{Participant: r.ParticipantID}, nil }

func (r voidRecord) content() (Content, error) {
	return Content{Participant: r.ParticipantID, Task: r.Task, At: r.ForecastTime, Reason: r.Reason}, nil
}

func (r amendRecord) content() (Content, error) {
	c, err := r.Outcome.content()
	c.Reason = r.Reason
	return c, err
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

func (r forecastRecord) content() (c Content, err error) {
	f := &forecast.Forecast{
		ParticipantID: r.ParticipantID, Task: r.Task, Question: r.Question, Answers: r.Answers,
		Model: r.Model, EvidenceTier: r.EvidenceTier, Probabilities: make([]float64, len(r.Answers)),
	}
	for i, answer := range r.Answers {
		f.Probabilities[i] = r.Probabilities[answer]
		delete(r.Probabilities, answer)
	}
	if r.Protocol != protocolVersion || len(r.Probabilities) > 0 {
		return c, invalid.Errorf("the record is not a %s forecast of its own answers", protocolVersion)
	}
	if f.Time, err = readTime(r.ForecastTime); err != nil {
		return c, err
	}
	if f.Horizon, err = time.ParseDuration(r.Horizon); err != nil {
		return c, err
	}
	err = normalizeForecast(f)
	return Content{Participant: f.ParticipantID, Task: f.Task, At: f.Time, Forecast: f}, err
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

func (r outcomeRecord) content() (c Content, err error) {
	o := &forecast.Outcome{
		ParticipantID: r.ParticipantID, Task: r.Task, Resolved: r.Resolved, Answers: r.Answers,
		ResolutionMethod: r.ResolutionMethod, Adjudication: r.Adjudication,
	}
	at, hasParticipant := strings.CutPrefix(r.Ref, r.ParticipantID+"-")
	at, hasTask := strings.CutSuffix(at, "-"+r.Task)
	if r.Protocol != protocolVersion || !hasParticipant || !hasTask {
		return c, invalid.Errorf("the record is not a %s outcome of its own participant and task", protocolVersion)
	}
	if o.ForecastTime, err = readTime(at); err != nil {
		return c, err
	}
	if r.ResolutionTime != nil {
		if o.ResolutionTime, err = readTime(*r.ResolutionTime); err != nil {
			return c, err
		}
	}
	if r.Answer != nil {
		o.Answer = *r.Answer
	}
	err = normalizeOutcome(o)
	return Content{Participant: o.ParticipantID, Task: o.Task, At: o.ForecastTime, Outcome: o}, err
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
	normal := func(text string) string { return protocol.NormalName(strings.ToValidUTF8(text, "\uFFFD")) }
	for i, answer := range answers {
		answers[i] = normal(answer)
	}
	for _, text := range texts {
		*text = normal(*text)
	}
}
