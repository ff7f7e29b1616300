package casefmt

import (
	"bufio"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdout/holdout/casefmt/internal/dates"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
)

// WriteForecasts writes records as JSON Lines. It stops at one that is not valid.
func WriteForecasts(w io.Writer, forecasts []forecast.Forecast) error {
	return writeLines(w, forecasts, MarshalForecast)
}

// WriteOutcomes is [WriteForecasts] for outcome records.
func WriteOutcomes(w io.Writer, outcomes []forecast.Outcome) error {
	return writeLines(w, outcomes, MarshalOutcome)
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

// MarshalForecast returns a valid forecast as one line of JSON, with no line
// end. Its probabilities and its time's offset are written as they are, and its
// text in the form in which it would be read.
func MarshalForecast(f forecast.Forecast) ([]byte, error) {
	normalizeAll(&f.ParticipantID, &f.Task, &f.Question, &f.Model, &f.EvidenceTier)
	f.Answers = normalizeAnswers(f.Answers)
	if err := f.Validate(); err != nil {
		return nil, err
	}
	o, err := questionObject(f)
	o = o.raw(probabilities.String(), "")
	for i, answer := range f.Answers {
		o = append(appendQuoted(append(o, "{,"[min(i, 1)]), answer), ':')
		o = append(o, formatNumber(f.Probabilities[i])...)
	}
	o = append(o, '}').text(model.String(), f.Model).text(evidenceTier.String(), f.EvidenceTier)
	return finish(o, err)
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
	o, err := questionObject(f)
	return finish(o.raw(formatVersion.String(), strconv.Itoa(ownFormatVersion)), err)
}

func questionObject(f forecast.Forecast) (object, error) {
	at, err := formatInstant(f.Time)
	return make(object, 0, 512).
		text(participantID.String(), f.ParticipantID).
		text(forecastTime.String(), at).
		text(horizon.String(), dates.FormatDuration(f.Horizon)).
		text(task.String(), f.Task).
		text(question.String(), f.Question).
		list(answerSpace.String(), f.Answers), err
}

// MarshalOutcome is [MarshalForecast] for an outcome.
func MarshalOutcome(o forecast.Outcome) ([]byte, error) {
	normalizeAll(&o.ParticipantID, &o.Task, &o.Answer, &o.ResolutionMethod, &o.Adjudication)
	o.Answers = normalizeAnswers(o.Answers)
	if err := o.Validate(); err != nil {
		return nil, err
	}
	at, err := formatInstant(o.ForecastTime)
	var resolvedAt string
	if err == nil && !o.ResolutionTime.IsZero() {
		resolvedAt, err = formatInstant(o.ResolutionTime)
	}
	return finish(make(object, 0, 512).
		text(participantID.String(), o.ParticipantID).
		text(forecastRef.String(), o.ParticipantID+"-"+at+"-"+o.Task).
		text(task.String(), o.Task).
		optional(resolutionTime.String(), resolvedAt).
		raw(resolved.String(), strconv.FormatBool(o.Resolved)).
		optional(outcome.String(), o.Answer).
		list(answerSpace.String(), o.Answers).
		text(resolutionMethod.String(), o.ResolutionMethod).
		text(adjudication.String(), o.Adjudication), err)
}

func marshalEvidence(e forecast.Evidence) ([]byte, error) {
	normalizeAll(&e.ParticipantID, &e.Tier, &e.Kind)
	if e.Time.IsZero() || e.Tier == "" {
		return nil, invalid.Errorf("the evidence has no time or no tier: give it both")
	}
	at, err := formatInstant(e.Time)
	return finish(object{}.
		optional(participantID.String(), e.ParticipantID).
		text(evidenceTime.String(), at).
		text(evidenceTier.String(), e.Tier).
		text(evidenceKind.String(), e.Kind).
		text(content.String(), e.Content).
		raw(formatVersion.String(), strconv.Itoa(ownFormatVersion)), err)
}

func finish(o object, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	return o.text(protocolVersion.String(), pwmVersion).end(), nil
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
