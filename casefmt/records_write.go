package casefmt

import (
	"bufio"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/holdout/holdout/casefmt/internal/dates"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
)

// WriteForecasts writes records as JSON Lines. It stops at one that is not valid.
// Probabilities and offsets are written as they are, and text in the form in which it would be read.
func WriteForecasts(w io.Writer, forecasts []forecast.Forecast) error {
	return writeLines(w, forecasts, marshalForecast)
}

// WriteOutcomes is [WriteForecasts] for outcome records.
func WriteOutcomes(w io.Writer, outcomes []forecast.Outcome) error {
	return writeLines(w, outcomes, marshalOutcome)
}

// WriteQuestions is [WriteForecasts] for question records.
func WriteQuestions(w io.Writer, questions []forecast.Question) error {
	return writeLines(w, questions, marshalQuestion)
}

// WriteEvidence is [WriteForecasts] for evidence records.
func WriteEvidence(w io.Writer, evidence []forecast.Evidence) error {
	return writeLines(w, evidence, marshalEvidence)
}

func writeLines[T any](w io.Writer, records []T, marshal func(T) ([]byte, error)) error {
	buffered := bufio.NewWriterSize(w, 64<<10)
	for i, record := range records {
		line, err := marshal(record)
		if err != nil {
			return invalid.Errorf("record %d: %w", i+1, err)
		}
		if _, err := buffered.Write(append(line, '\n')); err != nil {
			return err
		}
	}
	return buffered.Flush()
}

func marshalForecast(f forecast.Forecast) ([]byte, error) {
	normalizeAll(&f.ParticipantID, &f.Task, &f.Question, &f.Model, &f.EvidenceTier)
	f.Answers = normalizeAnswers(f.Answers)
	if err := f.Validate(); err != nil {
		return nil, err
	}
	r, err := questionOf(f)
	if err != nil {
		return nil, err
	}
	for i, answer := range f.Answers {
		r.Probabilities = r.Probabilities.with(answer, value(formatNumber(f.Probabilities[i])))
	}
	r.Model, r.EvidenceTier = quoted(f.Model), quoted(f.EvidenceTier)
	return json.Marshal(r)
}

func marshalQuestion(q forecast.Question) ([]byte, error) {
	normalizeAll(&q.ParticipantID, &q.Task, &q.Text)
	// A question is valid if a forecast of it can be.
	f := forecast.Forecast{
		ParticipantID: q.ParticipantID, Task: q.Task, Time: q.Time, Horizon: q.Horizon, Question: q.Text, Answers: normalizeAnswers(q.Answers),
		Probabilities: slices.Repeat([]float64{1 / float64(len(q.Answers))}, len(q.Answers)), Model: "uniform",
	}
	if err := f.Validate(); err != nil {
		return nil, err
	}
	r, err := questionOf(f)
	if err != nil {
		return nil, err
	}
	r.FormatVersion = value(strconv.Itoa(ownFormatVersion))
	return json.Marshal(r)
}

var thisProtocol = commonFields{ProtocolVersion: quoted(pwmVersion)}

func questionOf(f forecast.Forecast) (*forecastFields, error) {
	at, err := formatInstant(f.Time)
	return &forecastFields{
		ParticipantID: quoted(f.ParticipantID),
		ForecastTime:  quoted(at),
		Horizon:       quoted(dates.FormatDuration(f.Horizon)),
		Task:          quoted(f.Task),
		Question:      quoted(f.Question),
		AnswerSpace:   quotedList(f.Answers),
		commonFields:  thisProtocol,
	}, err
}

func marshalOutcome(o forecast.Outcome) ([]byte, error) {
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
		if resolvedAt, err = formatInstant(o.ResolutionTime); err != nil {
			return nil, err
		}
	}
	return json.Marshal(&outcomeFields{
		ParticipantID:    quoted(o.ParticipantID),
		ForecastRef:      quoted(o.ParticipantID + "-" + at + "-" + o.Task),
		Task:             quoted(o.Task),
		ResolutionTime:   quotedOrNull(resolvedAt),
		Resolved:         value(strconv.FormatBool(o.Resolved)),
		Outcome:          quotedOrNull(o.Answer),
		AnswerSpace:      quotedList(o.Answers),
		ResolutionMethod: quoted(o.ResolutionMethod),
		Adjudication:     quoted(o.Adjudication),
		commonFields:     thisProtocol,
	})
}

func marshalEvidence(e forecast.Evidence) ([]byte, error) {
	normalizeAll(&e.ParticipantID, &e.Tier, &e.Kind)
	if e.Time.IsZero() || e.Tier == "" {
		return nil, invalid.Errorf("the evidence has no time or no tier: give it both")
	}
	at, err := formatInstant(e.Time)
	if err != nil {
		return nil, err
	}
	return json.Marshal(&evidenceFields{
		ParticipantID: quotedOrNull(e.ParticipantID),
		EvidenceTime:  quoted(at),
		EvidenceTier:  quoted(e.Tier),
		Kind:          quoted(e.Kind),
		Content:       quoted(e.Content),
		FormatVersion: value(strconv.Itoa(ownFormatVersion)),
		commonFields:  thisProtocol,
	})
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
