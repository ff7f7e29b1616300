package casefmt_test

import (
	"errors"
	"maps"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
)

const (
	forecastLine = `{"participant_id":"p-1","forecast_time":"2026-03-02T08:00:00+01:00","horizon":"24h","task":"after-work","question":"Where to?",` +
		`"answer_space":["gym","café","home"],"probabilities":{"gym":0.25,"café":0.74},"model":"m","evidence_tier":"L1","protocol_version":"PWM-0.1"}`
	outcomeLine = `{"participant_id":"p-1","forecast_ref":"p-1-2026-03-02T08:00:00+01:00-after-work","task":"after-work",` +
		`"resolution_time":"2026-03-02T20:00:00+01:00","resolved":true,"outcome":"café","answer_space":["gym","café","home"],` +
		`"resolution_method":"diary","adjudication":"self","protocol_version":"PWM-0.1"}`
)

var (
	eightAM       = time.Date(2026, 3, 2, 8, 0, 0, 0, time.FixedZone("", 3600))
	answers       = []string{"gym", "café", "home"}
	cleanForecast = forecast.Forecast{
		ParticipantID: "p-1", Task: "after-work", Time: eightAM, Horizon: 24 * time.Hour, Question: "Where to?",
		Answers: answers, Probabilities: []float64{0.25, 0.74, 0}, Model: "m", EvidenceTier: "L1",
	}
	cleanOutcome = forecast.Outcome{
		ParticipantID: "p-1", Task: "after-work", ForecastTime: eightAM, ResolutionTime: eightAM.Add(12 * time.Hour),
		Resolved: true, Answer: "café", Answers: answers, ResolutionMethod: "diary", Adjudication: "self",
	}
)

func edited(line string, pairs ...string) string { return strings.NewReplacer(pairs...).Replace(line) }

func decodeForecasts(t *testing.T, text string, opts casefmt.Options) (all []forecast.Forecast, warnings []forecast.Warning, err error) {
	warnings, err = casefmt.DecodeForecasts(t.Context(), strings.NewReader(text), "f.jsonl", opts, keep(&all))
	return all, warnings, err
}

func decodeOutcomes(t *testing.T, text string, opts casefmt.Options) (all []forecast.Outcome, warnings []forecast.Warning, err error) {
	warnings, err = casefmt.DecodeOutcomes(t.Context(), strings.NewReader(text), "o.jsonl", opts, keep(&all))
	return all, warnings, err
}

// wantForecast checks that each pair of replacements, applied alone, changes nothing.
func wantForecast(t *testing.T, pairs ...string) {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if !strings.Contains(forecastLine, pairs[i]) {
			t.Fatalf("the record has no %s", pairs[i])
		}
		got, warnings, err := decodeForecasts(t, edited(forecastLine, pairs[i], pairs[i+1]), casefmt.Options{})
		wantSame(t, got, []forecast.Forecast{cleanForecast}, err)
		wantCodes(t, warnings)
	}
}

func TestRecordContainers(t *testing.T) {
	pretty := edited(forecastLine, `,"`, ",\r\n  \"", `":`, `": `, "{", "{\r\n", "}", "\r\n}")
	lines := forecastLine + "\n" + forecastLine + "\n"
	for name, text := range map[string]string{
		"JSON Lines": lines, "CR": edited(lines, "\n", "\r"), "blank lines": edited(lines, "\n", "\n \n"),
		"array": "[" + forecastLine + "," + forecastLine + "]", "pretty array": "[\n" + pretty + ",\n" + pretty + "\n]\n",
		"pretty objects": pretty + "\n" + pretty, "gzip": gzipped(lines),
		"BOM": "\ufeff" + lines, "UTF-16": inUTF16("\ufeff"+lines, false),
	} {
		t.Run(name, func(t *testing.T) {
			got, warnings, err := decodeForecasts(t, text, casefmt.Options{})
			wantSame(t, got, []forecast.Forecast{cleanForecast, cleanForecast}, err)
			wantCodes(t, warnings)
		})
	}
}

