package casefmt

import (
	"bytes"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/holdout/holdout/casefmt/internal/numbers"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
)

// A document is a JSON file that is read whole.
type document struct {
	*inputFile
	text []byte
}

// refuse records err, if there is one, as a problem with a value in the document.
func (d document) refuse(key string, v value, err error) bool {
	if err == nil || d.problems.full() {
		return err == nil
	}
	return d.fail(d.lineOf(v), key, string(v.text()), err)
}

// lineOf returns the line of a value, which is a slice of the document.
func (d document) lineOf(v value) int {
	start := 0
	for start < len(d.text) && &d.text[start] != &v[0] {
		start++
	}
	return lineOf(d.text, start)
}

// decode fills the struct at fields from an object, and returns the members that have no field.
func (d document) decode(object value, fields any) (unknown []member) {
	members, _ := appendMembers(nil, jsontext.NewDecoder(bytes.NewBuffer(object))) // the document is valid
	for _, m := range members {
		switch field := fieldNamed(fields, string(m.key.text())); {
		case field == nil:
			unknown = append(unknown, m)
		case *field != nil:
			d.fail(d.lineOf(m.key), "", "", duplicateKey(m.key))
		default:
			*field = m.value
		}
	}
	return unknown
}

// metaFields are meta.json. PVU-BS §9 requires those down to the note.
type metaFields struct {
	CaseID      value `json:"case_id"`
	Domain      value `json:"domain"`
	Source      value `json:"source"`
	ClusterID   value `json:"cluster_id"`
	License     value `json:"license"`
	Note        value `json:"note"`
	Population  value `json:"population"`
	Platform    value `json:"platform"`
	Shocks      value `json:"shocks"`
	IsSynthetic value `json:"is_synthetic"`
}

// A metaText ties a text field of meta.json to that of a case.
type metaText struct {
	key      string
	field    *value
	text     *string
	required bool
}

func (m *metaFields) texts(c *forecast.Case) []metaText {
	return []metaText{
		{"case_id", &m.CaseID, &c.ID, true},
		{"domain", &m.Domain, &c.Domain, true},
		{"source", &m.Source, &c.Source, true},
		{"cluster_id", &m.ClusterID, &c.ClusterID, true},
		{"license", &m.License, &c.License, true},
		{"note", &m.Note, &c.Note, true},
		{"population", &m.Population, &c.Population, false},
		{"platform", &m.Platform, &c.Platform, false},
	}
}

func parseMeta(s *inputFile, text []byte) forecast.Case {
	d := document{s, text}
	root, err := soleValue(text, s.depth)
	if err != nil {
		d.report(err)
		return forecast.Case{}
	}
	root = root.unboxed() // a data frame of one row is saved as a list
	if !root.isObject() {
		d.refuse("", root, invalid.New("meta.json must hold one JSON object", `write it like {"case_id": "…", …}`))
		return forecast.Case{}
	}
	var m metaFields
	unknown := d.decode(root, &m)
	c := m.read(d)
	for _, extra := range unknown {
		c.Extra = append(c.Extra, forecast.Field{Name: string(extra.key.text()), JSON: extra.value.compact()})
	}
	return c
}

func (m *metaFields) read(d document) (c forecast.Case) {
	var err error
	for _, t := range m.texts(&c) {
		read := labelText
		if t.field == &m.Note {
			read = freeText
		}
		*t.text, err = read(*t.field)
		d.refuse(t.key, *t.field, err)
		absent := t.field.isNull()
		switch t.field {
		case &m.ClusterID:
			absent = m.ClusterID == nil // null says "no cluster"
		case &m.CaseID:
			absent = c.ID == ""
		}
		if t.required && absent {
			c.Absent = append(c.Absent, t.key)
		}
	}
	if c.ClusterID != "" && numbers.Missing(c.ClusterID) {
		d.warn(nullLikeCluster, c.ClusterID)
	}
	for _, item := range m.Shocks.elements() {
		shock, err := labelText(item)
		d.refuse("shocks", item, err)
		if shock != "" {
			c.Shocks = append(c.Shocks, shock)
		}
	}
	if !m.IsSynthetic.isNull() {
		c.Synthetic, err = boolean(m.IsSynthetic)
		d.refuse("is_synthetic", m.IsSynthetic, err)
	}
	return c
}

// withoutMeta is the case of a folder that has no meta.json.
func withoutMeta() forecast.Case { return new(metaFields).read(document{}) }

