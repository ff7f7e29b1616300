package runlog

import (
	"encoding/binary"
	"encoding/hex"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/holdout/holdout/internal/rng"
)

// A Series is a case as a run sees it. Values[From:] are the ones scored.
type Series struct {
	ID, Cluster string
	Dates       []time.Time
	Values      []float64
	From        int
}

// A Part is what the log keeps of a scored series.
type Part struct {
	Case    string `json:"case"`
	Cluster string `json:"cluster_id,omitempty"`
	// Start and End span the whole series, all of which the run could see.
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	// Scored is the number of points, at its end, that were scored.
	Scored int `json:"n_scored"`
	// Blocks holds eight hexadecimal digits for each run of six values, from
	// the last run backwards, until the scored points are covered.
	Blocks string `json:"blocks"`
}

const (
	blockLength = 6
	// resolution makes a copy with fewer decimals hash like its original.
	resolution = 1e-4
	// enoughBits of agreement do not arise by chance among a thousand series a side.
	enoughBits = 32
)

// Part returns the record of s.
func (s Series) Part() Part {
	n := len(s.Values)
	var blocks []byte
	// A short part includes points before it, since one block proves little.
	for end := n; end >= blockLength && (end > s.From || len(blocks) < 8); end -= blockLength {
		blocks = binary.BigEndian.AppendUint32(blocks, hashBlock(s.Values[end-blockLength:end]))
	}
	return Part{s.ID, s.Cluster, s.Dates[0].UTC(), s.Dates[n-1].UTC(), n - s.From, hex.EncodeToString(blocks)}
}

func quantise(v float64) int { return int(math.Round(v / resolution)) }

func hashBlock(values []float64) uint32 {
	var hash uint64
	for _, v := range values {
		hash = rng.Nth(hash, quantise(v))
	}
	return uint32(hash >> 32)
}

// isVaried reports whether a block has three distinct values. Unrelated series
// share flatter ones too often for a search to start from them.
func isVaried(values []float64) bool {
	var levels [blockLength]int
	for k, v := range values {
		levels[k] = quantise(v)
	}
	slices.Sort(levels[:])
	return len(slices.Compact(levels[:])) >= 3
}

func (p Part) blocks() []uint32 {
	data, _ := hex.DecodeString(p.Blocks) // a damaged tail only matches less
	hashes := make([]uint32, len(data)/4)
	for i := range hashes {
		hashes[i] = binary.BigEndian.Uint32(data[4*i:])
	}
	return hashes
}

// An Index finds logged parts among the series of a run.
type Index struct {
	series []Series
	byID   map[string]Series
	// places is built on first use, and holds every varied run of six values.
	places map[uint32][]place
}

// A place is a series and the index that follows a run of its values.
type place struct{ series, end int }

// NewIndex returns an index of series.
func NewIndex(series []Series) *Index {
	x := &Index{series: series, byID: map[string]Series{}}
	for _, s := range series {
		x.byID[s.ID] = s
	}
	return x
}

// Exposed returns the sorted ids of the series of which the run that logged the parts
// saw a point that is now to be scored. They are found by id and dates, and by values.
func (x *Index) Exposed(parts ...Part) []string {
	exposed := map[string]bool{}
	for _, p := range parts {
		if s, ok := x.byID[p.Case]; ok && !p.End.Before(s.Dates[s.From]) && !p.Start.After(s.Dates[len(s.Dates)-1]) {
			exposed[s.ID] = true
		}
		blocks := p.blocks()
		for at, votes := range x.alignments(blocks) {
			if s := x.series[at.series]; at.end > s.From && s.confirms(p, blocks, at.end, votes) {
				exposed[s.ID] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(exposed))
}

// alignments counts, for each place where the part might end, the blocks that agree.
func (x *Index) alignments(blocks []uint32) map[place]int {
	if x.places == nil {
		x.places = map[uint32][]place{}
		for i, s := range x.series {
			for end := blockLength; end <= len(s.Values); end++ {
				if block := s.Values[end-blockLength : end]; isVaried(block) {
					hash := hashBlock(block)
					x.places[hash] = append(x.places[hash], place{i, end})
				}
			}
		}
	}
	votes := map[place]int{}
	for k, hash := range blocks {
		for _, at := range x.places[hash] {
			votes[place{at.series, at.end + k*blockLength}]++
		}
	}
	return votes
}

// confirms reports whether s holds the part, ending at end, beyond chance. A
// part that was edited or cut must agree in half of the blocks that remain, and
// those must say enough: polls in whole percent often agree for a dozen points.
func (s Series) confirms(p Part, blocks []uint32, end, votes int) bool {
	sameDate := end <= len(s.Dates) && s.Dates[end-1].Equal(p.End)
	if votes < 2 && !sameDate {
		return false
	}
	shared, agreed, bits, grid := 0, 0, 0.0, s.grid()
	for k, hash := range blocks {
		at := end - k*blockLength
		if at < blockLength || at > len(s.Values) {
			continue
		}
		shared++
		if block := s.Values[at-blockLength : at]; hashBlock(block) == hash {
			agreed++
			bits += information(block, grid)
		}
	}
	whole := agreed == len(blocks) && (sameDate || votes >= 4)
	return whole || 2*agreed >= shared && bits >= enoughBits
}

// grid returns the step of which all changes of s are multiples, in units of the resolution.
func (s Series) grid() int {
	grid := 0
	for k := 1; k < len(s.Values) && grid != 1; k++ {
		for step := stepSize(s.Values, k); step != 0; {
			grid, step = step, grid%step
		}
	}
	return max(grid, 1)
}

func stepSize(values []float64, k int) int {
	step := quantise(values[k]) - quantise(values[k-1])
	return max(step, -step)
}

// information is about the number of bits that it takes to guess a block's changes.
func information(block []float64, grid int) (bits float64) {
	for k := 1; k < len(block); k++ {
		bits += math.Log2(float64(1 + 2*stepSize(block, k)/grid))
	}
	return bits
}

// A Sketch summarises a run's forecasts as four sums under fixed random
// weights. A hash would tell apart the same model on two processors, whose
// last bits differ, and a hash of rounded values would do so now and then.
type Sketch struct {
	Count int        `json:"n"`
	Sums  [4]float64 `json:"sums"`
}

// Add takes in further forecasts, clipped to [0, 1] as they are for scoring.
func (s *Sketch) Add(forecasts []float64) {
	for _, v := range forecasts {
		v = min(max(v, 0), 1)
		bits := rng.Nth(0, s.Count)
		for k := range s.Sums {
			// Weights lie in ±[½, 1), so no forecast goes unnoticed.
			weight := float64(int16(bits>>(16*k))) / (1 << 16)
			s.Sums[k] += (weight + math.Copysign(0.5, weight)) * v
		}
		s.Count++
	}
}

// Same reports whether two sketches are of forecasts that differ by no more
// than about 1e-9 each.
func (s *Sketch) Same(other *Sketch) bool {
	if other == nil || s.Count != other.Count {
		return false
	}
	tolerance := 1e-9 * (4 + math.Sqrt(float64(s.Count)))
	for k, sum := range s.Sums {
		if !(math.Abs(sum-other.Sums[k]) <= tolerance) {
			return false
		}
	}
	return true
}
