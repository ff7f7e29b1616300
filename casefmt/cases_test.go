package casefmt_test

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
)

func caseIDs(t *testing.T, path string) ([]string, []forecast.Warning, error) {
	t.Helper()
	cases, warnings, err := casefmt.ReadCases(t.Context(), path, casefmt.Options{})
	var ids []string
	for _, c := range cases {
		ids = append(ids, c.ID)
	}
	return ids, warnings, err
}

func TestFileNamesInAnotherCaseOrPadded(t *testing.T) {
	dir := files{"TimeSeries.CSV": cleanSeries, " Meta .json": cleanMeta, "INTERVENTIONS.JSON": `[{"date": 2023}]`, "network.tsv.gz": gzipped("node\nx\n")}.write(t)
	cases, warnings, err := casefmt.ReadCases(t.Context(), dir, casefmt.Options{})
	wantSame(t, cases, []forecast.Case{{
		ID: "a", Domain: "d", Source: "s", License: "MIT", Nodes: []string{"x"},
		Series: forecast.Series{Dates: cleanDates, Values: cleanValues, Interventions: []forecast.Intervention{{Date: day(2023, 1, 1)}}},
	}}, err)
	wantCodes(t, warnings)
}

func TestLooseMetadata(t *testing.T) {
	meta := strings.Replace(cleanMeta, `"cluster_id": null`,
		`"Cluster ID": 7.0, "wave": {"n": [1, 2]}, "shocks": "flood", "is_synthetic": "True", "platform": ["radio"], "population": " Ko\u0308ln"`, 1)
	c, warnings, err := readCase(t, files{"meta.json": meta}, casefmt.Options{})
	c.Dates, c.Values = nil, nil
	wantSame(t, c, forecast.Case{
		ID: "a", Domain: "d", Source: "s", License: "MIT", ClusterID: "7", Synthetic: true, Platform: "radio", Population: "Köln",
		Shocks: []string{"flood"}, Extra: []forecast.Field{{Name: "wave", JSON: `{"n":[1,2]}`}},
	}, err)
	wantCodes(t, warnings)
}

func TestMissingMetadata(t *testing.T) {
	dir := files{
		"north/timeseries.csv": cleanSeries, "north/meta.json": `{"cluster_id": "None", "license": null, "note": ""}`,
		"south/timeseries.csv": cleanSeries, "south/metadata.json": cleanMeta,
	}.write(t)
	cases, warnings, err := casefmt.ReadCases(t.Context(), dir, casefmt.Options{})
	wantSame(t, []string{cases[0].ID, cases[1].ID}, []string{"north", "south"}, err)
	wantSame(t, cases[0].Absent, []string{"case_id", "domain", "source", "license"}, nil)
	wantSame(t, len(cases[1].Absent), 6, nil)
	wantCodes(t, warnings, "null_like_cluster", "missing_metadata", "skipped_file")
}

func TestBadMetadata(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\"case_id\": \"a\",\n\"case_id\": \"b\"}": `meta.json:3: duplicate key "case_id"`,
		"\n{\"case_id\": 1,\n\"caseId\": 2}":          `meta.json:3: duplicate key "caseId"`,
		"{\"case_id\": 1,\n\"case id\": 2}":           `meta.json:2: duplicate key "case id"`,
		"{\n\"cluster_id\": [1, 2]}":                  `meta.json:2: cluster_id "[1, 2]"`,
		`{"is_synthetic": "maybe"}`:                   "true or false",
		`"a"`:                                         "one JSON object",
	} {
		_, _, err := readCase(t, files{"meta.json": text}, casefmt.Options{})
		wantRefusal(t, err, want)
	}
}

func TestInterventions(t *testing.T) {
	const list = `[{"Date": "31/01/2023", "label": "vote", "kind": 1}, {"date": "01/02/2022", "label": "ban", "source": "press"}]`
	for _, text := range []string{list, `{"interventions": ` + list + "}"} {
		c, _, err := readCase(t, files{"interventions.json": text}, casefmt.Options{})
		wantSame(t, c.Interventions, []forecast.Intervention{{Date: day(2022, 2, 1), Label: "ban", Source: "press"}, {Date: day(2023, 1, 31), Label: "vote"}}, err)
	}
	_, _, err := readCase(t, files{"interventions.json": "[\n{\"label\": \"x\"},\n{\"date\": \"soon\"},\n3]"}, casefmt.Options{})
	wantRefusal(t, err, "json:2:", "has no date", `json:3: date "soon"`, "json:4:", "JSON object")
}

func TestAnnouncedInterventions(t *testing.T) {
	const list = `[{"date": "01/02/2023", "Announced": "31/01/2023"}, {"date": "02/02/2023", "announced": null}, {"date": "03/02/2023", "announced": ""}]`
	c, _, err := readCase(t, files{"interventions.json": list}, casefmt.Options{})
	want := []forecast.Intervention{{Date: day(2023, 2, 1), Announced: day(2023, 1, 31)}, {Date: day(2023, 2, 2)}, {Date: day(2023, 2, 3)}}
	wantSame(t, c.Interventions, want, err)
	_, _, err = readCase(t, files{"interventions.json": `[{"date": "2023-01-31", "announced": true}]`}, casefmt.Options{})
	wantRefusal(t, err, `announced "true"`)
}