// formatMeta leaves out what the case lacked when it was read, so that saving
// a case does not make its metadata look complete.
func formatMeta(c forecast.Case, folder string) ([]byte, error) {
	var m metaFields
	for _, t := range m.texts(&c) {
		implied := *t.text == "" || t.field == &m.CaseID && c.ID == folder
		switch {
		case implied && (!t.required || slices.Contains(c.Absent, t.key)):
		case t.field == &m.ClusterID:
			m.ClusterID = quotedOrNull(c.ClusterID)
		default:
			*t.field = quoted(*t.text)
		}
	}
	if len(c.Shocks) > 0 {
		m.Shocks = quotedList(c.Shocks)
	}
	if c.Synthetic {
		m.IsSynthetic = value("true")
	}
	var extra value
	for _, field := range c.Extra {
		v, err := soleValue([]byte(field.JSON), invalid.Limit{Max: int64(DefaultLimits().Depth - 1)})
		if err != nil || fieldNamed(&m, field.Name) != nil {
			return nil, invalid.Errorf("the extra field %q cannot be written: give it a name of its own and one JSON value", field.Name)
		}
		extra = extra.with(field.Name, v)
	}
	text, err := indented(struct {
		metaFields
		Extra jsontext.Value `json:",embed"`
	}{m, jsontext.Value(extra)})
	if err != nil {
		return nil, invalid.Errorf("two extra fields have one name (%v): rename one", err)
	}
	return text, nil
}

func indented(v any) ([]byte, error) {
	text, err := json.Marshal(v, omitAbsent, jsontext.WithIndent("  "), jsontext.PreserveRawStrings(true))
	return append(text, '\n'), err
}

type interventionFields struct {
	Date      value `json:"date"`
	Label     value `json:"label"`
	Source    value `json:"source"`
	Announced value `json:"announced"`
}

func parseInterventions(s *inputFile, text []byte) []forecast.Intervention {
	const remedy = `write it like [{"date": "2023-01-31", "label": "…", "source": "…"}]`
	d := document{s, text}
	label := func(key string, v value) string {
		text, err := labelText(v)
		d.refuse(key, v, err)
		return text
	}
	items := d.interventionItems()
	if len(items) == 0 {
		return nil
	}
	interventions := make([]forecast.Intervention, len(items))
	// All the dates are read as one column, since any of them may settle the order of day and month.
	type place struct {
		key   string
		value value
		date  *time.Time
	}
	var cells []string
	var places []place
	addDate := func(key string, v value, date *time.Time) {
		if text, err := labelText(v); err != nil {
			d.refuse(key, v, err)
		} else {
			cells, places = append(cells, text), append(places, place{key, v, date})
		}
	}
	for i, item := range items {
		if d.problems.full() {
			return nil
		}
		if !item.isObject() {
			d.refuse("", item, invalid.New("an intervention must be a JSON object", remedy))
			continue
		}
		var r interventionFields
		d.decode(item, &r)
		if r.Date == nil {
			d.refuse("", item, invalid.New("the intervention has no date", remedy))
			continue
		}
		interventions[i] = forecast.Intervention{Label: label("label", r.Label), Source: label("source", r.Source)}
		addDate("date", r.Date, &interventions[i].Date)
		if !numbers.Missing(label("announced", r.Announced)) {
			addDate("announced", r.Announced, &interventions[i].Announced)
		}
	}
	for i, date := range s.times(cells, nil, func(i int, err error) bool { return d.refuse(places[i].key, places[i].value, err) }) {
		*places[i].date = date
	}
	slices.SortStableFunc(interventions, func(a, b forecast.Intervention) int { return a.Date.Compare(b.Date) })
	return interventions
}

// interventionItems also accepts the list under the key "interventions", and one item alone.
func (d document) interventionItems() []value {
	list, err := soleValue(d.text, d.depth)
	if err != nil {
		d.report(err)
		return nil
	}
	var wrapper struct{ Interventions value }
	if list.isObject() {
		d.decode(list, &wrapper)
	}
	if wrapper.Interventions != nil {
		list = wrapper.Interventions
	}
	if list.isNull() {
		return nil
	}
	items := list.elements()
	if int64(len(items)) > d.table.Rows.Max {
		d.report(d.table.Rows.Exceeded(0, "the list has more than %d interventions"))
		return nil
	}
	return items
}

func formatInterventions(interventions []forecast.Intervention) ([]byte, error) {
	list := make([]interventionFields, len(interventions))
	for i, in := range interventions {
		list[i] = interventionFields{Date: quoted(wording.Date(in.Date.UTC())), Label: quoted(in.Label), Source: quoted(in.Source)}
		if !in.Announced.IsZero() {
			list[i].Announced = quoted(wording.Date(in.Announced.UTC()))
		}
	}
	return indented(list)
}
