package cli

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // so that --zone works on a system with no zone files

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/internal/wording"
	"github.com/holdout/holdout/stats"
)

// Help is what --help says besides the flags.
type Help struct {
	// Name is the program's name, with its subcommand if it has one.
	Name string
	// Usage is what follows the name in a call.
	Usage   string
	Summary string
	// Example is a worked call.
	Example string
}

// Flags is a flag set that prints its help to standard output and allows
// flags after operands.
type Flags struct {
	*flag.FlagSet
	env  *Env
	help Help
}

// Flags returns an empty flag set for the program's arguments.
func (env *Env) Flags(help Help) *Flags {
	env.name = help.Name
	set := flag.NewFlagSet(help.Name, flag.ContinueOnError)
	set.SetOutput(io.Discard)
	env.flags = set
	return &Flags{set, env, help}
}

// optionName matches the way that the library's messages name an option.
var optionName = regexp.MustCompile(`\b(\w*Options|Limits)\.(\w+)`)

// WithFlags puts the program's flag in place of each option that a message names:
// Options.DateOrder is --date-order, and Limits.Rows is --max-rows.
func (env *Env) WithFlags(message string) string {
	if env.flags == nil {
		return message
	}
	return optionName.ReplaceAllStringFunc(message, func(option string) string {
		owner, field, _ := strings.Cut(option, ".")
		if owner == "Limits" {
			field = "max" + field
		}
		text := option
		env.flags.VisitAll(func(defined *flag.Flag) {
			if strings.EqualFold(strings.ReplaceAll(defined.Name, "-", ""), field) {
				text = "--" + defined.Name
			}
		})
		return text
	})
}

// Parse reads the arguments of a program that takes no operands.
func (f *Flags) Parse() error {
	_, err := f.ParseOperands(0, 0)
	return err
}

// ParseOperands reads the arguments, and returns those that are not flags.
// Return its error as it is: that includes the one for --help.
func (f *Flags) ParseOperands(least, most int) ([]string, error) {
	var operands []string
	given := map[string][]string{}
	for args := f.env.Args; len(args) > 0; {
		err := f.parseRecording(args, given)
		if errors.Is(err, flag.ErrHelp) {
			f.printHelp()
			return nil, err
		}
		if err != nil {
			return nil, Usagef("%s", doubleDash.Replace(err.Error()))
		}
		rest := f.Args()
		if used := len(args) - len(rest); len(rest) == 0 || used > 0 && args[used-1] == "--" {
			operands = append(operands, rest...)
			break
		}
		operands, args = append(operands, rest[0]), rest[1:]
	}
	switch {
	case len(operands) > most:
		return nil, Usagef("unexpected argument %q; usage: %s %s", operands[most], f.help.Name, f.help.Usage)
	case len(operands) < least:
		return nil, Usagef("an argument is missing; usage: %s %s", f.help.Name, f.help.Usage)
	}
	f.warnOfRepeats(given)
	return operands, nil
}

// repeatable, in a flag's usage, says that the program acts on every value.
const repeatable = "(repeatable)"

// parseRecording is FlagSet.Parse, and adds each flag's values to given.
func (f *Flags) parseRecording(args []string, given map[string][]string) error {
	f.VisitAll(func(defined *flag.Flag) {
		defined.Value = recordedValue{defined.Value, defined.Name, given}
	})
	defer f.VisitAll(func(defined *flag.Flag) { defined.Value = defined.Value.(recordedValue).Value })
	return f.FlagSet.Parse(args)
}

type recordedValue struct {
	flag.Value
	name  string
	given map[string][]string
}

func (v recordedValue) Set(text string) error {
	v.given[v.name] = append(v.given[v.name], text)
	return v.Value.Set(text)
}

func (v recordedValue) IsBoolFlag() bool {
	value, ok := v.Value.(interface{ IsBoolFlag() bool })
	return ok && value.IsBoolFlag()
}

// warnOfRepeats names the values that a later one of the same flag replaced.
func (f *Flags) warnOfRepeats(given map[string][]string) {
	f.Visit(func(set *flag.Flag) {
		values := given[set.Name]
		if len(values) < 2 || strings.Contains(set.Usage, repeatable) {
			return
		}
		last := values[len(values)-1]
		if passed := slices.DeleteFunc(values, func(value string) bool { return value == last }); len(passed) > 0 {
			message := fmt.Sprintf("--%s takes one value, so only the last, %q, is used, and not %s", set.Name, last, wording.Quoted(passed))
			f.env.Warn([]stats.Warning{{Code: "repeated_flag", Message: message}})
		}
	})
}

// doubleDash respells package flag's messages the way the help spells flags.
var doubleDash = strings.NewReplacer("defined: -", "defined: --", "argument: -", "argument: --", "for flag -", "for flag --")

// Strings defines a flag that may be given several times.
func (f *Flags) Strings(name, usage string) *[]string {
	values := new([]string)
	f.Func(name, usage+" "+repeatable, func(value string) error {
		*values = append(*values, value)
		return nil
	})
	return values
}

// Given reports whether any of the named flags was on the command line.
func (f *Flags) Given(names ...string) bool { return len(f.given(names)) > 0 }

// Require returns a usage error unless all the named flags were given.
func (f *Flags) Require(names ...string) error {
	for _, name := range names {
		if !f.Given(name) {
			return Usagef("--%s is required", name)
		}
	}
	return nil
}