func TestEdges(t *testing.T) {
	weighted := []forecast.Edge{{Source: "1", Target: "2", Weight: 1.25}, {Source: "3", Target: "1", Weight: -2}}
	plain := []forecast.Edge{{Source: "1", Target: "2", Weight: 1}, {Source: "1", Target: "2", Weight: 1}}
	for text, want := range map[string]struct {
		edges []forecast.Edge
		codes []string
	}{
		"source,target,weight\n3,1.0,-2\n4,,\n1,2,1.25\n": {weighted, nil},
		"Weight;To;From\n1,25;2;1\n-2;1;3\n":              {weighted, nil},
		"source,target\n1,2\n1,2\n":                       {plain, nil},
		"source,target,strength\n1,2,5\n1,2,6\n":          {plain, []string{"unweighted"}},
		"1,2\n1,2\n":                                      {plain, []string{"network_layout"}},
		"1,2,5\n1,2,6\n":                                  {nil, []string{"network_layout", "edges_unread"}},
		"source,target,Year\n1,2,2031\n":                  {nil, []string{"edges_unread"}},
		"source,target,first met\n1,2,2031-01-01\n":       {nil, []string{"edges_unread"}},
	} {
		c, warnings, err := readCase(t, files{"network.csv": text}, casefmt.Options{})
		wantSame(t, c.Edges, want.edges, err)
		wantCodes(t, warnings, want.codes...)
	}
	_, _, err := readCase(t, files{"network.csv": "source,target,weight\na,b,\nb,c,strong\n"}, casefmt.Options{})
	wantRefusal(t, err, "network.csv:2", "has no weight", `network.csv:3: weight "strong"`)
}

func TestNetworks(t *testing.T) {
	for text, codes := range map[string][]string{
		"source,target,weight\n1,2,9\n3,1.0,9\n":          nil,
		"Name,Friends\nid;To;From\n7;1;2\n8;3;\n":         {"unweighted"},
		"# a graph\n# FromNodeId\tToNodeId\n1\t2\n2\t3\n": nil,
		",node\n0,3\n1,2\n2,1\n":                          nil,
		"1,2\n2,3\n":                                      {"network_layout"},
		"who,whom\n1,2\n2,3\n":                            {"network_layout"},
		"3\n2\n1\n":                                       {"network_layout"},
		"id,age\n1,30\n2,40\n3,50\n":                      {"network_layout"},
	} {
		c, warnings, err := readCase(t, files{"network.csv": text}, casefmt.Options{})
		wantSame(t, c.Nodes, []string{"1", "2", "3"}, err)
		wantCodes(t, warnings, codes...)
	}
	_, warnings, _ := readCase(t, files{"network.csv": "node\nAnna\nanna\n"}, casefmt.Options{})
	wantCodes(t, warnings, "similar_nodes")
	for text, want := range map[string]string{
		",a,b\na,0,1\nb,1,0\n": "adjacency matrix", "1 2\n2 3\n": "holds a space", "target,weight\na,1\n": "source and target",
		"source,target,weight\na,b,1\nTotal,,1\n": "totals",
	} {
		_, _, err := readCase(t, files{"network.csv": text}, casefmt.Options{})
		wantRefusal(t, err, "network.csv", want)
	}
}

func TestTwoCasesWithOneID(t *testing.T) {
	dir := files{"a/timeseries.csv": cleanSeries, "copy/timeseries.csv": cleanSeries, "copy/meta.json": cleanMeta}.write(t)
	_, _, err := caseIDs(t, dir)
	wantRefusal(t, err, `copy: case_id "a"`, filepath.Join(dir, "a")+" has the same id")
}

func TestClutterBesideTheCases(t *testing.T) {
	dir := files{
		"z/timeseries.csv": cleanSeries, "z/meta.json": cleanMeta, "z/.ipynb_checkpoints/timeseries.csv": "x", "z/._meta.json": "x", "z/plots/a.png": "x",
		"b/timeseries.csv": cleanSeries, "b/meta.json": strings.Replace(cleanMeta, `"a"`, `"b"`, 1),
		".DS_Store": "x", "__MACOSX/z/timeseries.csv": "x", ".ipynb_checkpoints/meta.json": "x", "README.md": "x", "meta.json": "x",
	}.write(t)
	for path, want := range map[string][]string{"": {"a", "b"}, "z": {"a"}, "b/timeseries.csv": {"b"}} {
		ids, warnings, err := caseIDs(t, filepath.Join(dir, path))
		wantSame(t, ids, want, err)
		wantCodes(t, warnings)
	}
}

