package casefmt

import (
	"bytes"
	"slices"
	"strings"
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

// open returns the document's one value, or nil.
func (d document) open() value {
	root, err := soleValue(d.text, d.depth)
	if err != nil {
		d.report(err)
		return nil
	}
	return root
}

// decode returns the members of an object that mean one of the keys, by that key, and the others in their order.
func (d document) decode(object value, keys ...string) (fields map[string]value, others []member) {
	fields = map[string]value{}
	members, _ := appendMembers(nil, jsontext.NewDecoder(bytes.NewBuffer(object))) // the document is valid
	for _, m := range members {
		switch key := keyMeant(string(m.key.text()), keys); {
		case key == "":
			others = append(others, m)
		case fields[key] != nil:
			d.fail(d.lineOf(m.key), "", "", duplicateKey(m.key))
		default:
			fields[key] = m.value
		}
	}
	return fields, others
}

// keyMeant returns the one of keys that a name such as "Case ID" means, or "".
func keyMeant(name string, keys []string) string {
	name = nameKey(name)
	for _, key := range keys {
		if strings.ReplaceAll(key, "_", "") == name {
			return key
		}
	}
	return ""
}

func (d document) label(key string, v value) string {
	text, err := labelText(v)
	d.refuse(key, v, err)
	return text
}

var (
	// requiredMeta are the keys of meta.json that PVU-BS §9 requires.
	requiredMeta = []string{"case_id", "domain", "source", "cluster_id", "license", "note"}
	textMeta     = slices.Concat(requiredMeta, []string{"population", "platform"})
	metaKeys     = slices.Concat(textMeta, []string{"shocks", "is_synthetic"})
)

// metaTexts returns the fields of a case that meta.json holds as text, by key.
func metaTexts(c *forecast.Case) map[string]*string {
	return map[string]*string{
		"case_id": &c.ID, "domain": &c.Domain, "source": &c.Source, "cluster_id": &c.ClusterID,
		"license": &c.License, "note": &c.Note, "population": &c.Population, "platform": &c.Platform,
	}
}

func parseMeta(s *inputFile, text []byte) (c forecast.Case) {
	d := document{s, text}
	root := d.open().unboxed() // a data frame of one row is saved as a list
	if root == nil {
		return c
	}
	if !root.isObject() {
		d.refuse("", root, invalid.New("meta.json must hold one JSON object", `write it like {"case_id": "…", …}`))
		return c
	}
	fields, others := d.decode(root, metaKeys...)
	texts := metaTexts(&c)
	for _, key := range textMeta {
		*texts[key] = d.label(key, fields[key])
	}
	c.Note, _ = freeText(fields["note"]) // it fails only as a label does
	for _, key := range requiredMeta {
		saysNoCluster := key == "cluster_id" && fields[key] != nil
		if fields[key].isNull() && !saysNoCluster || key == "case_id" && c.ID == "" {
			c.Absent = append(c.Absent, key)
		}
	}
	if c.ClusterID != "" && numbers.Missing(c.ClusterID) {
		d.warn(nullLikeCluster, c.ClusterID)
	}
	for _, item := range fields["shocks"].elements() {
		if shock := d.label("shocks", item); shock != "" {
			c.Shocks = append(c.Shocks, shock)
		}
	}
	if v := fields["is_synthetic"]; !v.isNull() {
		var err error
		c.Synthetic, err = boolean(v)
		d.refuse("is_synthetic", v, err)
	}
	for _, m := range others {
		c.Extra = append(c.Extra, forecast.Field{Name: string(m.key.text()), JSON: m.value.compact()})
	}
	return c
}

// formatMeta leaves out what the case lacked when it was read, so that saving
// a case does not make its metadata look complete.
func formatMeta(c forecast.Case, folder string) ([]byte, error) {
	meta, texts := value("{}"), metaTexts(&c)
	for _, key := range textMeta {
		text := *texts[key]
		implied := text == "" || key == "case_id" && c.ID == folder
		switch {
		case implied && (!slices.Contains(requiredMeta, key) || slices.Contains(c.Absent, key)):
		case key == "cluster_id":
			meta = meta.with(key, quotedOrNull(text))
		default:
			meta = meta.with(key, quoted(text))
		}
	}
	if len(c.Shocks) > 0 {
		meta = meta.with("shocks", quotedList(c.Shocks))
	}
	if c.Synthetic {
		meta = meta.with("is_synthetic", value("true"))
	}
	for _, field := range c.Extra {
		v, err := soleValue([]byte(field.JSON), invalid.Limit{Max: int64(DefaultLimits().Depth - 1)})
		if err != nil || keyMeant(field.Name, metaKeys) != "" {
			return nil, invalid.Errorf("the extra field %q cannot be written: give it a name of its own and one JSON value", field.Name)
		}
		meta = meta.with(field.Name, v)
	}
	text, err := indented(meta)
	if err != nil {
		return nil, invalid.Errorf("two extra fields have one name (%v): rename one", err)
	}
	return text, nil
}

func indented(v any) ([]byte, error) {
	text, err := json.Marshal(v, jsontext.WithIndent("  "), jsontext.PreserveRawStrings(true))
	return append(text, '\n'), err
}

func parseInterventions(s *inputFile, text []byte) []forecast.Intervention {
	const remedy = `write it like [{"date": "2023-01-31", "label": "…", "source": "…"}]`
	d := document{s, text}
	// The list may stand under the key "interventions", and one item may stand alone.
	list := d.open()
	if list.isObject() {
		if wrapper, _ := d.decode(list, "interventions"); len(wrapper) > 0 {
			list = wrapper["interventions"]
		}
	}
	items := list.elements()
	if list.isNull() || len(items) == 0 {
		return nil
	}
	if int64(len(items)) > d.table.Rows.Max {
		d.report(d.table.Rows.Exceeded(0, "the list has more than %d interventions"))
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
	for i := 0; i < len(items) && !d.problems.full(); i++ {
		if !items[i].isObject() {
			d.refuse("", items[i], invalid.New("an intervention must be a JSON object", remedy))
			continue
		}
		fields, _ := d.decode(items[i], "date", "label", "source", "announced")
		if fields["date"] == nil {
			d.refuse("", items[i], invalid.New("the intervention has no date", remedy))
			continue
		}
		in := &interventions[i]
		in.Label, in.Source = d.label("label", fields["label"]), d.label("source", fields["source"])
		for _, p := range []place{{"date", fields["date"], &in.Date}, {"announced", fields["announced"], &in.Announced}} {
			if cell, err := labelText(p.value); err != nil {
				d.refuse(p.key, p.value, err)
			} else if p.key == "date" || !numbers.Missing(cell) {
				cells, places = append(cells, cell), append(places, p)
			}
		}
	}
	refuseDate := func(i int, err error) bool { return d.refuse(places[i].key, places[i].value, err) }
	for i, date := range s.times(cells, nil, refuseDate) {
		*places[i].date = date
	}
	slices.SortStableFunc(interventions, func(a, b forecast.Intervention) int { return a.Date.Compare(b.Date) })
	return interventions
}

func formatInterventions(interventions []forecast.Intervention) ([]byte, error) {
	list := make([]value, len(interventions))
	for i, in := range interventions {
		list[i] = value("{}").with("date", quoted(wording.Date(in.Date.UTC())))
		list[i] = list[i].with("label", quoted(in.Label)).with("source", quoted(in.Source))
		if !in.Announced.IsZero() {
			list[i] = list[i].with("announced", quoted(wording.Date(in.Announced.UTC())))
		}
	}
	return indented(list)
}
