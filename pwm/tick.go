package pwm

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/safefile"
	"github.com/holdout/holdout/pwm/internal/ledger"
	"github.com/holdout/holdout/pwm/internal/sealedlog"
)

// TickOptions configure [Ledger.Tick]. With the zero value it writes only to the ledger.
type TickOptions struct {
	// Evidence is all that the client has. A model gets what is within its tier and
	// dated by the forecast time, about everyone or a person whom the ledger holds.
	Evidence []forecast.Evidence
	// Checkpoints is a folder that gets a file for each new checkpoint. Clients may share it.
	Checkpoints string
	// Authority is the URL of an RFC 3161 authority, whose stamps are written there too.
	Authority string
	// Roots, if any, must vouch for each stamp.
	Roots []*x509.Certificate
	// Backup is a folder for [Ledger.Backup].
	Backup string
}

// A Tick says what a call of [Ledger.Tick] did.
type Tick struct {
	// Sealed counts new forecasts, and Closed the overdue instances that were marked unresolved.
	Sealed, Closed int
	// Checkpoint covers them.
	Checkpoint []byte
	// Missed is as in [Agenda].
	Missed int
	// Next is the plan's next forecast time; zero if there is none.
	Next     time.Time
	Warnings []forecast.Warning
}

// Tick does what a plan has due at the ledger's time. It asks each entrant and
// baseline the questions that it can still seal, seals their forecasts, closes
// what is over a day past its horizon, and then saves, stamps and backs up the
// checkpoint as opts say. A plan that differs from the frozen study is refused.
//
// Ticks may overlap, or be killed: the next one does what is left, if its deadline
// allows. The models run side by side, each through [WalkForward] for one question at a time.
// A model or a step that fails stops no other, so a Tick is returned with the error.
func (l *Ledger) Tick(ctx context.Context, plan *Plan, opts TickOptions) (Tick, error) {
	if err := plan.checkRead(); err != nil {
		return Tick{}, err
	}
	if opts.Authority != "" && opts.Checkpoints == "" {
		return Tick{}, invalid.Errorf("stamps are written beside their checkpoints: give TickOptions.Checkpoints too")
	}
	t := &ticker{Ledger: l, plan: plan, opts: opts}
	if _, err := reading(ctx, l, func() (any, error) { return nil, t.begin() }); err != nil {
		return Tick{}, err
	}
	failures := make([]error, len(plan.systems))
	var running sync.WaitGroup
	for i := range plan.systems {
		running.Go(func() { failures[i] = t.runSystem(ctx, i) })
	}
	running.Wait()
	failures = append(failures, t.closeOverdue(ctx), t.publish(ctx))
	return t.done, errors.Join(failures...)
}

// A ticker is one call of Tick.
type ticker struct {
	*Ledger
	plan *Plan
	opts TickOptions
	// open has the questions whose deadline may not have passed.
	open     []asking
	evidence []forecast.Evidence

	report sync.Mutex // guards done while the systems run
	done   Tick
}

// begin needs the ledger's lock.
func (t *ticker) begin() error {
	if err := t.checkPlan(); err != nil {
		return err
	}
	clock := t.Ledger.opts.Now().UTC()
	var warnings warningList
	warnings.addIf(t.book.Last.Sub(clock) > time.Minute, "clock_behind",
		"the clock shows %s, and the ledger has an entry from %s: a question whose deadline comes before that cannot be sealed, so check the clock",
		clock.Format(time.RFC3339), t.book.Last.Format(time.RFC3339))
	after := clock.Add(time.Nanosecond)
	t.open = t.schedule.between(clock.Add(-ledger.MaxSealDelay), after)
	if coming := t.schedule.between(after, after.Add(2*oneDay)); len(coming) > 0 {
		t.done.Next = coming[0].time
	}
	strangers := 0
	for _, item := range t.opts.Evidence {
		m := t.book.ByID[item.ParticipantID]
		if item.ParticipantID == "" || m != nil && t.book.MayHold(m) {
			t.evidence = append(t.evidence, item)
		} else if m == nil {
			strangers++
		}
	}
	warnings.addIf(strangers > 0, "evidence_not_on_roster",
		"items of evidence about someone who is not on the roster, or was erased, which no model gets: %d; correct their id, or delete them", strangers)
	t.done.Warnings = warnings
	return checkEvidence(t.evidence, protocolTiers) // a bad item should show before it costs a question
}

