package cli

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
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
	for args := f.env.Args; len(args) > 0; {
		err := f.FlagSet.Parse(args)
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
	return operands, nil
}

// doubleDash respells package flag's messages the way the help spells flags.
var doubleDash = strings.NewReplacer("defined: -", "defined: --", "argument: -", "argument: --", "for flag -", "for flag --")

// Strings defines a flag that may be given several times.
func (f *Flags) Strings(name, usage string) *[]string {
	values := new([]string)
	f.Func(name, usage+" (repeatable)", func(value string) error {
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
