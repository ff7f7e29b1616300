package casefmt

import (
	"slices"
	"strings"

	"github.com/holdout/holdout/casefmt/internal/jsonscan"
	"github.com/holdout/holdout/casefmt/internal/numbers"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
)

// A metaField is a text field of meta.json.
type metaField struct {
	name     string
	required bool
	read     func(jsonscan.Value) (string, error)
	of       func(*forecast.Case) *string
}

var metaFields = []metaField{
	{"case_id", true, labelText, func(c *forecast.Case) *string { return &c.ID }},
	{"domain", true, labelText, func(c *forecast.Case) *string { return &c.Domain }},
	{"source", true, labelText, func(c *forecast.Case) *string { return &c.Source }},
	{"cluster_id", true, labelText, func(c *forecast.Case) *string { return &c.ClusterID }},
	{"license", true, labelText, func(c *forecast.Case) *string { return &c.License }},
	{"note", true, freeText, func(c *forecast.Case) *string { return &c.Note }},
	{"population", false, labelText, func(c *forecast.Case) *string { return &c.Population }},
	{"platform", false, labelText, func(c *forecast.Case) *string { return &c.Platform }},
}

const (
	shocksField    = "shocks"
	syntheticField = "is_synthetic"
)

// metaNames finds a field that has a meaning by its nameKey.
var metaNames = func() map[string]string {
	names := map[string]string{nameKey(shocksField): shocksField, nameKey(syntheticField): syntheticField}
	for _, field := range metaFields {
		names[nameKey(field.name)] = field.name
	}
	return names
}()

func parseMeta(s *inputFile, text []byte) forecast.Case {
	var c forecast.Case
	d, ok := s.document(text)
	if !ok {
		return c
	}
	root := d.root.Unboxed() // a data frame of one row is saved as a list
	if !root.IsObject() {
		d.refuse("", root, invalid.New("meta.json must hold one JSON object", `write it like {"case_id": "…", …}`))
		return c
	}
	known := map[string]jsonscan.Value{}
	for key, value := range root.Members() {
		name, ok := metaNames[nameKey(string(key.Text()))]
		if !ok {
			c.Extra = append(c.Extra, forecast.Field{Name: string(key.Text()), JSON: value.Compact()})
			continue
		}
		if known[name] != nil {
			d.refuse(name, value, errDuplicateKey)
		}
		known[name] = value
	}
	d.readMetaFields(&c, known)
	c.Shocks = d.shocks(known[shocksField])
	if value := known[syntheticField]; !value.IsNull() {
		var err error
		if c.Synthetic, err = boolean(value); err != nil {
			d.refuse(syntheticField, value, err)
		}
	}
	return c
}

func (d document) readMetaFields(c *forecast.Case, known map[string]jsonscan.Value) {
	for _, field := range metaFields {
		value := known[field.name]
		text, err := field.read(value)
		if err != nil {
			d.refuse(field.name, value, err)
		}
		*field.of(c) = text
		// Null is how cluster_id says "no cluster", and says nothing anywhere else.
		if field.required && (value == nil || value.IsNull() && field.name != "cluster_id" || text == "" && field.name == "case_id") {
			c.Absent = append(c.Absent, field.name)
		}
	}
	if c.ClusterID != "" && numbers.Missing(c.ClusterID) {
		d.warn(nullLikeCluster, c.ClusterID)
	}
}

// shocks reads a list of names, or one name.
func (d document) shocks(value jsonscan.Value) (shocks []string) {
	items := []jsonscan.Value{value}
	if value.IsArray() {
		items = slices.Collect(value.Elements())
	}
	for _, item := range items {
		shock, err := labelText(item)
		if err != nil {
			d.refuse(shocksField, item, err)
		}
		if shock != "" {
			shocks = append(shocks, shock)
		}
	}
	return shocks
}

// withoutMeta is the case of a folder that has no meta.json.
func withoutMeta() (c forecast.Case) {
	document{}.readMetaFields(&c, nil)
	return c
}

// formatMeta leaves out what the case lacked when it was read, so that saving
// a case does not make its metadata look complete.
func formatMeta(c forecast.Case, folder string) ([]byte, error) {
	var o object
	for _, field := range metaFields {
		text := *field.of(&c)
		implied := text == "" || field.name == "case_id" && text == folder
		switch {
		case implied && (!field.required || slices.Contains(c.Absent, field.name)):
		case field.name == "cluster_id":
			o = o.optional(field.name, text)
		default:
			o = o.text(field.name, text)
		}
	}
	if len(c.Shocks) > 0 {
		o = o.list(shocksField, c.Shocks)
	}
	if c.Synthetic {
		o = o.raw(syntheticField, "true")
	}
	for _, field := range c.Extra {
		_, err := jsonscan.Document([]byte(field.JSON), invalid.Limit{Max: int64(DefaultLimits().Depth - 1)})
		if _, taken := metaNames[nameKey(field.Name)]; taken || err != nil {
			return nil, invalid.Errorf("the extra field %q cannot be written: give it a name of its own and one JSON value", field.Name)
		}
		o = o.raw(field.Name, strings.TrimSpace(field.JSON))
	}
	text, err := indented(o.end())
	if err != nil {
		return nil, invalid.Errorf("two extra fields have one name (%v): rename one", err)
	}
	return text, nil
}

const likeInterventions = `write it like [{"date": "2023-01-31", "label": "…", "source": "…"}]`

func parseInterventions(s *inputFile, text []byte) []forecast.Intervention {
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
		items = append(items, item)
		if int64(len(items)) > d.table.Rows.Max {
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
		*field, fields[name] = text, nil
		if name == "date" {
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