func (t *ticker) checkPlan() error {
	planned := t.plan.Study()
	// Those who were erased may be taken off the plan, or left on it.
	isDropped := func(id string) bool { return id != "" && !slices.Contains(planned.Roster, id) }
	if len(planned.Roster) <= len(t.study.Roster) && !slices.ContainsFunc(t.study.Roster, isDropped) {
		planned.Roster = t.study.Roster
	}
	switch parts := t.study.differences(planned); {
	case !t.log.HasKey():
		return invalid.Errorf("%s has no %s, so nothing can be sealed in it: name the client's own ledger, not an export", t.dir(), sealedlog.KeyFile)
	case len(t.study.Schedule) == 0:
		return invalid.Errorf("%s was not made from a plan: use seal and resolve with it, or start a new ledger from %s", t.dir(), t.plan.name)
	case parts != "":
		return invalid.Errorf("%s differs from the study that is frozen in %s, in its %s: undo the change, or start a new study in a new folder",
			t.plan.name, t.dir(), parts)
	}
	for _, in := range t.book.Instances() {
		for _, f := range in.Forecasts {
			isPlanned := slices.ContainsFunc(t.plan.systems, func(s plannedSystem) bool { return s.SystemID == systemOf(f.Forecast) })
			if !isPlanned && slices.Contains(t.study.Baselines, f.Model) {
				return invalid.Errorf("%s: the baseline %q has forecasts of tier %s, and must keep one tier: undo the change", t.plan.name, f.Model, f.EvidenceTier)
			}
		}
	}
	return nil
}

// runSystem leaves a system alone that another tick is asking. It holds the
// ledger's own lock only to read and to seal, so a slow model keeps nobody waiting.
func (t *ticker) runSystem(ctx context.Context, i int) error {
	system := t.plan.systems[i]
	if len(t.open) == 0 && t.done.Next.IsZero() {
		return nil
	}
	// A key or a program that a scheduler lacks should show before it costs a question.
	if _, err := system.model(t.dir()); err != nil {
		return fmt.Errorf("model %q: %w", system.Model, err)
	}
	release, err := t.log.Claim(ctx, strconv.Itoa(i), false)
	if release == nil {
		return err
	}
	defer release()
	due, err := reading(ctx, t.Ledger, func() ([]dueQuestion, error) { return t.due(system.SystemID) })
	if err != nil || len(due) == 0 {
		return err
	}
	past, err := t.Outcomes(ctx)
	if err != nil {
		return err
	}
	for _, q := range due {
		err = errors.Join(err, t.askAndSeal(ctx, system, q, past))
	}
	return err
}

type dueQuestion struct {
	forecast.Question
	deadline time.Time
	folder   string // of the person's private files
}

// due lists what a system can still seal, earliest deadline first. It needs the ledger's lock.
func (t *ticker) due(system SystemID) (due []dueQuestion, err error) {
	now, labels := t.now(), t.book.Labels()
	for _, asked := range t.open {
		for _, m := range t.book.Members {
			q := dueQuestion{t.plan.question(m.ID, asked), asked.time.Add(asked.SealWithin()), t.log.PrivateFolder(m.Number)}
			if !t.book.MayHold(m) || !now.Before(q.deadline) || !q.Time.Before(t.book.EndFor(m.FirstForecast)) {
				continue
			}
			if in := m.At(q.Task, q.Time); in != nil {
				if !in.IsOpen() || system.indexIn(in) >= 0 {
					continue
				}
				// The plan's texts may have been edited since another system was asked.
				blank, err := labels.Plain(in, in.Blank())
				if err != nil {
					return nil, err
				}
				q.Text, q.Answers = blank.Question, blank.Answers
			}
			due = append(due, q)
		}
	}
	slices.SortStableFunc(due, func(a, b dueQuestion) int { return a.deadline.Compare(b.deadline) })
	return due, nil
}

