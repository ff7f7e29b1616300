package pvu

import (
	"bytes"
	"context"
	"maps"
	"path/filepath"
	"slices"

	"github.com/holdout/holdout/pvu/internal/gitrepo"
	"github.com/holdout/holdout/pvu/internal/runlog"
)

// A FamilyMember is one of several registrations on the same cases that were
// all committed before any was run. They share α equally, and no member's run
// is an early look for another.
type FamilyMember struct {
	RegistrationID string `json:"registration"`
	Model          string `json:"model"`
}

func familyMembers(family []runlog.Member) []FamilyMember {
	return mapped(family, func(m runlog.Member) FamilyMember { return FamilyMember{m.Registration, m.Model} })
}

// sharingAlpha returns the plan by which a member of a family is scored.
func (p *plan) sharingAlpha(members int) *plan {
	shared := *p
	shared.cfg.Statistics.Alpha /= float64(max(members, 1))
	return &shared
}

func hasMember(family []runlog.Member, registration string) bool {
	return slices.ContainsFunc(family, func(m runlog.Member) bool { return m.Registration == registration })
}

// loggedFamily returns the family that the registration's first run had, or
// else that of the first run to name it as a member.
func loggedFamily(known []*runlog.Entry, registration string) (family []runlog.Member, logged bool) {
	first := slices.IndexFunc(known, func(e *runlog.Entry) bool { return e.Registration == registration })
	if first < 0 {
		first = slices.IndexFunc(known, func(e *runlog.Entry) bool { return hasMember(e.Family, registration) })
	}
	if first < 0 {
		return nil, false
	}
	return known[first].Family, true
}

// isOfFamily reports whether e is the run of a member, which left the checked run its share of α.
func (c *leakChecker) isOfFamily(e *runlog.Entry) bool {
	return !c.isOwn(e) && hasMember(c.family, e.Registration) && hasMember(e.Family, c.registration)
}

// findFamily takes the family from the log, or else founds it. So it is fixed before any member's result is seen.
func (r *runner) findFamily(ctx context.Context, known []*runlog.Entry) error {
	family, logged := loggedFamily(known, r.registration.ID)
	if !logged {
		others, err := unrunRegistrations(ctx, r.log.Repo, known)
		if err != nil {
			return err
		}
		models := map[string]string{r.registration.ID: r.registration.file.Model.Name}
		maps.DeleteFunc(others, func(name string, other *Registration) bool {
			_, err := other.committedAs(ctx, r.log.Repo, r.log.Repo.Abs(name))
			return err != nil
		})
		for _, name := range linkedByCases(r.registration.file.Cases, others) {
			models[others[name].ID] = others[name].file.Model.Name
		}
		for _, id := range slices.Sorted(maps.Keys(models)) {
			family = append(family, runlog.Member{Registration: id, Model: models[id]})
		}
	}
	if len(family) > 1 {
		r.checker.family, r.entry.Family = family, family
	}
	return ctx.Err()
}

// unrunRegistrations returns, by their names, the work tree's registrations that no entry has run or counted in a family.
func unrunRegistrations(ctx context.Context, repo *gitrepo.Repo, known []*runlog.Entry) (map[string]*Registration, error) {
	names, err := repo.Files(ctx)
	found := map[string]*Registration{}
	for _, name := range names {
		path := repo.Abs(name)
		if !isFile(path) || !bytes.Contains(fileStart(path), []byte(registrationFormat)) || isArchive(filepath.Dir(path)) {
			continue
		}
		if r, err := ReadRegistration(path); err == nil {
			if _, logged := loggedFamily(known, r.ID); !logged {
				found[name] = r
			}
		}
	}
	return found, err
}

// linkedByCases names the registrations that have one of the cases, by its id or
// its test part, and in turn those that share a case with them.
func linkedByCases(cases []casePin, others map[string]*Registration) (names []string) {
	held := map[string]bool{}
	hold := func(cases []casePin) {
		for _, c := range cases {
			held[c.ID], held[c.Test] = true, true
		}
	}
	hold(cases)
	for grown := true; grown; {
		grown = false
		for name, other := range others {
			shares := slices.ContainsFunc(other.file.Cases, func(c casePin) bool { return held[c.ID] || held[c.Test] })
			if shares && !slices.Contains(names, name) {
				hold(other.file.Cases)
				names, grown = append(names, name), true
			}
		}
	}
	slices.Sort(names)
	return names
}
