// Package dist has the distributions that gonum lacks. Its Student's t is accurate far into the tails and
// quick enough to call once for every one of millions of tests. gonum's StudentsT is neither: its
// quantile of 1e-9 is wrong at ten million degrees of freedom.
package dist

import (
	"math"
	"math/bits"
	"sync/atomic"

	"gonum.org/v1/gonum/mathext"
)

// SampleQuantile interpolates between the sorted values, as R and NumPy do by default.
func SampleQuantile(sorted []float64, level float64) float64 {
	whole, part := math.Modf(level * float64(len(sorted)-1))
	low, high := sorted[int(whole)], sorted[min(int(whole)+1, len(sorted)-1)]
	return max(low, min(high, (1-part)*low+part*high))
}

// TSurvival returns P(T > t). The degrees of freedom need not be whole; the
// result is NaN unless they are positive and finite.
func TSurvival(t, df float64) float64 {
	switch square := t * t; {
	case math.IsNaN(t) || !valid(df):
		return math.NaN()
	case t < 0:
		return 1 - TSurvival(-t, df)
	case df <= 60 && df == math.Floor(df) && t <= 3:
		return wholeSurvival(t, int(df))
	case df >= 30 && square <= df/4:
		return nearNormalSurvival(square, df)
	case square < 1:
		return (1 - mathext.RegIncBeta(0.5, df/2, square/(df+square))) / 2
	default:
		return mathext.RegIncBeta(df/2, 0.5, df/(df+square)) / 2
	}
}

func valid(df float64) bool { return df > 0 && df <= math.MaxFloat64 }

// wholeSurvival is the finite series for a whole df. With tan θ = t/√df and
// c = cos²θ, P(|T| ≤ t) has ⌊df/2⌋ terms:
//
//	sin θ · (1 + ½c + ½·¾c² + …)                      if df is even,
//	(θ + sin θ cos θ · (1 + ⅔c + ⅔·⅘c² + …)) · 2/π    if it is odd.
//
// Taking that from 1 loses digits, so it is not for the far tail.
func wholeSurvival(t float64, df int) float64 {
	c := float64(df) / (float64(df) + t*t)
	sum, term := 0.0, 1.0
	for k := 1 + df%2; k < df; k += 2 {
		sum += term
		term *= c * float64(k) / float64(k+1)
	}
	tan := t / math.Sqrt(float64(df))
	if df%2 == 0 {
		return 0.5 - tan*math.Sqrt(c)*sum/2
	}
	return 0.5 - (math.Atan(tan)+tan*c*sum)/math.Pi
}

// sinhSeries holds the coefficients of w⁰, w², w⁴, … in (sinh(w/2)/(w/2))^−½.
var sinhSeries = [...]float64{1, -1.0 / 48, 1.0 / 2560, -61.0 / 7741440, 1261.0 / 7431782400, -79.0 / 20761804800}

// nearNormalSurvival replaces the incomplete beta function, which is slow and
// loses digits when df is large. With a = df/2 − ¼, the tail is proportional to
//
//	∫ e^(−aw) w^−½ (sinh(w/2)/(w/2))^−½ dw   from w = ln(1 + t²/df) up,
//
// and each term of sinhSeries integrates to an incomplete gamma function.
func nearNormalSurvival(square, df float64) float64 {
	a := df/2 - 0.25
	w := math.Log1p(square / df)
	root, step := math.Sqrt(a*w), 1/a

	// At power k of w, upper is Γ(k+½, aw)/(aᵏ√π), whole is the same from 0,
	// and edge is the boundary term that raises k by one.
	upper, whole, edge := math.Erfc(root), 1.0, root*math.Exp(-a*w)/math.SqrtPi
	var tail, total float64
	order := 0.5
	for _, coefficient := range sinhSeries {
		tail += coefficient * upper
		total += coefficient * whole
		for range 2 {
			upper, whole, edge = (order*upper+edge)*step, order*whole*step, edge*w
			order++
		}
	}
	return tail / total / 2
}

// TQuantile returns the t for which P(T ≤ t) = p.
func TQuantile(p, df float64) float64 {
	switch {
	case !(p >= 0 && p <= 1) || !valid(df):
		return math.NaN()
	case p > 0.5:
		return -TQuantile(1-p, df)
	case p == 0.5:
		return 0
	case p == 0:
		return math.Inf(-1)
	}
	if df >= 100 {
		if z := mathext.NormalQuantile(p); z*z <= df/20 {
			return nearNormalQuantile(z, df)
		}
	}
	// This is Fibonacci hashing, to the 10 bits of a slot's number.
	slot := &recent[(math.Float64bits(p)^bits.ReverseBytes64(math.Float64bits(df)))*0x9e3779b97f4a7c15>>54]
	known := slot.Load()
	if known == nil || known.p != p || known.df != df {
		known = &knownQuantile{p, df, lowerQuantile(p, df)}
		slot.Store(known)
	}
	return known.t
}

// recent keeps the results of lowerQuantile, which takes far longer than the
// rest of a test, and which many tests call alike.
var recent [1 << 10]atomic.Pointer[knownQuantile]

type knownQuantile struct{ p, df, t float64 }

// lowerQuantile inverts the incomplete beta function, for p in (0, ½).
func lowerQuantile(p, df float64) float64 {
	if p > 0.25 {
		y := mathext.InvRegIncBeta(0.5, df/2, 1-2*p)
		return -math.Sqrt(df * y / (1 - y))
	}
	x := mathext.InvRegIncBeta(df/2, 0.5, 2*p)
	t := math.Sqrt(df * (1 - x) / x)
	// Far in the tail the inverse has only nine digits; a Newton step mends the rest.
	if step := (TSurvival(t, df) - p) / density(t, df); math.Abs(step) < t {
		t += step
	}
	return -t
}

func density(t, df float64) float64 {
	return math.Exp(-(df+1)/2*math.Log1p(t*t/df)-mathext.Lbeta(df/2, 0.5)) / math.Sqrt(df)
}

// nearNormalQuantile is Fisher and Cornish's expansion in powers of 1/df
// around the normal quantile z.
func nearNormalQuantile(z, df float64) float64 {
	s, r := z*z, 1/df
	g1 := (s + 1) / 4
	g2 := ((5*s+16)*s + 3) / 96
	g3 := (((3*s+19)*s+17)*s - 15) / 384
	g4 := ((((79*s+776)*s+1482)*s-1920)*s - 945) / 92160
	g5 := (((((27*s+339)*s+930)*s-1782)*s-765)*s + 17955) / 368640
	return z * (1 + r*(g1+r*(g2+r*(g3+r*(g4+r*g5)))))
}
