package cli

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdout/holdout/casefmt"
)

func greet(_ context.Context, env *Env) error {
	flags := env.Flags(Help{Name: "greet", Usage: "[flags] NAME", Summary: "Greets.", Example: "greet --word hello world"})
	words := flags.Strings("word", "a `text` to say")
	fail := flags.Bool("fail", false, "fail")
	unmet := flags.Bool("unmet", false, "miss a requirement")
	operands, err := flags.ParseOperands(1, 1)
	if err != nil {
		return err
	}
	if err := flags.Exclusive("fail", "unmet"); err != nil {
		return err
	}
	switch {
	case *fail:
		return errors.New("bad \x1b[2J input")
	case *unmet:
		return Unmetf("no level")
	}
	env.Printf("%v %s", *words, operands[0])
	return nil
}

func TestExitCodesAndMessages(t *testing.T) {
	for _, test := range []struct {
		args           string
		code           int
		stdout, stderr string
	}{
		{"--word a world --word b", 0, "[a b] world\n", ""},
		{"-- --word", 0, "[] --word\n", ""},
		{"--help", 0, "Example:\n  greet --word hello world\n", ""},
		{"--fail x", 1, "", `greet: bad \x1b[2J input`},
		{"--nope x", 2, "", "not defined: --nope"},
		{"x y", 2, "", `unexpected argument "y"`},
		{"", 2, "", "an argument is missing"},
		{"--fail --unmet x", 2, "", "cannot be used together"},
		{"--unmet x", 3, "", "no level"},
	} {
		got := Capture(t.Context(), greet, "", strings.Fields(test.args)...)
		if got.Code != test.code || !strings.Contains(got.Stdout, test.stdout) || !strings.Contains(got.Stderr, test.stderr) {
			t.Errorf("greet %s: got %+v, want %+v", test.args, got, test)
		}
	}
}

func TestARepeatedFlagIsUsedInFullOrWarnedOf(t *testing.T) {
	for args, want := range map[string]Output{
		"--in a x --in b --in c": {0, "c []\n", `warning: --in takes one value, so only the last, "c", is used, and not "a", "b"` + "\n"},
		"--in a --in=a -v -v x":  {0, "a []\n", ""},
		"--all a x --all b":      {0, " [a b]\n", ""},
	} {
		got := Capture(t.Context(), func(_ context.Context, env *Env) error {
			flags := env.Flags(Help{Name: "p"})
			in, all := flags.String("in", "", "a `file`"), flags.Strings("all", "a `file`")
			flags.Bool("v", false, "say more")
			_, err := flags.ParseOperands(1, 1)
			env.Printf("%s %v", *in, *all)
			return err
		}, "", strings.Fields(args)...)
		if got != want {
			t.Errorf("%s: got %+v, want %+v", args, got, want)
		}
	}
}

func TestProgressShowsOnlyOnLongWorkAndIsTakenDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var screen strings.Builder
		line := &progressLine{terminal: &screen}
		line.show("cases", 1, 4)
		time.Sleep(time.Second)
		line.show("cases", 2, 4)
		fmt.Fprint(clearingWriter{line, &screen}, "done")
		if want := "\rcases: 2 of 4 (50%)\r" + strings.Repeat(" ", 19) + "\rdone"; screen.String() != want {
			t.Errorf("the terminal got %q, want %q", screen.String(), want)
		}
	})
}

func TestAMessageNamesTheFlagsThatTheProgramHas(t *testing.T) {
	got := Capture(t.Context(), func(_ context.Context, env *Env) error {
		env.Flags(Help{Name: "p"}).CaseFlags()
		return errors.New("set Options.DateOrder or Limits.TableBytes, but not Options.Workers")
	}, "")
	if want := "p: set --date-order or --max-table-bytes, but not Options.Workers\n"; got.Stderr != want {
		t.Errorf("got %q, want %q", got.Stderr, want)
	}
}

func parseInput(define func(*Flags) *casefmt.Options, args string) (*casefmt.Options, error) {
	flags := (&Env{Args: strings.Fields(args)}).Flags(Help{})
	opts := define(flags)
	return opts, flags.Parse()
}

