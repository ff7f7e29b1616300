package cli

import (
	"flag"
	"io"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/holdout/holdout/casefmt"
)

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
