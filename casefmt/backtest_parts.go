package casefmt

import (
	"math"
	"regexp"
	"strconv"
	"strings"
)

var (
	// These capture the model that a column belongs to, its kind and its level.
	boundName     = regexp.MustCompile(`(?i)^(?:(.+?)[-_ .])?(lo|hi|low|high|lower|upper|lwr|upr)(?:[-_ .]?(?:bound|ci))?[-_ .]?(\d+(?:\.\d+)?)?%?$`)
	quantileName  = regexp.MustCompile(`(?i)^(?:(.+?)[-_ .])?(ql|q|p|quantile)[-_ ]?(\d*\.?\d+)$`)
	parameterName = regexp.MustCompile(`(?i)^(.+?)(?:-(median|mean|var|logits|lambda|weight|log_mu|rho|rate|concentration)|` +
		`[-_ .](loc|scale|mu|sigma|std|sd|se|variance|df|total_count|probs|err|error|resid|residual))(?:-\d+)?$`)
	// plainPartName needs no other column to confirm it.
	plainPartName = regexp.MustCompile(`(?i)(-(lo|hi|q|ql)-?[\d.]+|_(lower|upper))$`)
	errorName     = regexp.MustCompile(`(?i)^((abs|absolute|sq|squared)[-_ .]?)?(error|residual|resid)s?$`)
)

// A part is a column that describes a model's forecast. Its level is that of its quantile, or NaN.
type part struct {
	model string
	level float64
}

// partsAmong finds the bounds, quantiles and parameters among the names of columns. As a model
// may be called low or p50, a part needs its model's column, or another part to pair with.
func partsAmong(names []string) map[string]part {
	type family struct{ model, kind string }
	parts, families, sizes, known := map[string]part{}, map[string]family{}, map[family]int{}, map[string]bool{}
	// upper has the models with a quantile from the median up.
	upper := map[string]bool{}
	for _, name := range names {
		known[name] = true
		if p, kind := parsePart(name); kind != "" {
			parts[name], families[name] = p, family{p.model, kind}
			sizes[families[name]]++
			upper[p.model] = upper[p.model] || kind == "quantile" && p.level >= 0.5
		}
	}
	for name, f := range families {
		owned := known[f.model] && (f.kind == "parameter" || !math.IsNaN(parts[name].level))
		paired := sizes[family{f.model, "lower"}] > 0 && sizes[family{f.model, "upper"}] > 0
		switch f.kind {
		case "parameter":
			paired = false
		case "quantile":
			paired = sizes[f]+sizes[family{f.model, "order"}] > 1 && upper[f.model]
		case "order":
			paired, owned = upper[f.model], false
		}
		if !paired && !owned && !plainPartName.MatchString(name) {
			delete(parts, name)
		} else if isCutPercentile(name, known) {
			parts[name] = part{f.model, parts[name].level + 0.005}
		}
	}
	return parts
}

var percentileName = regexp.MustCompile(`^(.+-q-)(\d+)$`)

// isCutPercentile reports whether a level lost half a percent to its name, as 0.025 and 0.975 do in -q-2 and -q-97.
func isCutPercentile(name string, known map[string]bool) bool {
	m := percentileName.FindStringSubmatch(name)
	if m == nil {
		return false
	}
	n, _ := strconv.Atoi(m[2])
	return known[m[1]+strconv.Itoa(99-n)] && !known[m[1]+strconv.Itoa(100-n)]
}

// parsePart returns no kind for a name that cannot be a part's.
func parsePart(name string) (p part, kind string) {
	number := func(text string) float64 {
		if x, err := strconv.ParseFloat(text, 64); err == nil {
			return x
		}
		return math.NaN()
	}
	if m := boundName.FindStringSubmatch(name); m != nil && strings.EqualFold(m[2][:1], "l") {
		return part{m[1], (100 - number(m[3])) / 200}, "lower"
	} else if m != nil {
		return part{m[1], (100 + number(m[3])) / 200}, "upper"
	}
	if level := number(strings.Replace(name, ",", ".", 1)); level > 0 && level < 1 {
		return part{"", level}, "quantile"
	}
	if m := quantileName.FindStringSubmatch(name); m != nil {
		switch x := number(m[3]); {
		case x > 0 && x < 1:
			return part{m[1], x}, "quantile"
		case x > 0 && x < 100 && (math.Mod(x, 2.5) == 0 || x > 90), plainPartName.MatchString(name):
			return part{m[1], x / 100}, "quantile"
		case x > 0 && x < 100: // a percentile, or an order as in arima_p2
			return part{m[1], x / 100}, "order"
		}
	}
	if m := parameterName.FindStringSubmatch(name); m != nil && strings.EqualFold(m[2], "median") {
		return part{m[1], 0.5}, "parameter"
	} else if m != nil {
		return part{m[1], math.NaN()}, "parameter"
	}
	return part{}, ""
}
