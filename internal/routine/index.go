package routine

import (
	"math/bits"
	"runtime"
)

// An index numbers one person's contexts. A large panel does not fit the processor's cache, so it is a
// hash table with linear probing, which misses once where a map misses three times. The zero value is empty.
type index struct {
	slots []slot
	used  int
}

type slot struct {
	key    contextKey
	number int32
}

// number returns that of a key. A new key gets the next.
func (x *index) number(key contextKey, next int32) int32 {
	if 3*x.used >= 2*len(x.slots) {
		old := x.slots
		x.slots = make([]slot, max(16, 2*len(old)))
		for _, s := range old {
			*x.find(s.key) = s // an empty one lands on an empty one
		}
	}
	s := x.find(key)
	if s.key == noContext {
		*s = slot{key, next}
		x.used++
	}
	return s.number
}

// find returns the slot that has a key, or else the free one that would.
func (x *index) find(key contextKey) *slot {
	i := x.home(key)
	for x.slots[i].key != key && x.slots[i].key != noContext {
		i = (i + 1) & uint64(len(x.slots)-1)
	}
	return &x.slots[i]
}

// home is by Fibonacci hashing.
func (x *index) home(key contextKey) uint64 {
	i, _ := bits.Mul64(uint64(key^key>>29)*0x9e3779b97f4a7c15, uint64(len(x.slots)))
	return i
}

// prefetch reads the slots of some keys in a loop so short that their misses of the cache overlap.
func (x *index) prefetch(keys []contextKey) {
	var all contextKey
	for i := 0; i < len(keys) && x.slots != nil; i++ {
		all |= x.slots[x.home(keys[i])].key
	}
	runtime.KeepAlive(all)
}
