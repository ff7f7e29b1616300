package pwm

import (
	"bytes"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/strictjson"
	"github.com/holdout/holdout/pwm/internal/sealedlog"
)

// The kinds of ledger entry.
const (
	kindStudy    = "study"
	kindMember   = "member"
	kindForecast = "forecast"
	kindOutcome  = "outcome"
	kindAmend    = "amend"
	kindVoid     = "void"
	kindErase    = "erase"
	kindMark     = "mark"
)

// The roster is not in the study's record, but in a member entry for each
// person, so that one id can be erased.
type studyRecord struct {
	Study
	RosterSize int `json:"roster_size"`
}

type memberRecord struct {
	ParticipantID string `json:"participant_id"`
}

type amendRecord struct {
	Outcome jsontext.Value `json:"outcome"`
	Reason  string         `json:"reason"`
}

type voidRecord struct {
	ParticipantID string    `json:"participant_id"`
	ForecastTime  time.Time `json:"forecast_time"`
	Task          string    `json:"task"`
	Reason        string    `json:"reason"`
}

// A ledgerEntry is an entry of the log with its record decoded into the fields
// that its kind uses. Records about to be written are decoded too, so that the
// rules judge exactly what will be read back.
type ledgerEntry struct {
	sealedlog.Entry
	participant string
	reason      string
	study       *studyRecord
	forecast    *forecast.Forecast
	outcome     *forecast.Outcome
	void        *voidRecord

	index     int
	undecoded bool
	place     batchPlace
}

// newLedgerEntry makes an entry of a record in any JSON form.
func newLedgerEntry(kind string, record []byte) (ledgerEntry, error) {
	canonical, err := sealedlog.Canonical(record)
	if err != nil {
		return ledgerEntry{}, err
	}
	return decodeEntry(sealedlog.Entry{Kind: kind, Record: canonical})
}

func encodeEntry[R any](kind string, record R) (ledgerEntry, error) {
	data, err := strictjson.MarshalLine(record)
	if err != nil {
		return ledgerEntry{}, err
	}
	return newLedgerEntry(kind, data)
}

// bareEntry makes an entry whose kind, time and member say it all.
func bareEntry(kind string, member int) ledgerEntry {
	return ledgerEntry{Entry: sealedlog.Entry{Kind: kind, Member: member, Record: []byte("{}")}}
}

func forecastEntry(f forecast.Forecast) (ledgerEntry, error) {
	record, err := casefmt.MarshalForecast(f)
	if err != nil {
		return ledgerEntry{}, err
	}
	return newLedgerEntry(kindForecast, record)
}

func outcomeEntry(o forecast.Outcome) (ledgerEntry, error) {
	record, err := casefmt.MarshalOutcome(o)
	if err != nil {
		return ledgerEntry{}, err
	}
	return newLedgerEntry(kindOutcome, record)
}

func decodeEntry(stored sealedlog.Entry) (e ledgerEntry, err error) {
	e.Entry = stored
	if e.Record == nil {
		return e, nil
	}
	switch e.Kind {
	case kindStudy:
		e.study = new(studyRecord)
		err = strictjson.Unmarshal(e.Record, e.study)
	case kindMember:
		var record memberRecord
		err = strictjson.Unmarshal(e.Record, &record)
		e.participant = record.ParticipantID
	case kindForecast:
		var f forecast.Forecast
		f, err = casefmt.UnmarshalForecast(e.Record)
		e.forecast, e.participant = &f, f.ParticipantID
	case kindOutcome:
		err = e.decodeOutcome(e.Record)
	case kindAmend:
		var record amendRecord
		if err = strictjson.Unmarshal(e.Record, &record); err == nil {
			e.reason, err = record.Reason, e.decodeOutcome(record.Outcome)
		}
	case kindVoid:
		e.void = new(voidRecord)
		err = strictjson.Unmarshal(e.Record, e.void)
		e.participant, e.reason = e.void.ParticipantID, e.void.Reason
	case kindErase, kindMark:
		if string(e.Record) != "{}" {
			err = fmt.Errorf("the record of a %s entry is not {}", e.Kind)
		}
	}
	return e, err
}

func (e *ledgerEntry) decodeOutcome(record []byte) error {
	o, err := casefmt.UnmarshalOutcome(record)
	e.outcome, e.participant = &o, o.ParticipantID
	return err
}

func checkCanonical(record []byte) error {
	if record == nil {
		return nil
	}
	canonical, err := sealedlog.Canonical(record)
	if err == nil && !bytes.Equal(canonical, record) {
		return invalid.Errorf("the record is not in the canonical form of RFC 8785")
	}
	return err
}

// erasable reports whether an erasure of the entry's member removes its record.
func erasable(e sealedlog.Entry) bool { return e.Member > 0 && e.Kind != kindErase }

// studyEntries returns the entries that open a ledger.
func studyEntries(study Study, now time.Time) ([]sealedlog.Entry, error) {
	first, err := encodeEntry(kindStudy, studyRecord{study, len(study.Roster)})
	if err != nil {
		return nil, err
	}
	first.Time = now
	entries := []sealedlog.Entry{first.Entry}
	for i, id := range study.Roster {
		member, err := encodeEntry(kindMember, memberRecord{id})
		if err != nil {
			return nil, err
		}
		member.Time, member.Member = now, i+1
		entries = append(entries, member.Entry)
	}
	return entries, nil
}
