package cli

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/holdout/holdout/internal/wording"
	"github.com/holdout/holdout/stats"
)

// Flags is a flag set that prints its help to standard output and allows
// flags after operands.
type Flags struct {
	*flag.FlagSet
	env  *Env
	help Help
	// order has the names of the flags as they were defined.
	order []string
	// given has each flag's values on the command line.
	given    map[string][]string
	encoding string
}

// Flags returns an empty flag set for the program's arguments.
func (env *Env) Flags(help Help) *Flags {
	env.name, env.flags = help.Name, flag.NewFlagSet(help.Name, flag.ContinueOnError)
	return &Flags{FlagSet: env.flags, env: env, help: help, given: map[string][]string{}}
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
	parser := f.parser()
	for args := f.env.Args; len(args) > 0; {
		err := parser.Parse(args)
		if errors.Is(err, flag.ErrHelp) {
			f.printHelp()
			return nil, err
		}
		if err != nil {
			return nil, Usagef("%s", doubleDash.Replace(err.Error()))
		}
		rest := parser.Args()
		used := len(args) - len(rest)
		afterDashes := used > 0 && args[used-1] == "--"
		if len(rest) == 0 || afterDashes {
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
	f.Visit(f.warnOfRepeats)
	return operands, nil
}

// repeatable, in a flag's usage, says that the program acts on every value.
const repeatable = "(repeatable)"

// parser returns a flag set that records each value, and passes it on.
func (f *Flags) parser() *flag.FlagSet {
	parser := flag.NewFlagSet("", flag.ContinueOnError)
	parser.SetOutput(io.Discard)
	f.VisitAll(func(defined *flag.Flag) {
		define := parser.Func
		if _, isSwitch := defined.Value.(interface{ IsBoolFlag() bool }); isSwitch {
			define = parser.BoolFunc
		}
		define(defined.Name, "", func(value string) error {
			f.given[defined.Name] = append(f.given[defined.Name], value)
			return f.Set(defined.Name, value)
		})
	})
	return parser
}

// warnOfRepeats names the values that a later one of the same flag replaced.
func (f *Flags) warnOfRepeats(set *flag.Flag) {
	values := f.given[set.Name]
	last := values[len(values)-1]
	passed := slices.DeleteFunc(values, func(value string) bool { return value == last })
	if len(passed) > 0 && !strings.Contains(set.Usage, repeatable) {
		message := fmt.Sprintf("--%s takes one value, so only the last, %q, is used, and not %s", set.Name, last, wording.Quoted(passed))
		f.env.Warn([]stats.Warning{{Code: "repeated_flag", Message: message}})
	}
}

// doubleDash respells package flag's messages the way the help spells flags.
var doubleDash = strings.NewReplacer("defined: -", "defined: --", "argument: -", "argument: --", "for flag -", "for flag --")

// Strings defines a flag that may be given several times.
func (f *Flags) Strings(name, usage string) *[]string {
	values := new([]string)
	f.StringsVar(values, name, usage)
	return values
}

// StringsVar is [Flags.Strings] for a list that exists.
func (f *Flags) StringsVar(values *[]string, name, usage string) {
	f.Func(name, usage+" "+repeatable, func(value string) error {
		*values = append(*values, value)
		return nil
	})
}

// Given reports whether any of the named flags was on the command line.
func (f *Flags) Given(names ...string) bool { return slices.ContainsFunc(names, f.isGiven) }

func (f *Flags) isGiven(name string) bool { return f.given[name] != nil }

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
	given := slices.DeleteFunc(slices.Sorted(slices.Values(names)), func(name string) bool { return !f.isGiven(name) })
	if len(given) > 1 {
		return Usagef("--%s and --%s cannot be used together", given[0], given[1])
	}
	return nil
}
