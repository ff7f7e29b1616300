package routine

const longestLag = 14 // days

// lagScores count, for each lag in days, the outcomes whose person's answer at the same place of that earlier day was known.
type lagScores [longestLag + 1]struct {
	tries int32
	// repeats were that answer again, and sequels were what had followed it the time before.
	repeats, sequels int32
}

// A lagMemory holds what one person's lags need.
type lagMemory struct {
	scores lagScores
	// recent[place][day%16] is the latest outcome with that index.
	recent []recentDays
	// followed[lag][k%8] is the label that last came at that lag after the answer with the rank k, plus 1.
	followed [longestLag + 1][8]int32
}

type recentDays [16]datedAnswer

type datedAnswer struct{ day, label, rank int32 }

func (r *recentDays) before(day, lag int32) (answer datedAnswer, known bool) {
	answer = r[(day-lag)&15]
	return answer, answer.day == day-lag && answer.day > 0
}

// A lagged is a person's answer of some days ago. Its label is noLabel if none is known.
type lagged struct{ days, label int32 }

// best returns the known answers at the lags with the highest rates of repeats and of sequels.
// A person's rate is shrunk to everyone's, as if by 16 tries.
func (m *lagMemory) best(q *Query, everyone *lagScores) (echo, cue lagged) {
	const strength = 16
	recent, day := element(&m.recent, q.Place), q.Day()
	echo, cue = lagged{1, noLabel}, lagged{1, noLabel}
	mostRepeats, mostSequels := -1.0, -1.0
	for lag := int32(1); lag <= longestLag; lag++ {
		answer, known := recent.before(day, lag)
		if !known {
			continue
		}
		own, all := &m.scores[lag], &everyone[lag]
		prior, scale := strength/float64(all.tries+strength), 1/float64(own.tries+strength)
		if rate := (float64(own.repeats) + prior*float64(all.repeats)) * scale; rate > mostRepeats {
			echo, mostRepeats = lagged{lag, answer.label}, rate
		}
		if rate := (float64(own.sequels) + prior*float64(all.sequels)) * scale; rate > mostSequels {
			cue, mostSequels = lagged{lag, answer.label}, rate
		}
	}
	return echo, cue
}

func (m *lagMemory) add(q *Query, t *tally, everyone *lagScores) {
	recent, day, label := element(&m.recent, q.Place), q.Day(), t.label
	for lag := int32(1); lag <= longestLag; lag++ {
		answer, known := recent.before(day, lag)
		if !known {
			continue
		}
		own, all, followed := &m.scores[lag], &everyone[lag], &m.followed[lag][answer.rank&7]
		own.tries++
		all.tries++
		if label == answer.label {
			own.repeats++
			all.repeats++
		}
		if label+1 == *followed {
			own.sequels++
			all.sequels++
		}
		*followed = label + 1
	}
	recent[day&15] = datedAnswer{day, label, t.rank}
}