func TestNoCaseIsDroppedSilently(t *testing.T) {
	for name, want := range map[string]string{
		"b/meta.json": "has no timeseries.csv", "b/timeseries.xlsx": `"timeseries.xlsx" but no timeseries.csv`, "a/timeseries.tsv": "keep one of them",
	} {
		_, _, err := caseIDs(t, files{"a/timeseries.csv": cleanSeries, name: "{}"}.write(t))
		wantRefusal(t, err, want)
	}
	_, warnings, _ := caseIDs(t, files{"a/timeseries.csv": cleanSeries, "a/meta.json": cleanMeta, "more/b/timeseries.csv": cleanSeries}.write(t))
	wantCodes(t, warnings, "skipped_folder")
	_, _, err := caseIDs(t, files{"unzipped/b/timeseries.csv": cleanSeries}.write(t))
	wantRefusal(t, err, "no case folder", "unzipped, which holds some")
	if _, _, err = caseIDs(t, filepath.Join(t.TempDir(), "absent")); !errors.Is(wantRefusal(t, err, "absent"), fs.ErrNotExist) {
		t.Errorf("%v does not match fs.ErrNotExist", err)
	}
}

func TestProblemsAreListedTogether(t *testing.T) {
	dir := files{"a/timeseries.csv": "date,P\n2020,x\nsoon,0.1\n", "b/timeseries.csv": cleanSeries, "b/meta.json": "{"}.write(t)
	_, _, err := caseIDs(t, dir)
	refusal := wantRefusal(t, err)
	wantSame(t, refusal.Problems[0], casefmt.Problem{
		File: filepath.Join(dir, "a", "timeseries.csv"), Line: 2, Field: "P", Value: "x",
		Cause: "not a number", Remedy: "write a number such as 0.35, with no unit or note",
	}, nil)
	wantSame(t, []int{len(refusal.Problems), refusal.Problems[1].Line}, []int{3, 3}, nil)
}

func TestOneRuinedCaseDoesNotHideAnother(t *testing.T) {
	dir := files{"a/timeseries.csv": "date,P\n" + strings.Repeat("2020,x\n", 50), "b/timeseries.csv": "date,P\n2020,y\n"}.write(t)
	for _, workers := range []int{1, 8} {
		_, _, err := casefmt.ReadCases(t.Context(), dir, casefmt.Options{Workers: workers})
		if refusal := wantRefusal(t, err, `"x"`, `"y"`, "and more"); len(refusal.Problems) != 20 || !refusal.Truncated {
			t.Errorf("%d problems, truncated: %v", len(refusal.Problems), refusal.Truncated)
		}
	}
}

func TestReadCasesStopsWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, _, err := casefmt.ReadCases(ctx, files{"a/timeseries.csv": cleanSeries}.write(t), casefmt.Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("error %v", err)
	}
}

func TestAFileThatIsNotDataIsRefusedWithItsStart(t *testing.T) {
	var workbook bytes.Buffer
	archive := zip.NewWriter(&workbook)
	part, err := archive.Create("[Content_Types].xml")
	if err != nil {
		t.Fatal(err)
	}
	for i := range 1000 {
		fmt.Fprintf(part, "<c r=%d/>", i*i)
	}
	archive.Close()
	for text, want := range map[string][]string{
		workbook.String():           {"binary", `"PK\x03\x04`, "workbook"},
		inUTF16(cleanSeries, false): {"binary", "UTF-16"},
		"<!DOCTYPE html>\n<title>404, sorry</title>\n<p>a, b</p>\n":                 {"<!DOCTYPE html>"},
		"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n": {"git-lfs"},
	} {
		for _, name := range []string{"timeseries.csv", "network.csv", "meta.json", "interventions.json"} {
			_, _, err := readCase(t, files{name: text}, casefmt.Options{})
			wantRefusal(t, err, append(want, name)...)
		}
		_, _, err := decodeForecasts(t, text, casefmt.Options{})
		wantRefusal(t, err, want...)
	}
}

func TestTheEncodingIsNamedAndNeverGuessed(t *testing.T) {
	const network, meta = "source,target\nAnna,Ren\xe9\n", `{"source": "Köln"}`
	legacy := casefmt.Options{Encoding: "windows-1252"}
	_, _, err := readCase(t, files{"network.csv": network}, casefmt.Options{})
	wantRefusal(t, err, "network.csv:2", "Options.Encoding")
	c, _, err := readCase(t, files{"network.csv": network, "meta.json": "\ufeff" + meta}, legacy)
	wantSame(t, append(c.Nodes, c.Source), []string{"Anna", "René", "Köln"}, err)
	_, _, err = readCase(t, files{"network.csv": network, "meta.json": meta}, legacy)
	wantRefusal(t, err, "meta.json", "is UTF-8")

	records := forecastLine + "\n" + edited(forecastLine, "to?", "to\x85")
	records = strings.ReplaceAll(records, "é", "\xe9")
	_, _, err = decodeForecasts(t, strings.ReplaceAll(records, "\xe9", "e"), casefmt.Options{})
	wantRefusal(t, err, "0x85", "Options.Encoding")
	got, _, err := decodeForecasts(t, records, legacy)
	wantSame(t, len(got), 2, err)
	wantSame(t, got[1].Question, "Where to…", nil)
}
