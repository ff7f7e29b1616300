package ledger

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/strictjson"
	"github.com/holdout/holdout/pwm/internal/protocol"
	"github.com/holdout/holdout/pwm/internal/sealedlog"
)

const (
	idPrefix = "id-"
	idBytes  = 12
)

var anyID = regexp.MustCompile(fmt.Sprintf("%s[0-9a-f]{%d}", idPrefix, 2*idBytes))

// IsID reports whether a text has the form of a private ledger's ids.
func IsID(text string) bool {
	digits, found := strings.CutPrefix(text, idPrefix)
	return found && len(digits) == 2*idBytes && strings.Trim(digits, "0123456789abcdef") == ""
}

// A textKind keeps the ids of labels apart from those of other texts.
type textKind string

const (
	kindLabel textKind = "label"
	kindNote  textKind = "note" // a question, a resolution method, an adjudication or a reason
)

// A rewrite maps each text of a record that a private ledger keeps at home.
type rewrite func(kind textKind, text string) string

func (r rewrite) labels(labels []string) []string {
	mapped := make([]string, len(labels))
	for i, label := range labels {
		mapped[i] = r(kindLabel, label)
	}
	return mapped
}

func (r rewrite) forecast(f forecast.Forecast) forecast.Forecast {
	f.Question = r(kindNote, f.Question)
	f.Answers = r.labels(f.Answers)
	return f
}

func (r rewrite) outcome(o forecast.Outcome) forecast.Outcome {
	o.Answer = r(kindLabel, o.Answer)
	o.Answers = r.labels(o.Answers)
	o.Adjudication = r(kindNote, o.Adjudication)
	if o.ResolutionMethod != protocol.SyntheticMethod { // a result must still warn of made-up data
		o.ResolutionMethod = r(kindNote, o.ResolutionMethod)
	}
	return o
}

// instance passes every text of an instance through the rewrite.
func (r rewrite) instance(in *Instance) {
	for _, f := range in.Forecasts {
		r.forecast(*f.Forecast)
	}
	for _, o := range in.Outcomes {
		r.outcome(*o)
	}
	for _, a := range in.amendments {
		r.outcome(*a.outcome)
		r(kindNote, a.reason)
	}
	r(kindNote, in.voidReason)
}

// staysClear reports whether a private ledger seals a text as it is.
func (s *Study) staysClear(kind textKind, text string) bool {
	return protocol.NormalName(text) == "" || kind == kindLabel && slices.Contains(s.PublicLabels, text)
}

// checkHidden refuses an entry of a private ledger that has a private text in clear.
func (s *Study) checkHidden(e Entry) error {
	hidden := true
	check := rewrite(func(kind textKind, text string) string {
		hidden = hidden && (IsID(text) || s.staysClear(kind, text))
		return text
	})
	check(kindNote, e.reason)
	if e.Forecast != nil {
		check.forecast(*e.Forecast)
	}
	if e.Outcome != nil {
		check.outcome(*e.Outcome)
	}
	if !hidden {
		return invalid.Errorf("the study is private, and the record has a text in clear")
	}
	return nil
}

const (
	tableFormat  = "holdout-pwm-labels"
	tableVersion = 1
)

// A table holds one member's key, and the text that each of their ids stands for.
type table struct {
	Format        string                         `json:"format"`
	Version       int                            `json:"format_version"`
	PublicKey     string                         `json:"public_key"`
	ParticipantID string                         `json:"participant_id"`
	Key           []byte                         `json:"key"`
	Texts         map[textKind]map[string]string `json:"texts"`

	unsaved bool
}

func (t *table) id(kind textKind, text string) string {
	mac := hmac.New(sha256.New, t.Key)
	mac.Write([]byte(string(kind) + "\x00" + text))
	return idPrefix + hex.EncodeToString(mac.Sum(nil)[:idBytes])
}

// plain is the rewrite from ids to texts. It leaves alone what it does not know.
func (t *table) plain(kind textKind, id string) string { return cmp.Or(t.Texts[kind][id], id) }