func TestInputFlagsSetEachOption(t *testing.T) {
	const common = "--encoding latin2 --date-order mdy --max-line-bytes 1 --max-problems 9 "
	const tables = "--decimal comma --max-rows 4 --max-cells 5 --max-table-bytes 6 --max-metadata-bytes 7 --max-memory-bytes 8 "
	for _, test := range []struct {
		define        func(*Flags) *casefmt.Options
		args, foreign string
		want          casefmt.Options
	}{
		{(*Flags).CaseFlags, tables + "--drop-missing --percent --max-depth 2", "--max-answers=3", casefmt.Options{
			Decimal: casefmt.DecimalComma, DropMissing: true, Percent: true,
			Limits: casefmt.Limits{Depth: 2, Rows: 4, Cells: 5, TableBytes: 6, MetadataBytes: 7, MemoryBytes: 8},
		}},
		{(*Flags).BacktestFlags, tables + "--max-columns 2 --max-models 3", "--percent", casefmt.Options{
			Decimal: casefmt.DecimalComma,
			Limits:  casefmt.Limits{Columns: 2, Models: 3, Rows: 4, Cells: 5, TableBytes: 6, MetadataBytes: 7, MemoryBytes: 8},
		}},
		{(*Flags).RecordFlags, "--max-depth 2 --max-answers 3 --max-unzipped-bytes 8 --max-memory-bytes 7", "--decimal=comma", casefmt.Options{
			Limits: casefmt.Limits{Depth: 2, Answers: 3, UnzippedBytes: 8, MemoryBytes: 7},
		}},
	} {
		want := test.want
		want.Encoding, want.DateOrder, want.Limits.LineBytes, want.Limits.Problems = "latin2", casefmt.MonthFirst, 1, 9
		if got, err := parseInput(test.define, common+test.args); err != nil || !reflect.DeepEqual(*got, want) {
			t.Errorf("%s: got %+v, %v", test.args, *got, err)
		}
		if _, err := parseInput(test.define, test.foreign); err == nil {
			t.Errorf("%s is accepted, but would do nothing", test.foreign)
		}
	}
}

func TestHelpKeepsTheOrderOfDefinitionWithTheLimitsLast(t *testing.T) {
	got := Capture(t.Context(), func(_ context.Context, env *Env) error {
		flags := env.Flags(Help{Name: "p"})
		flags.IntVar(new(int), "max-things", 0, "")
		flags.Strings("to", "")
		flags.Bool("all", false, "")
		flags.RecordFlags()
		return flags.Parse()
	}, "", "--help")
	names := regexp.MustCompile(`--[a-z-]+|Flags:|Limits:`).FindAllString(got.Stdout, -1)
	const want = "Flags: --to --all --encoding --date-order --zone " +
		"Limits: --max-things --max-problems --max-memory-bytes --max-line-bytes --max-depth --max-answers --max-unzipped-bytes"
	if strings.Join(names, " ") != want {
		t.Errorf("the help lists %v", names)
	}
}

func TestZoneFlag(t *testing.T) {
	for zone, want := range map[string]string{"Europe/Berlin": "+02:00", "UTC": "+00:00", "-03:30": "-03:30"} {
		opts, err := parseInput((*Flags).RecordFlags, "--zone "+zone)
		if err != nil || time.Date(2023, 7, 1, 0, 0, 0, 0, opts.Zone).Format("-07:00") != want {
			t.Errorf("%s: %v, %v", zone, opts.Zone, err)
		}
	}
}

func TestBadInputFlagsSayWhatIsAllowed(t *testing.T) {
	for args, want := range map[string]string{
		"--date-order us": "dmy", "--decimal ,": "comma", "--encoding ansi": "windows-1252",
		"--zone Mars": "Europe/Berlin", "--zone Local": "UTC",
	} {
		if _, err := parseInput((*Flags).CaseFlags, args); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error %v", args, err)
		}
	}
}