func TestAFolderOfRecords(t *testing.T) {
	of := func(model string) string { return edited(forecastLine, `"m"`, `"`+model+`"`) }
	dir := files{
		"b.JSONL.gz": gzipped(of("2")), "a.json": "[" + of("1") + "]", "c/d.ndjson": of("3"), "empty.jsonl": "", "notes.txt": "x",
		".DS_Store": "x", "__MACOSX/a.json": "x", ".ipynb_checkpoints/a.json": "x",
	}.write(t)
	var models string
	warnings, err := casefmt.ReadForecasts(t.Context(), dir, casefmt.Options{}, func(f forecast.Forecast) error { models += f.Model; return nil })
	wantSame(t, models, "123", err)
	wantCodes(t, warnings, "empty_file", "skipped_file")
}

func TestAFolderIsNotReadWithoutOneOfItsParts(t *testing.T) {
	const table = "ds,y,a,b\n2024-01-01,1,2,3\n2024-01-02,2,2,3\n"
	harmless := files{"README.txt": "x", "plot.PNG": "x", "_SUCCESS": "", "metadata-team.txt": "x"}
	for _, name := range []string{"", "part-1", "march.txt", "march.xlsx", "march.csv.zst", "sub/march.jsonl.bz2"} {
		others := maps.Clone(harmless)
		if name != "" {
			others[name] = "more data"
		}
		records, tables := maps.Clone(others), maps.Clone(others)
		records["a.jsonl"], tables["a.csv"] = forecastLine, table
		_, ofRecords := casefmt.ReadForecasts(t.Context(), records.write(t), casefmt.Options{}, keep(new([]forecast.Forecast)))
		_, _, ofTables := casefmt.ReadTable(t.Context(), tables.write(t), casefmt.TableOptions{})
		for _, err := range []error{ofRecords, ofTables} {
			namesIt := errors.Is(err, forecast.ErrInvalid) && strings.Contains(err.Error(), filepath.Base(name)+": the folder's data may go on")
			if name == "" && err != nil || name != "" && !namesIt {
				t.Errorf("with the file %q the error is %v", name, err)
			}
		}
	}
}

func TestHorizons(t *testing.T) {
	wantForecast(t, "24h", "1d", "24h", "24 hours", "24h", "P1D", "24h", "1440m")
	for text, want := range map[string]time.Duration{"90m": 90 * time.Minute, "2w": 336 * time.Hour} {
		f, err := casefmt.UnmarshalForecast([]byte(edited(forecastLine, "24h", text)))
		wantSame(t, f.Horizon, want, err)
	}
}

func TestRecordTimes(t *testing.T) {
	wantForecast(t, "02T08", "02 08", ":00+01", ":00.000+01", ":00+01:00", "+0100")
	f, err := casefmt.UnmarshalForecast([]byte(edited(forecastLine, "08:00:00+01:00", "07:00:00.25Z")))
	wantSame(t, f.Time, eightAM.UTC().Add(250*time.Millisecond), err)

	bare := edited(outcomeLine, "+01:00", "")
	_, _, err = decodeOutcomes(t, bare, casefmt.Options{})
	wantRefusal(t, err, "forecast_ref", "resolution_time", "no UTC offset", "Options.Zone")
	got, _, err := decodeOutcomes(t, bare, casefmt.Options{Zone: eightAM.Location()})
	wantSame(t, got, []forecast.Outcome{cleanOutcome}, err)
}

func TestNumericAndDecomposedLabels(t *testing.T) {
	wantForecast(t, `"café":`, `"cafe\u0301":`, `"café",`, "\" cafe\u0301\",", `"p-1"`, `["p-1"]`, "0.25", `"0.25"`, "participant_id", "Participant ID")
	f, err := casefmt.UnmarshalForecast([]byte(edited(forecastLine, `"p-1"`, "12345678901234567890", `"gym",`, "1.0,", `"gym":`, `"1.0":`)))
	wantSame(t, []string{f.ParticipantID, f.Answers[0]}, []string{"12345678901234567890", "1"}, err)
	wantSame(t, f.Probabilities[0], 0.25, nil)
	o, err := casefmt.UnmarshalOutcome([]byte(edited(outcomeLine, `"p-1"`, "7.0", "p-1-", "7.0-", `:"café"`, ":2.0", `"café"`, "2")))
	wantSame(t, []string{o.ParticipantID, o.Answer}, []string{"7", "2"}, err)
	o, err = casefmt.UnmarshalOutcome([]byte(edited(outcomeLine, `:"café"`, `:"cafe\u0301"`)))
	wantSame(t, o, cleanOutcome, err)
}

