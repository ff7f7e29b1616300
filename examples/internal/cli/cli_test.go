package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"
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
