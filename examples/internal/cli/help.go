package cli

import (
	"encoding"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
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

// printHelp lists the flags in the order of their definition, with the limits last.
func (f *Flags) printHelp() {
	fmt.Fprintf(f.env.Stdout, "%s\n\nUsage:\n  %s %s\n", f.help.Summary, f.help.Name, f.help.Usage)
	fmt.Fprintf(f.env.Stdout, "\nExample:\n  %s\n", strings.ReplaceAll(f.help.Example, "\n", "\n  "))
	f.VisitAll(func(defined *flag.Flag) { f.note(defined.Name) })
	sections := map[string]string{}
	for _, name := range f.order {
		title := "Flags"
		if strings.HasPrefix(name, "max-") {
			title = "Limits"
		}
		sections[title] += describe(f.Lookup(name))
	}
	for _, title := range slices.Sorted(maps.Keys(sections)) {
		fmt.Fprintf(f.env.Stdout, "\n%s:\n%s", title, sections[title])
	}
}

func describe(defined *flag.Flag) string {
	placeholder, usage := flag.UnquoteUsage(defined)
	if !slices.Contains([]string{"", "0", "0s", "false"}, defined.DefValue) {
		usage += " (default " + defined.DefValue + ")"
	}
	call := strings.TrimSpace("--" + defined.Name + " " + strings.ToUpper(placeholder))
	return fmt.Sprintf("  %s\n      %s\n", call, usage)
}

// note gives a flag its place in the help. Package flag keeps no order, so the
// methods below, which are otherwise those of [flag.FlagSet], note each name.
func (f *Flags) note(name string) string {
	if !slices.Contains(f.order, name) {
		f.order = append(f.order, name)
	}
	return name
}

func (f *Flags) String(name, value, usage string) *string {
	return f.FlagSet.String(f.note(name), value, usage)
}

func (f *Flags) Bool(name string, value bool, usage string) *bool {
	return f.FlagSet.Bool(f.note(name), value, usage)
}

func (f *Flags) Func(name, usage string, set func(string) error) {
	f.FlagSet.Func(f.note(name), usage, set)
}

func (f *Flags) StringVar(p *string, name string, value string, usage string) {
	f.FlagSet.StringVar(p, f.note(name), value, usage)
}

func (f *Flags) BoolVar(p *bool, name string, value bool, usage string) {
	f.FlagSet.BoolVar(p, f.note(name), value, usage)
}

func (f *Flags) IntVar(p *int, name string, value int, usage string) {
	f.FlagSet.IntVar(p, f.note(name), value, usage)
}

func (f *Flags) Int64Var(p *int64, name string, value int64, usage string) {
	f.FlagSet.Int64Var(p, f.note(name), value, usage)
}

func (f *Flags) Uint64Var(p *uint64, name string, value uint64, usage string) {
	f.FlagSet.Uint64Var(p, f.note(name), value, usage)
}

func (f *Flags) Float64Var(p *float64, name string, value float64, usage string) {
	f.FlagSet.Float64Var(p, f.note(name), value, usage)
}

func (f *Flags) DurationVar(p *time.Duration, name string, value time.Duration, usage string) {
	f.FlagSet.DurationVar(p, f.note(name), value, usage)
}

func (f *Flags) TextVar(p encoding.TextUnmarshaler, name string, value encoding.TextMarshaler, usage string) {
	f.FlagSet.TextVar(p, f.note(name), value, usage)
}