func TestRecordErrorsSayWhatIsWrong(t *testing.T) {
	for _, c := range [][3]string{
		{`"model":"m"`, `"model":"m","model":"n"`, `duplicate key "model"`},
		{`"model":"m"`, `"model":"m","Model":"n"`, `duplicate key "Model"`},
		{`"model":"m"`, `"model":"m","evidence tier":"L2"`, `duplicate key "evidence_tier"`},
		{`"model":"m"`, `"model":"m","x":1,"x":2`, `duplicate key "x"`},
		{`"gym":0.25`, `"gym":0.25,"gym":0.25`, `probabilities.gym "0.25": duplicate key`},
		{`"gym":0.25`, `"gym":0.25," gym":0.25`, `probabilities.gym "0.25": duplicate key`},
		{"0.25", "null", "probability is null"},
		{`0.25,"café":0.74`, `25,"café":75`, "look like percentages"},
		{"0.25", `"25%"`, "is a percentage"},
		{"0.25", "-0.25", "not negative"},
		{"0.25", "0.5", "sum to 1.24"},
		{`"gym":`, `"pool":`, `"pool": it is not in answer_space`},
		{`"home"`, `"gym"`, "listed twice"},
		{"PWM-0.1", "PWM-0.2", `protocol_version "PWM-0.2"`},
		{`"model":"m",`, "", "model: the field is missing"},
		{`"24h"`, "24", "no unit"},
		{`"2026-03-02T08:00:00+01:00"`, "1772434800000", "Unix time"},
		{`"PWM-0.1"}`, `"PWM`, "cut short"},
		{forecastLine, outcomeLine, "this is an outcome record"},
		{forecastLine, `{"forecasts":[` + forecastLine + "]}", "nothing wrapped around"},
		{forecastLine, "participant_id,task", "CSV"},
		{forecastLine, "[" + forecastLine + ",", "cut short"},
	} {
		_, _, err := decodeForecasts(t, forecastLine+"\n"+edited(forecastLine, c[0], c[1]), casefmt.Options{})
		wantRefusal(t, err, "f.jsonl:2: ", c[2])
	}
	for _, c := range [][3]string{
		{`:"café"`, `:"Café"`, `outcome "Café": it differs only by letter case from the answer "café"`},
		{`:"café"`, ":null", "resolved but has no outcome"},
		{"true", "false", "unresolved but has the outcome"},
		{"T20:00", "T07:00", `resolution_time "2026-03-02T07:00:00+01:00"`},
		{"p-1-2026", "p-2-2026", "forecast_ref"},
		{outcomeLine, forecastLine, "this is a forecast"},
	} {
		_, _, err := decodeOutcomes(t, edited(outcomeLine, c[0], c[1]), casefmt.Options{})
		wantRefusal(t, err, "o.jsonl:1: ", c[2])
	}
}

func TestAnEmptyInputIsNotAnEmptyList(t *testing.T) {
	_, _, err := decodeOutcomes(t, "\n", casefmt.Options{})
	wantRefusal(t, err, "o.jsonl", "empty")
	got, _, err := decodeOutcomes(t, "[ ]", casefmt.Options{})
	wantSame(t, got, nil, err)
}

func TestRecordWarningsGiveOnlyCounts(t *testing.T) {
	text := edited(forecastLine, "evidence_tier", "secret_1", "protocol_version", "secret_2", "p-1", "secret_3", "gym", "secret_4", "Where", "secret_5")
	dir := files{"secret_6.jsonl": text + text, "secret_7.jsonl": "", "secret_8.txt": ""}.write(t)
	warnings, err := casefmt.ReadForecasts(t.Context(), dir, casefmt.Options{}, keep(new([]forecast.Forecast)))
	wantCodes(t, warnings, "unknown_fields", "no_protocol_version", "no_evidence_tier", "empty_file", "skipped_file")
	wantSame(t, strings.Contains(warnings[0].Message, "2 forecast records"), true, err)
	for _, w := range warnings {
		if strings.Contains(w.Message, "secret") || strings.Contains(w.Message, dir) {
			t.Errorf("%q names something", w.Message)
		}
	}
}

