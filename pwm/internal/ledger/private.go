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
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/safefile"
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

// content returns a copy with the texts mapped.
func (r rewrite) content(c Content) Content {
	c.Reason = r(kindNote, c.Reason)
	if c.Forecast != nil {
		f := *c.Forecast
		f.Question = r(kindNote, f.Question)
		f.Answers = r.labels(f.Answers)
		c.Forecast = &f
	}
	if c.Outcome != nil {
		o := *c.Outcome
		o.Answer = r(kindLabel, o.Answer)
		o.Answers = r.labels(o.Answers)
		o.Adjudication = r(kindNote, o.Adjudication)
		if o.ResolutionMethod != protocol.SyntheticMethod { // a result must still warn of made-up data
			o.ResolutionMethod = r(kindNote, o.ResolutionMethod)
		}
		c.Outcome = &o
	}
	return c
}

// all reports whether each text that a private ledger keeps at home passes a test.
func (c Content) all(test func(textKind, string) bool) bool {
	passed := true
	rewrite(func(kind textKind, text string) string {
		passed = passed && test(kind, text)
		return text
	}).content(c)
	return passed
}

// staysClear reports whether a private ledger seals a text as it is.
func (s *Study) staysClear(kind textKind, text string) bool {
	return protocol.NormalName(text) == "" || kind == kindLabel && slices.Contains(s.PublicLabels, text)
}

func (s *Study) isHidden(c Content) bool {
	return c.all(func(kind textKind, text string) bool { return IsID(text) || s.staysClear(kind, text) })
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

// plain is the rewrite from ids to texts. It leaves alone what it does not know. A clear ledger's table is nil.
func (t *table) plain(kind textKind, id string) string {
	if t == nil {
		return id
	}
	return cmp.Or(t.Texts[kind][id], id)
}

// Labels translates between a book's ids and the operator's texts, for as long
// as the folder is locked. For a clear ledger it changes nothing.
type Labels struct {
	book   *Book
	tables map[*Member]*table
	// Similar lists, with repeats, each new label that differs from a known one only in case or spacing.
	Similar []string
}

// Labels returns a translator that has read no table yet.
func (b *Book) Labels() *Labels { return &Labels{book: b, tables: map[*Member]*table{}} }

// Load reads or starts the table of a member, once.
func (ls *Labels) Load(m *Member) error {
	if !ls.book.Private || ls.tables[m] != nil {
		return nil
	}
	const remedy = "put back the file from a backup of this ledger (an export has none)"
	path, publicKey := ls.book.log.PrivatePath(m.Number), ls.book.log.Head().Key
	data, err := os.ReadFile(path)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && len(m.Instances) == 0:
		ls.tables[m] = &table{
			Format: tableFormat, Version: tableVersion, PublicKey: publicKey, ParticipantID: m.ID, unsaved: true,
			Key: make([]byte, sha256.Size), Texts: map[textKind]map[string]string{kindLabel: {}, kindNote: {}},
		}
		rand.Read(ls.tables[m].Key)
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
	madeFirstIDs := len(m.Instances) == 0 || t.knowsAll(m.Instances[0].answers)
	if t.PublicKey != publicKey || t.ParticipantID != m.ID || !madeFirstIDs {
		return sealedlog.Damagef("%s does not hold the key of participant %q in this ledger: %s", path, m.ID, remedy)
	}
	ls.tables[m] = t
	return nil
}

// CheckLabels holds each member's table against their ids in the log, and
// returns the fault of member n, if any, at n-1. An export is meant to have no tables.
func (b *Book) CheckLabels() []error {
	faults := make([]error, len(b.Members))
	for i, m := range b.Members {
		if b.Private && !m.Erased && (b.log.HasKey() || !safefile.IsEmpty(b.log.PrivatePath(m.Number))) {
			faults[i] = b.Labels().check(m)
		}
	}
	return faults
}

func (ls *Labels) check(m *Member) error {
	if err := ls.Load(m); err != nil {
		return err
	}
	lacks := func(c Content) bool { return !c.all(ls.tables[m].knows) }
	for _, in := range m.Instances {
		if slices.ContainsFunc(in.Forecasts, func(f Sealed) bool { return lacks(Content{Forecast: f.Forecast}) }) ||
			slices.ContainsFunc(in.Outcomes, func(o *forecast.Outcome) bool { return lacks(Content{Outcome: o}) }) ||
			slices.ContainsFunc(in.edits, lacks) {
			return ls.lacking(in)
		}
	}
	return nil
}

func (ls *Labels) lacking(in *Instance) error {
	return sealedlog.Damagef("%s lacks a text of %s-%s-%s: put back the latest file, or enter that instance's records again",
		ls.book.log.PrivatePath(in.Member.Number), in.Member.ID, timeText(in.At), in.Task)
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

func (t *table) knows(kind textKind, text string) bool {
	return !IsID(text) || t.Texts[kind][text] != ""
}

func (t *table) knowsAll(labels []string) bool {
	return !slices.ContainsFunc(labels, func(label string) bool { return !t.knows(kindLabel, label) })
}

// Hide returns an entry about a member, whose table is loaded, as the ledger is to seal it.
func (ls *Labels) Hide(m *Member, e Entry) (Entry, error) {
	t := ls.tables[m]
	if e.Member = m.Number; !ls.book.Private {
		return e, nil
	}
	return Encode(e.Kind, m.Number, rewrite(func(kind textKind, text string) string {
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
	}).content(e.Content))
}

// noteSimilar looks for a misspelling, which a scorer cannot see in the ids.
func (ls *Labels) noteSimilar(t *table, label string) {
	for _, known := range slices.AppendSeq(slices.Clip(ls.book.PublicLabels), maps.Values(t.Texts[kindLabel])) {
		if strings.EqualFold(strings.TrimRight(known, " ."), strings.TrimRight(label, " .")) {
			ls.Similar = append(ls.Similar, label)
		}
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

// Plain returns a copy of an instance's outcome as the operator entered it, with the text of its question.
func (ls *Labels) Plain(in *Instance, sealed *forecast.Outcome) (forecast.Outcome, error) {
	if err := ls.Load(in.Member); err != nil {
		return forecast.Outcome{}, err
	}
	t := ls.tables[in.Member]
	if t != nil && !t.knowsAll(sealed.Answers) {
		return forecast.Outcome{}, ls.lacking(in)
	}
	o := rewrite(t.plain).content(Content{Outcome: sealed}).Outcome
	if len(in.Forecasts) > 0 {
		o.Question = t.plain(kindNote, in.Forecasts[0].Question)
	}
	return *o, nil
}

// Message puts a member's labels in place of their ids in a message.
func (ls *Labels) Message(m *Member, message string) string {
	return anyID.ReplaceAllStringFunc(message, func(id string) string {
		quoted := strconv.Quote(ls.tables[m].plain(kindLabel, id))
		return quoted[1 : len(quoted)-1]
	})
}
