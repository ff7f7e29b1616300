package pwm

import "github.com/holdout/holdout/internal/routine"

// A track is one person's run of one task.
type track struct{ person, task int32 }

type instanceKey struct {
	track
	at int64
}

// An instanceIndex finds instances by key. Most files are in time order and
// list their instances alike, and then it needs no table of every instance,
// where each look-up would miss the processor's caches. The zero value is empty.
type instanceIndex struct {
	cursor int
	// newest holds the latest time of each of the tracks.
	tracks routine.Names[track]
	newest []int64
	// table holds the first len(table) instances.
	table map[instanceKey]int32
}

// place returns the position of key among instances. For a new key that is
// len(instances), where the caller must then add it.
func (x *instanceIndex) place(key instanceKey, instances []instance) int {
	for _, guess := range [...]int{x.cursor + 1, x.cursor, 0} {
		if guess < len(instances) && instances[guess].instanceKey == key {
			x.cursor = guess
			return guess
		}
	}
	x.cursor = len(instances)
	t := x.tracks.ID(key.track)
	if int(t) == len(x.newest) {
		x.newest = append(x.newest, noTime)
	}
	if key.at > x.newest[t] {
		x.newest[t] = key.at
		return x.cursor
	}
	if x.table == nil {
		x.table = map[instanceKey]int32{}
	}
	for i := len(x.table); i < len(instances); i++ {
		x.table[instances[i].instanceKey] = int32(i)
	}
	if i, known := x.table[key]; known {
		x.cursor = int(i)
	}
	return x.cursor
}
