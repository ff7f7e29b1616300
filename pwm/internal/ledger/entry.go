package ledger

import (
	"fmt"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/strictjson"
	"github.com/holdout/holdout/pwm/internal/sealedlog"
)

// The kinds of ledger entry.
const (
	KindStudy    = "study"
	KindMember   = "member"
	KindForecast = "forecast"
	KindOutcome  = "outcome"
	KindAmend    = "amend"
	KindVoid     = "void"
	KindErase    = "erase"
	KindMark     = "mark"
)

// An Entry is an entry of the log with its record decoded into the fields that
// its kind uses. Records about to be written are decoded too, so that the rules
// judge exactly what will be read back.
type Entry struct {
	sealedlog.Entry
	Participant string
	Forecast    *forecast.Forecast
	Outcome     *forecast.Outcome
	reason      string
	void        *voidRecord
}

// Encode makes an entry of a record that is a struct.
func Encode[R any](kind string, record R) (Entry, error) {
	data, err := strictjson.MarshalLine(record)
	if err != nil {
		return Entry{}, err
	}
	canonical, err := sealedlog.Canonical(data)
	if err != nil {
		return Entry{}, err
	}
	return Decode(sealedlog.Entry{Kind: kind, Record: canonical})
}

// ForecastEntry seals a forecast.
func ForecastEntry(f forecast.Forecast) (Entry, error) {
	record, err := storeForecast(f)
	if err != nil {
		return Entry{}, err
	}
	return Encode(KindForecast, record)
}

// OutcomeEntry records an outcome.
func OutcomeEntry(o forecast.Outcome) (Entry, error) {
	record, err := storeOutcome(o)
	if err != nil {
		return Entry{}, err
	}
	return Encode(KindOutcome, record)
}

// AmendEntry corrects an outcome.
func AmendEntry(o forecast.Outcome, reason string) (Entry, error) {
	record, err := storeOutcome(o)
	if err != nil {
		return Entry{}, err
	}
	return Encode(KindAmend, amendRecord{record, reason})
}

// VoidEntry takes an instance out of the study.
func VoidEntry(in *Instance, reason string) (Entry, error) {
	return Encode(KindVoid, voidRecord{in.member.ID, in.At, in.Task, reason})
}

// MemberEntry enrols a participant under a number.
func MemberEntry(id string, number int) (Entry, error) {
	entry, err := Encode(KindMember, memberRecord{id})
	entry.Member = number
	return entry, err
}

// EmptyEntry makes an erase or mark entry, whose record is {}.
func EmptyEntry(kind string, member int) Entry {
	return Entry{Entry: sealedlog.Entry{Kind: kind, Member: member, Record: []byte("{}")}}
}

// Decode reads the record of any entry but the study's.
func Decode(stored sealedlog.Entry) (e Entry, err error) {
	e.Entry = stored
	if e.Record == nil {
		return e, nil
	}
	switch e.Kind {
	case KindMember:
		var record memberRecord
		err = strictjson.Unmarshal(e.Record, &record)
		e.Participant = record.ParticipantID
	case KindForecast:
		f, err := readForecast(e.Record)
		e.Forecast, e.Participant = &f, f.ParticipantID
		return e, err
	case KindOutcome, KindAmend:
		var record amendRecord
		if e.Kind == KindAmend {
			err = strictjson.Unmarshal(e.Record, &record)
		} else {
			err = strictjson.Unmarshal(e.Record, &record.Outcome)
		}
		if err != nil {
			return e, err
		}
		o, err := record.Outcome.read()
		e.Outcome, e.Participant, e.reason = &o, o.ParticipantID, record.Reason
		return e, err
	case KindVoid:
		e.void = new(voidRecord)
		err = strictjson.Unmarshal(e.Record, e.void)
		e.Participant, e.reason = e.void.ParticipantID, e.void.Reason
	case KindErase, KindMark:
		if string(e.Record) != "{}" {
			err = fmt.Errorf("the record of a %s entry is not {}", e.Kind)
		}
	}
	return e, err
}

// Erasable reports whether an erasure of the entry's member removes its record.
func Erasable(e sealedlog.Entry) bool { return e.Member > 0 && e.Kind != KindErase }
