package casefmt

import (
	"bufio"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/holdout/holdout/casefmt/internal/dates"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
)

// WriteForecasts writes records as JSON Lines. It stops at one that is not valid.
// Probabilities and offsets are written as they are, and text in the form in which it would be read.
func WriteForecasts(w io.Writer, forecasts []forecast.Forecast) error {
	return writeLines(w, forecasts, forecastFields)
}

// WriteOutcomes is [WriteForecasts] for outcome records.
func WriteOutcomes(w io.Writer, outcomes []forecast.Outcome) error {
	return writeLines(w, outcomes, outcomeFields)
}

// WriteQuestions is [WriteForecasts] for question records.
func WriteQuestions(w io.Writer, questions []forecast.Question) error {
	return writeLines(w, questions, questionFields)
}

// WriteEvidence is [WriteForecasts] for evidence records.
func WriteEvidence(w io.Writer, evidence []forecast.Evidence) error {
	return writeLines(w, evidence, evidenceFields)
}

func writeLines[T any](w io.Writer, records []T, fieldsOf func(T) (*recordFields, error)) error {
	buffered := bufio.NewWriterSize(w, 64<<10)
	lines := jsontext.NewEncoder(buffered)
	for i, record := range records {
		r, err := fieldsOf(record)
		if err != nil {
			return invalid.Errorf("record %d: %w", i+1, err)
		}
		r.ProtocolVersion = quoted(pwmVersion)
		if err := json.MarshalEncode(lines, r, json.OmitZeroStructFields(true)); err != nil {
			return err
		}
	}
	return buffered.Flush()
}

func forecastFields(f forecast.Forecast) (*recordFields, error) {
	normalizeAll(&f.ParticipantID, &f.Task, &f.Question, &f.Model, &f.EvidenceTier)
	f.Answers = normalizeAnswers(f.Answers)
	if err := f.Validate(); err != nil {
		return nil, err
	}
	probabilities := value("{}")
	for i, answer := range f.Answers {
		probabilities = probabilities.with(answer, value(formatNumber(f.Probabilities[i])))
	}
	at, err := formatInstant(f.Time)
	return &recordFields{
		ParticipantID: quoted(f.ParticipantID),
		ForecastTime:  quoted(at),
		Horizon:       quoted(dates.FormatDuration(f.Horizon)),
		Task:          quoted(f.Task),
		Question:      quoted(f.Question),
		AnswerSpace:   quotedList(f.Answers),
		Probabilities: probabilities,
		Model:         quoted(f.Model),
		EvidenceTier:  quoted(f.EvidenceTier),
	}, err
}

// questionFields holds a question to be valid if a forecast of it can be.
func questionFields(q forecast.Question) (*recordFields, error) {
	r, err := forecastFields(forecast.Forecast{
		ParticipantID: q.ParticipantID, Task: q.Task, Time: q.Time, Horizon: q.Horizon, Question: q.Text, Answers: q.Answers,
		Probabilities: slices.Repeat([]float64{1 / float64(len(q.Answers))}, len(q.Answers)), Model: "uniform",
	})
	if err != nil {
		return nil, err
	}
	r.Probabilities, r.Model, r.EvidenceTier = nil, nil, nil
	r.FormatVersion = value(ownFormatVersion)
	return r, nil
}

func outcomeFields(o forecast.Outcome) (*recordFields, error) {
	normalizeAll(&o.ParticipantID, &o.Task, &o.Answer, &o.ResolutionMethod, &o.Adjudication)
	o.Answers = normalizeAnswers(o.Answers)
	if err := o.Validate(); err != nil {
		return nil, err
	}
	at, err := formatInstant(o.ForecastTime)
	if err != nil {
		return nil, err
	}
	var resolvedAt string
	if !o.ResolutionTime.IsZero() {
		resolvedAt, err = formatInstant(o.ResolutionTime)
	}
	return &recordFields{
		ParticipantID:    quoted(o.ParticipantID),
		ForecastRef:      quoted(o.ParticipantID + "-" + at + "-" + o.Task),
		Task:             quoted(o.Task),
		ResolutionTime:   quotedOrNull(resolvedAt),
		Resolved:         value(strconv.FormatBool(o.Resolved)),
		Outcome:          quotedOrNull(o.Answer),
		AnswerSpace:      quotedList(o.Answers),
		ResolutionMethod: quoted(o.ResolutionMethod),
		Adjudication:     quoted(o.Adjudication),
	}, err
}

func evidenceFields(e forecast.Evidence) (*recordFields, error) {
	normalizeAll(&e.ParticipantID, &e.Tier, &e.Kind)
	if e.Time.IsZero() || e.Tier == "" {
		return nil, invalid.Errorf("the evidence has no time or no tier: give it both")
	}
	at, err := formatInstant(e.Time)
	return &recordFields{
		ParticipantID: quotedOrNull(e.ParticipantID),
		EvidenceTime:  quoted(at),
		EvidenceTier:  quoted(e.Tier),
		Kind:          quoted(e.Kind),
		Content:       quoted(e.Content),
		FormatVersion: value(ownFormatVersion),
	}, err
}

func formatInstant(t time.Time) (string, error) {
	// RFC 3339 has no seconds in an offset, which a zone's early history may have.
	if _, offset := t.Zone(); offset%60 != 0 || max(offset, -offset) > dates.MaxOffset {
		t = t.UTC()
	}
	if t.Year() < 0 || t.Year() > 9999 {
		return "", invalid.Errorf("the time %v lies outside the years 0 to 9999: correct it", t)
	}
	return t.Format(time.RFC3339Nano), nil
}

func normalizeAll(texts ...*string) {
	for _, text := range texts {
		*text = normalize(strings.ToValidUTF8(*text, "\uFFFD"))
	}
}

func normalizeAnswers(answers []string) []string {
	answers = slices.Clone(answers)
	for i := range answers {
		normalizeAll(&answers[i])
	}
	return answers
}
