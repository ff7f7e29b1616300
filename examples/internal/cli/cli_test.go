package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"reflect"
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
		fmt.Fprint(line.before(&screen), "done")
		if want := "\rcases: 2 of 4 (50%)\r" + strings.Repeat(" ", 19) + "\rdone"; screen.String() != want {
			t.Errorf("the terminal got %q, want %q", screen.String(), want)
		}
	})
}

func TestAMessageNamesTheFlagsThatTheProgramHas(t *testing.T) {
	got := Capture(t.Context(), func(_ context.Context, env *Env) error {
		InputFlags(env.Flags(Help{Name: "p"}).FlagSet)
		return errors.New("set Options.DateOrder or Limits.TableBytes, but not Options.Workers")
	}, "")
	if want := "p: set --date-order or --max-table-bytes, but not Options.Workers\n"; got.Stderr != want {
		t.Errorf("got %q, want %q", got.Stderr, want)
	}
}

func parseInputFlags(args string) (*casefmt.Options, error) {
	fs := flag.NewFlagSet("test", flag.ContinueOnError)
	fs.SetOutput(io.Discard)
	opts := InputFlags(fs)
	return opts, fs.Parse(strings.Fields(args))
}

func TestInputFlagsSetEachOption(t *testing.T) {
	got, err := parseInputFlags("--date-order mdy --decimal comma --drop-missing --max-line-bytes 1 --max-depth 2 --max-answers 3 --max-rows 4 " +
		"--max-cells 5 --max-table-bytes 6 --max-metadata-bytes 7 --max-unzipped-bytes 8 --max-problems 9")
	want := casefmt.Options{DateOrder: casefmt.MonthFirst, Decimal: casefmt.DecimalComma, DropMissing: true, Limits: casefmt.Limits{
		LineBytes: 1, Depth: 2, Answers: 3, Rows: 4, Cells: 5, TableBytes: 6, MetadataBytes: 7, UnzippedBytes: 8, Problems: 9,
	}}
	if err != nil || !reflect.DeepEqual(*got, want) {
		t.Errorf("got %+v, %v", *got, err)
	}
}

func TestZoneFlag(t *testing.T) {
	for zone, want := range map[string]string{"Europe/Berlin": "+02:00", "UTC": "+00:00", "-03:30": "-03:30"} {
		opts, err := parseInputFlags("--zone " + zone)
		if err != nil || time.Date(2023, 7, 1, 0, 0, 0, 0, opts.Zone).Format("-07:00") != want {
			t.Errorf("%s: %v, %v", zone, opts.Zone, err)
		}
	}
}

func TestBadInputFlagsSayWhatIsAllowed(t *testing.T) {
	for args, want := range map[string]string{"--date-order us": "dmy", "--decimal ,": "comma", "--zone Mars": "Europe/Berlin", "--zone Local": "UTC"} {
		if _, err := parseInputFlags(args); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error %v", args, err)
		}
	}
}
