package pwm

import (
	"fmt"
	"math"
	"strconv"

	"github.com/holdout/holdout/internal/wording"
)

// longestProjection is about a century of days. A figure that would take longer to
// settle is as good as on the threshold.
const longestProjection = 36000

// A shortfall gathers the further days that a gate needs.
type shortfall struct {
	// minimum is what the rules demand, and projected what the noise does.
	minimum, projected int
}

func (s *shortfall) atLeast(days int) { s.minimum = max(s.minimum, days) }

// project allows for the days so far growing by a factor, which is NaN if unknown.
func (s *shortfall) project(days int, growth float64) {
	if growth > 1 {
		s.projected = max(s.projected, roughly(int(math.Ceil(min(longestProjection, float64(days)*(growth-1))))))
	}
}

// roughly rounds up to two significant digits.
func roughly(n int) int {
	if n < 100 {
		return n
	}
	return 10 * roughly((n+9)/10)
}

func (s shortfall) amount(system *System) Shortfall {
	days := max(s.minimum, s.projected, 1)
	forecasts := math.Ceil(float64(days) * float64(system.Scored) / float64(system.Days))
	return Shortfall{Days: days, Forecasts: int(min(forecasts, 1e9)), Projected: days > s.minimum}
}

func (s shortfall) sentence(system *System) string {
	more := s.amount(system)
	if more.Projected {
		more.Forecasts = roughly(more.Forecasts)
	}
	size := fmt.Sprintf("%s (%s at this pace)", wording.Count(more.Days, "more scored day"), wording.Count(more.Forecasts, "forecast"))
	if !more.Projected {
		return "It needs at least " + size + "."
	}
	text := "If the figures so far hold, it will take about " + size + "; more people would shorten that."
	if s.projected == longestProjection {
		text = "The figure is so near the threshold that, if it holds, no study of practical length will settle it."
	}
	if s.minimum > 0 {
		text = fmt.Sprintf("It needs at least %s. %s", wording.Count(s.minimum, "more scored day"), text)
	}
	return text
}

func bitsText(bits float64) string {
	if math.Abs(bits) <= negligibleBits {
		return "0"
	}
	if math.Abs(bits) < 0.0005 {
		return strconv.FormatFloat(bits, 'g', 1, 64)
	}
	return strconv.FormatFloat(bits, 'f', 3, 64)
}

func percentText(share float64) string { return strconv.FormatFloat(100*share, 'g', 4, 64) + "%" }
