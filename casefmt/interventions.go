package casefmt

import (
	"slices"

	"github.com/holdout/holdout/casefmt/internal/jsonscan"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
)

const likeInterventions = `write it like [{"date": "2023-01-31", "label": "…", "source": "…"}]`

func parseInterventions(s *source, text []byte) []forecast.Intervention {
	d, ok := s.document(text)
	if !ok {
		return nil
	}
	var interventions []forecast.Intervention
	var cells []string
	var places []jsonscan.Value
	for _, item := range d.interventionItems() {
		if intervention, date, place := d.intervention(item); place != nil {
			interventions, cells, places = append(interventions, intervention), append(cells, date), append(places, place)
		} else if d.problems.full() {
			return nil
		}
	}
	for i, date := range s.times(cells, nil, func(i int, err error) bool { return d.refuse("date", places[i], err) }) {
		interventions[i].Date = date
	}
	slices.SortStableFunc(interventions, func(a, b forecast.Intervention) int { return a.Date.Compare(b.Date) })
	return interventions
}

// interventionItems also accepts the list under the key "interventions", and one item alone.
func (d document) interventionItems() []jsonscan.Value {
	list := d.root
	if list.IsObject() {
		for key, value := range list.Members() {
			if nameKey(string(key.Text())) == "interventions" {
				list = value
			}
		}
	}
	switch {
	case list.IsNull():
		return nil
	case !list.IsArray():
		return []jsonscan.Value{list}
	}
	var items []jsonscan.Value
	for item := range list.Elements() {
		if items = append(items, item); int64(len(items)) > d.table.Rows.Max {
			d.report(d.table.Rows.Exceeded(0, "the list has more than %d interventions"))
			return nil
		}
	}
	return items
}

// intervention returns an item with its date still as text, and that date's
// place in the file, which is nil if there is none.
func (d document) intervention(item jsonscan.Value) (intervention forecast.Intervention, date string, place jsonscan.Value) {
	if !item.IsObject() {
		d.refuse("", item, invalid.New("an intervention must be a JSON object", likeInterventions))
		return intervention, "", nil
	}
	fields := map[string]*string{"date": &date, "label": &intervention.Label, "source": &intervention.Source}
	for key, value := range item.Members() {
		name := nameKey(string(key.Text()))
		field, known := fields[name]
		if !known {
			continue
		}
		text, err := labelText(value)
		if field == nil {
			err = errDuplicateKey
		}
		if err != nil {
			d.refuse(name, value, err)
			return intervention, "", nil
		}
		if *field, fields[name] = text, nil; name == "date" {
			place = value
		}
	}
	if place == nil {
		d.refuse("", item, invalid.New("the intervention has no date", likeInterventions))
	}
	return intervention, date, place
}

func formatInterventions(interventions []forecast.Intervention) ([]byte, error) {
	text := []byte("[")
	for i, intervention := range interventions {
		if i > 0 {
			text = append(text, ',')
		}
		o := object{}.text("date", wording.Date(intervention.Date.UTC())).text("label", intervention.Label).text("source", intervention.Source)
		text = append(text, o.end()...)
	}
	return indented(append(text, ']'))
}