func TestQuestionsAndEvidence(t *testing.T) {
	var questions []forecast.Question
	warnings, err := casefmt.ReadQuestions(t.Context(), tempFile(t, forecastLine), casefmt.Options{}, keep(&questions))
	wantSame(t, questions, []forecast.Question{{ParticipantID: "p-1", Task: "after-work", Time: eightAM, Horizon: 24 * time.Hour, Text: "Where to?", Answers: answers}}, err)
	wantCodes(t, warnings)

	const line = `{"participant_id":null,"evidence_time":"2026-03-02T08:00+01","evidence_tier":"L0","content":{"rain": [1, 2]},"format_version":1}`
	var evidence []forecast.Evidence
	_, err = casefmt.ReadEvidence(t.Context(), tempFile(t, line), casefmt.Options{}, keep(&evidence))
	wantSame(t, evidence, []forecast.Evidence{{Time: eightAM, Tier: "L0", Content: `{"rain":[1,2]}`}}, err)
	_, err = casefmt.ReadEvidence(t.Context(), tempFile(t, edited(line, "participant_id", "person", ":1}", ":2}")), casefmt.Options{}, keep(&evidence))
	wantRefusal(t, err, "participant_id: the field is missing", `format_version "2"`)
}

func TestUnmarshalTakesOneRecordAndKeepsNoneOfItsBytes(t *testing.T) {
	data := []byte(forecastLine)
	f, err := casefmt.UnmarshalForecast(data)
	clear(data)
	wantSame(t, f, cleanForecast, err)
	for _, text := range []string{"", forecastLine + forecastLine, "[" + forecastLine + "]", forecastLine + "[]", forecastLine + "x"} {
		_, err := casefmt.UnmarshalForecast([]byte(text))
		wantRefusal(t, err, "exactly one record")
	}
}

func TestPunctuationBetweenRecordsMustBeJSON(t *testing.T) {
	for _, layout := range []string{"[R,]", "]],,,RR[,[", "[,R]", "[R,,R]", "[RR]", "R,R", "R,", ",R", "R]", "][R", "[R]]", "[R],[R]", "[[R]]", "[R}", "[R:R]"} {
		_, _, err := decodeForecasts(t, "\n\n"+edited(layout, "R", forecastLine), casefmt.Options{})
		wantRefusal(t, err, "f.jsonl:3: ")
	}
	_, _, err := decodeForecasts(t, "[\n"+strings.Repeat(forecastLine+",\n", 3000)+"]", casefmt.Options{})
	wantRefusal(t, err, "f.jsonl:3001: not valid JSON", "trailing comma")
}

func TestKeysInAnySpelling(t *testing.T) {
	wantForecast(t, "forecast_time", "forecastTime", "answer_space", "answer.space", "protocol_version", " Protocol Version")
}

func TestRecordsKeepNoneOfTheChunksThatAreReused(t *testing.T) {
	lines := manyForecasts(12_000) // more chunks than one worker has batches
	for i := range lines {
		lines[i] = strings.Replace(lines[i], "Where", strconv.Itoa(i), 1)
		lines[i] = strings.Replace(lines[i], "home", "h"+strconv.Itoa(i), 1)
	}
	got, _, err := decodeForecasts(t, strings.Join(lines, "\n"), casefmt.Options{Workers: 1})
	wantSame(t, len(got), len(lines), err)
	for i, f := range got {
		if n := strconv.Itoa(i); f.Question != n+" to?" || f.Answers[2] != "h"+n {
			t.Fatalf("record %d is %+v", i, f)
		}
	}
}

func TestProbabilitiesGoByKeyNotByPlace(t *testing.T) {
	wantForecast(t, `{"gym":0.25,"café":0.74}`, `{"home":0,"café":74e-2,"gym":0.25}`, `{"gym":0.25,"café":0.74}`, `{ "g\u0079m" : 0.25 , "café":0.74,"home":0 }`)
}

func TestJSONBesideTablesIsRefusedUnlessNamedAsADocument(t *testing.T) {
	folder := files{"a.csv": "ds,y,a,b\n2024-01-01,1,2,3\n2024-01-02,2,2,3\n", "config.json": "{}", "metadata.json": "{}"}
	_, warnings, err := casefmt.ReadTable(t.Context(), folder.write(t), casefmt.TableOptions{})
	if err != nil {
		t.Fatal(err)
	}
	wantCodes(t, warnings, "skipped_file")
	folder["march.json"] = `[{"ds": "2024-03-01", "y": 1, "a": 9, "b": 1}]`
	_, _, err = casefmt.ReadTable(t.Context(), folder.write(t), casefmt.TableOptions{})
	wantRefusal(t, err, "march.json", "the folder's data may go on")
}