// Labels translates between a book's ids and the operator's texts, for as long
// as the folder is locked. For a clear ledger it changes nothing.
type Labels struct {
	book   *Book
	tables map[*Member]*table
	// Similar lists each new label that differs from a known one only in case or spacing.
	Similar []string
}

// Labels returns a translator that has read no table yet.
func (b *Book) Labels() *Labels { return &Labels{book: b, tables: map[*Member]*table{}} }

// Load reads the table of a member. The other methods
// take a member for whom it was not called to be new.
func (ls *Labels) Load(m *Member) error {
	if !ls.book.Private || ls.tables[m] != nil {
		return nil
	}
	const remedy = "put back the file from a backup of this ledger (an export has none)"
	path := ls.book.log.PrivatePath(m.Number)
	data, err := os.ReadFile(path)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && len(m.Instances) == 0:
		ls.tableOf(m)
		return nil
	case missing: // with a new key, the baselines would take every label for a new one
		return sealedlog.Damagef("%s is missing, which holds the key and labels of participant %q: %s", path, m.ID, remedy)
	case err != nil:
		return err
	}
	if err := strictjson.CheckVersion(data, path, tableVersion); err != nil {
		return sealedlog.Damagef("%v", err)
	}
	t := new(table)
	if err := strictjson.Unmarshal(data, t); err != nil || !t.intact() {
		return sealedlog.Damagef("%s was changed, since its ids do not follow from its key and texts: %s", path, remedy)
	}
	madeFirstIDs := len(m.Instances) == 0 || t.knows(m.Instances[0].answers)
	if t.PublicKey != ls.book.log.Head().Key || t.ParticipantID != m.ID || !madeFirstIDs {
		return sealedlog.Damagef("%s does not hold the key of participant %q in this ledger: %s", path, m.ID, remedy)
	}
	ls.tables[m] = t
	return nil
}

// CheckLabels holds each member's table against their ids in the log, and
// returns the fault of member n, if any, at n-1. An export is meant to have no tables.
func (b *Book) CheckLabels() []error {
	if !b.Private {
		return nil
	}
	faults := make([]error, len(b.Members))
	for i, m := range b.Members {
		_, err := os.Lstat(b.log.PrivatePath(m.Number))
		if expected := err == nil || b.log.HasKey(); expected && !m.Erased {
			faults[i] = b.Labels().check(m)
		}
	}
	return faults
}

func (ls *Labels) check(m *Member) error {
	if err := ls.Load(m); err != nil {
		return err
	}
	t, complete := ls.tables[m], true
	look := rewrite(func(kind textKind, text string) string {
		complete = complete && (!IsID(text) || t.Texts[kind][text] != "")
		return text
	})
	for _, in := range m.Instances {
		look.instance(in)
		if !complete {
			return sealedlog.Damagef("%s lacks a text of %s-%s-%s: put back the latest file, or enter that instance's records again",
				ls.book.log.PrivatePath(m.Number), m.ID, timeText(in.At), in.Task)
		}
	}
	return nil
}

func (t *table) intact() bool {
	for kind, texts := range t.Texts {
		for id, text := range texts {
			if id != t.id(kind, text) {
				return false
			}
		}
	}
	return t.Format == tableFormat && len(t.Key) == sha256.Size && t.Texts[kindLabel] != nil && t.Texts[kindNote] != nil
}

func (t *table) knows(labels []string) bool {
	return !slices.ContainsFunc(labels, func(label string) bool { return IsID(label) && t.Texts[kindLabel][label] == "" })
}

func (ls *Labels) tableOf(m *Member) *table {
	if ls.tables[m] == nil {
		t := &table{
			Format: tableFormat, Version: tableVersion, PublicKey: ls.book.log.Head().Key, ParticipantID: m.ID,
			Key: make([]byte, sha256.Size), Texts: map[textKind]map[string]string{kindLabel: {}, kindNote: {}}, unsaved: true,
		}
		rand.Read(t.Key)
		ls.tables[m] = t
	}
	return ls.tables[m]
}

