package sealedlog

import "golang.org/x/mod/sumdb/tlog"

// A tree is an RFC 6962 Merkle tree held in memory. Appending to a copy leaves
// the original as it was.
type tree struct {
	size   int
	hashes []tlog.Hash // in tlog's storage order
}

// ReadHashes implements [tlog.HashReader].
func (t *tree) ReadHashes(indexes []int64) ([]tlog.Hash, error) {
	hashes := make([]tlog.Hash, len(indexes))
	for i, index := range indexes {
		hashes[i] = t.hashes[index]
	}
	return hashes, nil
}

// append stores the leaf, and then the root of each subtree that it completes.
func (t *tree) append(leaf tlog.Hash) {
	t.hashes = append(t.hashes, leaf)
	for level, n := 0, int64(t.size); n&1 == 1; level, n = level+1, n>>1 {
		leaf = tlog.NodeHash(t.hashes[tlog.StoredHashIndex(level, n-1)], leaf)
		t.hashes = append(t.hashes, leaf)
	}
	t.size++
}

// root returns the hash of the first size leaves.
func (t *tree) root(size int) tlog.Hash {
	root, _ := tlog.TreeHash(int64(size), t) // only ReadHashes could fail
	return root
}
