package sealedlog

import (
	"context"
	"encoding/hex"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/strictjson"
)

const receiptFormat = "holdout-pwm-receipt"

type receipt struct {
	Format  string `json:"format"`
	Version int    `json:"format_version"`
	Index   int    `json:"index"`
	// Entry is the line as a string, which reformatting the receipt leaves intact.
	Entry      string   `json:"entry"`
	Proof      []string `json:"proof"`
	Checkpoint string   `json:"checkpoint"`
}

// Receipt returns a proof that the entry with an index is in the tree of a
// checkpoint, which the log must extend.
func (l *Log) Receipt(ctx context.Context, index int, under Checkpoint) ([]byte, error) {
	if err := l.Extends(under); err != nil {
		return nil, err
	}
	if index >= under.Size {
		return nil, invalid.Errorf("the checkpoint covers %d entries, and was made before this one, number %d: use a later checkpoint", under.Size, index+1)
	}
	proof, err := tlog.ProveRecord(int64(under.Size), int64(index), &l.tree)
	if err != nil {
		return nil, err
	}
	r := receipt{Format: receiptFormat, Version: Version, Index: index, Checkpoint: string(under.Note)}
	for _, hash := range proof {
		r.Proof = append(r.Proof, hex.EncodeToString(hash[:]))
	}
	err = l.rescan(ctx, func(entries []Entry, first, _ int) error {
		if first <= index && index < first+len(entries) {
			r.Entry = string(entries[index-first].appendTo(nil))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return strictjson.Marshal(r)
}

// CheckReceipt returns the entry that a receipt proves, and the checkpoint
// under which it does.
func CheckReceipt(data []byte) (Entry, Checkpoint, error) {
	data = plainText(data)
	if err := strictjson.CheckVersion(data, "the receipt", Version); err != nil {
		return Entry{}, Checkpoint{}, err
	}
	var r receipt
	if err := strictjson.Unmarshal(data, &r); err != nil || r.Format != receiptFormat {
		return Entry{}, Checkpoint{}, invalid.Errorf("the file is not a receipt: one has the format %q", receiptFormat)
	}
	under, err := ParseCheckpoint([]byte(r.Checkpoint))
	if err != nil {
		return Entry{}, Checkpoint{}, err
	}
	entry, err := parseEntry([]byte(r.Entry))
	if err != nil {
		return Entry{}, Checkpoint{}, Damagef("the receipt was changed: %v", err)
	}
	proof, ok := decodeProof(r.Proof)
	if !ok || tlog.CheckRecord(proof, int64(under.Size), under.Root, int64(r.Index), entry.leaf()) != nil {
		return Entry{}, Checkpoint{}, Damagef("the receipt was changed: its proof does not lead from its entry to its checkpoint")
	}
	return entry, under, nil
}

func decodeProof(texts []string) (proof tlog.RecordProof, ok bool) {
	for _, text := range texts {
		hash, err := hex.DecodeString(text)
		if err != nil || len(hash) != tlog.HashSize {
			return nil, false
		}
		proof = append(proof, tlog.Hash(hash))
	}
	return proof, true
}