// Hide returns an entry about a member as the ledger is to seal it.
func (ls *Labels) Hide(m *Member, e Entry) (Entry, error) {
	if !ls.book.Private {
		return e, nil
	}
	t := ls.tableOf(m)
	hide := rewrite(func(kind textKind, text string) string {
		if ls.book.staysClear(kind, text) {
			return text
		}
		id := t.id(kind, text)
		if t.Texts[kind][id] == "" {
			if kind == kindLabel {
				ls.noteSimilar(t, text)
			}
			t.Texts[kind][id] = text
			t.unsaved = true
		}
		return id
	})
	switch e.Kind {
	case KindForecast:
		return ForecastEntry(hide.forecast(*e.Forecast))
	case KindOutcome:
		return OutcomeEntry(hide.outcome(*e.Outcome))
	case KindAmend:
		return AmendEntry(hide.outcome(*e.Outcome), hide(kindNote, e.reason))
	}
	void := *e.void
	void.Reason = hide(kindNote, void.Reason)
	return Encode(KindVoid, void)
}

// noteSimilar looks for a misspelling, which a scorer cannot see in the ids.
func (ls *Labels) noteSimilar(t *table, label string) {
	similar := func(known string) bool {
		return strings.EqualFold(strings.TrimRight(known, " ."), strings.TrimRight(label, " ."))
	}
	found := slices.ContainsFunc(ls.book.PublicLabels, similar)
	for _, known := range t.Texts[kindLabel] {
		found = found || similar(known)
	}
	if found && !slices.Contains(ls.Similar, label) {
		ls.Similar = append(ls.Similar, label)
	}
}

// Save writes the tables that have changed. It must come before the entries
// that use them, so that no id in the log is ever without its key.
func (ls *Labels) Save() error {
	for m, t := range ls.tables {
		if !t.unsaved {
			continue
		}
		data, err := strictjson.Marshal(t)
		if err == nil {
			err = ls.book.log.WritePrivate(m.Number, data)
		}
		if err != nil {
			return fmt.Errorf("nothing was added to the ledger: %w", err)
		}
		t.unsaved = false
	}
	return nil
}

// Question returns the text of the question of an instance with a forecast.
func (ls *Labels) Question(in *Instance) string {
	if t := ls.tables[in.member]; t != nil {
		return t.plain(kindNote, in.Forecasts[0].Question)
	}
	return in.Forecasts[0].Question
}

// Answers returns the answers of an instance, as the operator entered them.
func (ls *Labels) Answers(in *Instance) []string {
	if t := ls.tables[in.member]; t != nil {
		return rewrite(t.plain).labels(in.answers)
	}
	return slices.Clone(in.answers)
}

// Outcome returns a copy of a member's outcome as the operator entered it.
func (ls *Labels) Outcome(m *Member, o forecast.Outcome) (forecast.Outcome, error) {
	t := ls.tables[m]
	if t == nil {
		o.Answers = slices.Clone(o.Answers)
		return o, nil
	}
	if !t.knows(o.Answers) {
		return o, invalid.Errorf("%s is older than the log, and lacks a label of %s: "+
			"put back the latest file, or enter that outcome again", ls.book.log.PrivatePath(m.Number), o.Ref())
	}
	return rewrite(t.plain).outcome(o), nil
}

// Message puts a member's labels in place of their ids in a message.
func (ls *Labels) Message(m *Member, message string) string {
	t := ls.tables[m]
	if t == nil {
		return message
	}
	return anyID.ReplaceAllStringFunc(message, func(id string) string {
		quoted := fmt.Sprintf("%q", t.plain(kindLabel, id))
		return quoted[1 : len(quoted)-1]
	})
}

// PurgeLabels removes the private files of erased members, and those that an
// interrupted write left of people whom it never enrolled.
func (b *Book) PurgeLabels() error {
	return b.log.RemovePrivate(func(member int) bool { return member > len(b.Members) || b.Members[member-1].Erased })
}