func (t *ticker) askAndSeal(ctx context.Context, system plannedSystem, q dueQuestion, past []forecast.Outcome) error {
	model, err := system.model(q.folder)
	if err != nil {
		return fmt.Errorf("model %q: %w", system.Model, err)
	}
	timeline := Timeline{Questions: []forecast.Question{q.Question}, Outcomes: past, Evidence: t.evidence}
	limit := min(system.timeout, q.deadline.Sub(t.Ledger.opts.Now()))
	forecasts, err := walkWithin(ctx, limit, timeline, model, WalkOptions{Tier: system.EvidenceTier, Seed: t.plan.study.Settings.Seed})
	if errors.Is(err, errNoReply) {
		return fmt.Errorf("model %q gave no forecast of %s within %v: raise its timeout in the plan if the deadline, %s, allows",
			system.Model, refOf(q.Question), max(0, limit.Round(time.Millisecond)), q.deadline.Format(time.RFC3339))
	} else if err != nil {
		return err
	}
	forecasts[0].Model = system.Model
	ack, err := t.Seal(ctx, forecasts)
	if err != nil {
		return fmt.Errorf("model %q: %w", system.Model, err)
	}
	t.report.Lock()
	defer t.report.Unlock()
	t.done.Sealed += ack.Added
	// A tick seals a person's questions one by one, so a primary task may simply come later.
	t.done.Warnings = append(t.done.Warnings, slices.DeleteFunc(ack.Warnings, func(w forecast.Warning) bool { return w.Code == "no_primary_task" })...)
	return nil
}

var errNoReply = errors.New("no reply in time")

// walkWithin is [WalkForward] with a time limit. A Go model that ignores its context is left behind.
func walkWithin(ctx context.Context, limit time.Duration, timeline Timeline, model forecast.ChoiceForecaster, opts WalkOptions) ([]forecast.Forecast, error) {
	const toStop = 500 * time.Millisecond // in which a command is killed
	ctx, cancel := context.WithTimeoutCause(ctx, limit, errNoReply)
	defer cancel()
	var forecasts []forecast.Forecast
	walked := make(chan error, 1)
	go func() {
		var err error
		forecasts, err = WalkForward(ctx, timeline, model, opts)
		walked <- err
	}()
	select {
	case err := <-walked:
		if err == nil || ctx.Err() == nil {
			return forecasts, err
		}
	case <-ctx.Done():
		select {
		case <-walked:
		case <-time.After(toStop):
		}
	}
	return nil, context.Cause(ctx)
}

// closeOverdue enters undated outcomes, so that an answer of any date can still follow.
func (t *ticker) closeOverdue(ctx context.Context) error {
	ack, err := t.write(ctx, func(b *ledgerBatch) error {
		t.done.Missed = t.missed(b.ack.Time)
		for _, in := range t.book.Instances() {
			if in.IsOpen() && b.ack.Time.Sub(in.HorizonEnd()) > ledger.ResolveWithin {
				if err := b.add(ledger.KindOutcome, in.Member.Number, ledger.Content{Outcome: in.Blank()}); err != nil {
					return err
				}
			}
		}
		return nil
	})
	t.done.Closed = ack.Added
	t.done.Warnings = append(t.done.Warnings, ack.Warnings...)
	return err
}

// publish goes by the files that are there, and so completes the work of a tick that was killed.
func (t *ticker) publish(ctx context.Context) error {
	release, err := t.log.Claim(ctx, "publish", true)
	if err != nil {
		return err
	}
	defer release()
	if t.done.Checkpoint, err = t.Checkpoint(ctx); err != nil {
		return err
	}
	if t.opts.Checkpoints != "" {
		err = t.saveAndStamp(ctx, t.done.Checkpoint)
	}
	if t.opts.Backup != "" {
		err = errors.Join(err, t.Backup(ctx, t.opts.Backup))
	}
	return err
}

func (t *ticker) saveAndStamp(ctx context.Context, checkpoint []byte) error {
	head, err := sealedlog.ParseCheckpoint(checkpoint)
	if err != nil {
		return err
	}
	path := filepath.Join(t.opts.Checkpoints, fmt.Sprintf("%.12s-%06d.txt", head.Key, head.Size))
	if err := SaveCheckpoint(path, checkpoint); err != nil {
		return err
	}
	if t.opts.Authority == "" || !safefile.IsEmpty(stampPath(path)) {
		return nil
	}
	reply, err := StampCheckpoint(ctx, checkpoint, t.opts.Authority, StampOptions{Roots: t.opts.Roots})
	if err != nil {
		return err
	}
	return SaveStamp(path, reply)
}
