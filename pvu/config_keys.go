package pvu

import (
	"errors"
	"strconv"
	"strings"
)

// A configKey ties a key of pvu.yaml to its field.
type configKey struct {
	path  string
	value configValue
	// optional keys may be null, which leaves the default.
	optional bool
}

// A configValue converts between a field and YAML. Set's error says what the text must be.
type configValue interface {
	Set(text string) error
	String() string
}

// keys lists the keys in the order in which they are written.
func (c *Config) keys() []configKey {
	tp, st := &c.TurningPoints, &c.Statistics
	return []configKey{
		{"cases_dir", (*textValue)(&c.CasesDir), true},
		{"output_dir", (*textValue)(&c.OutputDir), true},
		{"seed", (*seedValue)(&c.Seed), false},
		{"train_ratio", (*numberValue)(&c.TrainRatio), false},
		{"val_ratio", (*numberValue)(&c.ValRatio), true},
		{"rehearsal", (*switchValue)(&c.Rehearsal), false},
		{"walk_forward", (*countValue)(&c.WalkForward), false},
		{"consistency_check", (*switchValue)(&c.ConsistencyCheck), false},
		{"independence_statement", (*textValue)(&c.IndependenceStatement), true},
		{"turning_points.order", (*countValue)(&tp.Order), false},
		{"turning_points.min_prominence", (*numberValue)(&tp.MinProminence), false},
		{"turning_points.tolerance", (*countValue)(&tp.Tolerance), false},
		{"statistics.alpha", (*numberValue)(&st.Alpha), false},
		{"statistics.dm_horizon", (*countValue)(&st.DMHorizon), false},
		{"statistics.win_share", (*numberValue)(&st.WinShare), true},
		{"statistics.bootstrap_draws", (*countValue)(&st.BootstrapDraws), false},
	}
}

type (
	textValue   string
	seedValue   uint64
	countValue  int
	numberValue float64
	switchValue bool
)

// Go's escapes are all escapes of a double-quoted YAML string too.
func (v *textValue) String() string   { return strconv.Quote(strings.ToValidUTF8(string(*v), "\uFFFD")) }
func (v *seedValue) String() string   { return strconv.FormatUint(uint64(*v), 10) }
func (v *countValue) String() string  { return strconv.Itoa(int(*v)) }
func (v *numberValue) String() string { return strconv.FormatFloat(float64(*v), 'f', -1, 64) }
func (v *switchValue) String() string { return strconv.FormatBool(bool(*v)) }

func (v *textValue) Set(text string) error {
	*v = textValue(text)
	return nil
}

func (v *seedValue) Set(text string) error {
	n, err := parseWhole(text, 64)
	if err == nil {
		*v = seedValue(n)
	}
	return err
}

func (v *countValue) Set(text string) error {
	n, err := parseWhole(text, 31)
	if err == nil {
		*v = countValue(n)
	}
	return err
}

// parseWhole refuses a leading zero, which some YAML readers take for octal.
func parseWhole(text string, bits int) (uint64, error) {
	digits := strings.TrimPrefix(strings.TrimSpace(text), "+")
	n, err := strconv.ParseUint(digits, 10, bits)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return 0, errors.New("a smaller number")
	case err != nil || len(digits) > 1 && digits[0] == '0':
		return 0, errors.New("a whole number of 0 or more, with no point and no leading zero")
	}
	return n, nil
}

func (v *numberValue) Set(text string) error {
	x, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil {
		return errors.New("a plain number with a decimal point, such as 0.05")
	}
	*v = numberValue(x)
	return nil
}

func (v *switchValue) Set(text string) error {
	switch foldName(text) {
	case "true", "yes", "on":
		*v = true
	case "false", "no", "off":
		*v = false
	default:
		return errors.New("true or false")
	}
	return nil
}
