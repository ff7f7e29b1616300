package pwm

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/subprocess"
)

// CommandOptions configure [Command]. The zero value is the default.
type CommandOptions struct {
	// Name is the model's name in its forecasts. Empty means "command".
	Name string
	// Timeout bounds one request and its reply; 0 means five minutes.
	Timeout time.Duration
	// MaxReplyBytes bounds one reply; 0 means 16 MiB.
	MaxReplyBytes int
}

// Command returns a model that runs as a child process, in any language. The
// command line is split at spaces outside quotes, and run without a shell.
//
// [WalkForward] starts one process for the whole study and writes it a line of
// JSON for each question, with the outcomes and evidence that have become
// known since the last. The process answers each with a line such as
//
//	{"probabilities": {"work": 0.8, "home": 0.2}}
//
// The format is described in docs/pwm-harness.md.
func Command(commandLine string, opts CommandOptions) (forecast.ChoiceForecaster, error) {
	args, err := subprocess.Split(commandLine)
	if err != nil {
		return nil, err
	}
	return command{
		name: cmp.Or(opts.Name, "command"),
		opts: subprocess.Options{Args: args, Timeout: opts.Timeout, MaxReplyBytes: opts.MaxReplyBytes},
	}, nil
}

type command struct {
	name string
	opts subprocess.Options
}

func (c command) Name() string { return c.name }

func (c command) Fresh() forecast.ChoiceForecaster { return &commandRun{command: c} }

// Predict serves a caller other than [WalkForward]: a new process gets the query's own history.
func (c command) Predict(ctx context.Context, query forecast.ChoiceQuery) (forecast.Distribution, error) {
	run := &commandRun{command: c}
	predicted, err := run.Predict(ctx, query)
	return predicted, errors.Join(err, run.Close())
}

// A commandRun is one process, started by the first question.
type commandRun struct {
	command
	process *subprocess.Process
	// outcomes and evidence go with the next request.
	outcomes []commandOutcome
	evidence []commandEvidence
}

func (r *commandRun) Observe(_ context.Context, seen forecast.Observation) error {
	if o := seen.Outcome; o != nil {
		r.outcomes = append(r.outcomes, commandOutcome{o.ParticipantID, o.Task, o.ForecastTime, o.ResolutionTime, o.Question, o.Answer, o.Answers})
	} else if e := seen.Evidence; e != nil {
		r.evidence = append(r.evidence, commandEvidence{e.ParticipantID, e.Time, e.Tier, e.Kind, e.Content})
	}
	return nil
}

func (r *commandRun) Predict(ctx context.Context, query forecast.ChoiceQuery) (_ forecast.Distribution, err error) {
	if r.process == nil {
		if r.process, err = subprocess.Start(r.opts); err != nil {
			return forecast.Distribution{}, err
		}
	}
	for _, outcome := range query.Past {
		r.Observe(ctx, forecast.Observation{Outcome: &outcome})
	}
	for _, item := range query.Evidence {
		r.Observe(ctx, forecast.Observation{Evidence: &item})
	}
	request := commandRequest{
		FormatVersion: 1, ParticipantID: query.ParticipantID, Task: query.Task, ForecastTime: query.Time, HorizonSeconds: query.Horizon.Seconds(),
		Question: query.Text, Answers: query.Answers, Seed: query.Seed & math.MaxInt32, Outcomes: r.outcomes, Evidence: r.evidence,
	}
	r.outcomes, r.evidence = nil, nil
	var reply commandReply
	if err := r.process.Call(ctx, request, &reply); err != nil {
		return forecast.Distribution{}, err
	}
	predicted, err := reply.distribution(query.Answers)
	if err != nil {
		return forecast.Distribution{}, r.process.Fail(err)
	}
	return predicted, nil
}

func (r *commandRun) Close() error {
	if r.process == nil {
		return nil
	}
	return r.process.Close()
}

type commandRequest struct {
	FormatVersion  int       `json:"format_version"`
	ParticipantID  string    `json:"participant_id"`
	Task           string    `json:"task"`
	ForecastTime   time.Time `json:"forecast_time"`
	HorizonSeconds float64   `json:"horizon_seconds"`
	Question       string    `json:"question"`
	Answers        []string  `json:"answer_space"`
	// Seed has 31 bits, which every language's generator accepts.
	Seed     uint64            `json:"seed"`
	Outcomes []commandOutcome  `json:"new_outcomes"`
	Evidence []commandEvidence `json:"new_evidence"`
}

type commandOutcome struct {
	ParticipantID  string    `json:"participant_id"`
	Task           string    `json:"task"`
	ForecastTime   time.Time `json:"forecast_time"`
	ResolutionTime time.Time `json:"resolution_time"`
	Question       string    `json:"question"`
	Answer         string    `json:"outcome"`
	Answers        []string  `json:"answer_space"`
}

type commandEvidence struct {
	ParticipantID string    `json:"participant_id"`
	Time          time.Time `json:"time"`
	Tier          string    `json:"evidence_tier"`
	Kind          string    `json:"kind"`
	Content       string    `json:"content"`
}

type commandReply struct {
	Probabilities map[string]float64 `json:"probabilities"`
}

func (r commandReply) distribution(answers []string) (forecast.Distribution, error) {
	if len(r.Probabilities) == 0 {
		return forecast.Distribution{}, errors.New(`the model command's reply has no probabilities: print {"probabilities": {ANSWER: P, …}}`)
	}
	labels := slices.Sorted(maps.Keys(r.Probabilities))
	given := mapped(labels, func(label string) float64 { return r.Probabilities[label] })
	aligned, err := alignAnswers(labels, given, answers)
	if err != nil {
		return forecast.Distribution{}, err
	}
	return forecast.NewDistribution(answers, aligned)
}