// Exclusive returns a usage error if more than one of the named flags was given.
func (f *Flags) Exclusive(names ...string) error {
	if given := f.given(names); len(given) > 1 {
		return Usagef("--%s and --%s cannot be used together", given[0], given[1])
	}
	return nil
}

func (f *Flags) given(names []string) []string {
	var given []string
	f.Visit(func(set *flag.Flag) {
		if slices.Contains(names, set.Name) {
			given = append(given, set.Name)
		}
	})
	return given
}

func (f *Flags) printHelp() {
	out := f.env.Stdout
	fmt.Fprintf(out, "%s\n\nUsage:\n  %s %s\n", f.help.Summary, f.help.Name, f.help.Usage)
	fmt.Fprintf(out, "\nExample:\n  %s\n", strings.ReplaceAll(f.help.Example, "\n", "\n  "))
	heading := "\nFlags:\n"
	f.VisitAll(func(defined *flag.Flag) {
		placeholder, usage := flag.UnquoteUsage(defined)
		if !slices.Contains([]string{"", "0", "0s", "false"}, defined.DefValue) {
			usage += " (default " + defined.DefValue + ")"
		}
		call := strings.TrimSpace("--" + defined.Name + " " + strings.ToUpper(placeholder))
		fmt.Fprintf(out, "%s  %s\n      %s\n", heading, call, usage)
		heading = ""
	})
}

// InputFlags defines the flags that say how files are read. The options that
// it returns are filled in when the flags are parsed.
func InputFlags(fs *flag.FlagSet) *casefmt.Options {
	opts := new(casefmt.Options)
	EncodingFlag(fs, &opts.Encoding)
	fs.Func("date-order", "the `order` of dates such as 01/02/2023: dmy, mdy or ymd", func(value string) error {
		opts.DateOrder = casefmt.DateOrder(value)
		return opts.Validate()
	})
	fs.Func("decimal", "the decimal `mark` of numbers such as 1,234: point or comma", func(value string) error {
		opts.Decimal = casefmt.DecimalMark(value)
		return opts.Validate()
	})
	fs.Func("zone", "the time `zone`, such as Europe/Berlin, UTC or +05:30, for times that have no offset", func(value string) (err error) {
		opts.Zone, err = loadZone(value)
		return err
	})
	fs.BoolVar(&opts.DropMissing, "drop-missing", false, "drop and count the rows of a series that have no value, instead of refusing them")
	limitFlags(fs, &opts.Limits)
	return opts
}

// EncodingFlag defines --encoding.
func EncodingFlag(fs *flag.FlagSet, name *string) {
	fs.StringVar(name, "encoding", "", "the `name` of the encoding of the input, such as windows-1252, if it is not UTF-8")
}

// Encoding returns the value of --encoding.
func (f *Flags) Encoding() string { return f.Lookup("encoding").Value.String() }

// BacktestFlags is [InputFlags] without the flags that mean nothing for a backtest.
func BacktestFlags(fs *flag.FlagSet) *casefmt.Options {
	var all flag.FlagSet
	opts := InputFlags(&all)
	for _, name := range []string{"encoding", "date-order", "decimal", "zone", "max-line-bytes", "max-rows", "max-cells", "max-table-bytes", "max-problems"} {
		f := all.Lookup(name)
		fs.Var(f.Value, f.Name, f.Usage)
	}
	fs.IntVar(&opts.Limits.Columns, "max-columns", casefmt.DefaultLimits().Columns, "refuse a table of more than `n` columns")
	fs.IntVar(&opts.Limits.Models, "max-models", casefmt.DefaultLimits().Models, "refuse a table of more than `n` models")
	return opts
}

func limitFlags(fs *flag.FlagSet, limits *casefmt.Limits) {
	usual := casefmt.DefaultLimits()
	fs.IntVar(&limits.LineBytes, "max-line-bytes", usual.LineBytes, "refuse a row or a record of more than `n` bytes")
	fs.IntVar(&limits.Depth, "max-depth", usual.Depth, "refuse JSON that nests more than `n` levels")
	fs.IntVar(&limits.Answers, "max-answers", usual.Answers, "refuse a question with more than `n` answers")
	fs.IntVar(&limits.Rows, "max-rows", usual.Rows, "refuse a table of more than `n` rows")
	fs.IntVar(&limits.Cells, "max-cells", usual.Cells, "refuse a table of more than `n` cells")
	fs.Int64Var(&limits.TableBytes, "max-table-bytes", usual.TableBytes, "refuse a table of more than `n` bytes")
	fs.Int64Var(&limits.MetadataBytes, "max-metadata-bytes", usual.MetadataBytes, "refuse a meta.json or interventions.json of more than `n` bytes")
	fs.Int64Var(&limits.UnzippedBytes, "max-unzipped-bytes", usual.UnzippedBytes, "refuse a gzip file of records that holds more than `n` bytes")
	fs.IntVar(&limits.Problems, "max-problems", usual.Problems, "list at most `n` problems in the input")
}

func loadZone(name string) (*time.Location, error) {
	if t, err := time.Parse("-07:00", name); err == nil {
		_, offset := t.Zone()
		return time.FixedZone(name, offset), nil
	}
	// "Local" would make a result depend on the machine.
	if zone, err := time.LoadLocation(name); err == nil && name != "" && name != "Local" {
		return zone, nil
	}
	return nil, errors.New("no such zone: use a name such as Europe/Berlin or UTC, or an offset such as +05:30")
}
