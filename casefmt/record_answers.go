package casefmt

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/holdout/holdout/casefmt/internal/jsonscan"
	"github.com/holdout/holdout/casefmt/internal/numbers"
	"github.com/holdout/holdout/internal/invalid"
)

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
	if l.labels = append(l.labels, label); len(l.labels) <= shortList {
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
			label := tidy(string(text))
			if i = answers.find(label); i < 0 {
				d.fail(probabilities.String(), label, answers.unlisted(label))
				return nil
			}
		}
		p, err := probability(value)
		if !math.IsNaN(values[i]) {
			err = errDuplicateKey
		}
		if values[i], next = p, i+1; err != nil {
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
	p, _, err := numbers.Parse(strings.Replace(tidy(string(text)), ",", ".", 1), numbers.Point)
	if err != nil || p < 0 {
		return 0, errNotProbability
	}
	return p, nil
}
