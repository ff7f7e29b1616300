package casefmt

import (
	"slices"
	"strings"

	"github.com/holdout/holdout/casefmt/internal/numbers"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
)

// An AnswerRow is what a person answered, without the question, which a ledger knows.
type AnswerRow struct {
	// Ref is the forecast_ref of the instance.
	Ref string
	// Outcome is empty if the person gave no answer.
	Outcome string
	// Position is where the row was read, for error messages.
	Position forecast.Position
}

var (
	refColumn     = columnNames{"forecast_ref"}
	outcomeColumn = columnNames{"outcome"}
)

// ReadAnswers reads a table with the columns forecast_ref and outcome, as a
// survey tool exports it, in the file's order. Other columns are ignored.
func ReadAnswers(path string, opts Options) ([]AnswerRow, []forecast.Warning, error) {
	return readFile(path, opts, parseAnswers)
}

func parseAnswers(s *inputFile, text []byte) (rows []AnswerRow) {
	t := s.findSheet(text, refColumn, outcomeColumn)
	if t == nil {
		return nil
	}
	refs, outcomes := t.column(refColumn), t.column(outcomeColumn)
	first := 0
	// Qualtrics puts a row of question texts and a row of ids below the header.
	if t.Rows >= 2 && strings.HasPrefix(refs.Cell(1), `{"ImportId"`) {
		first = 2
	}
	for row := first; row < t.Rows; row++ {
		answer := AnswerRow{label(refs.Cell(row)), label(outcomes.Cell(row)), t.place(row)}
		if answer.Ref != "" {
			rows = append(rows, answer)
		} else if answer.Outcome != "" {
			t.failCell(row, refs, errNoValue)
		}
	}
	return rows
}

// Among returns the one of a question's answers that the row gives, reading 3.0
// as 3. It is empty if the row has a gap, such as NA, that is not one of them.
func (r AnswerRow) Among(answers []string) (string, error) {
	given := normalize(r.Outcome)
	if slices.Contains(answers, given) {
		return given, nil
	}
	for _, answer := range answers {
		if numbers.WholeText(answer) == numbers.WholeText(given) {
			return answer, nil
		}
	}
	// "None" may be a slip for the answer "none".
	isRespelled := slices.ContainsFunc(answers, func(answer string) bool { return strings.EqualFold(answer, given) })
	if numbers.Missing(given) && !isRespelled {
		return "", nil
	}
	return "", invalid.Errorf("the outcome %q is not one of the answers, %s: spell it as they are, and export labels rather than codes",
		shorten(given), wording.Quoted(answers))
}
