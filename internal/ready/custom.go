package ready

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// pauseFields are the switches in a spec that tell a controller to leave the object alone.
var pauseFields = []string{"suspend", "suspended", "paused"}

// custom judges a kind that we know only by the conventions that controllers share.
func custom(s subject) Verdict {
	pause := slices.IndexFunc(pauseFields, func(field string) bool { return s.text("spec", field) == "true" })
	unseen := s.behind() || !s.hasObserved && len(s.outdated) > 0 && len(s.current) == 0
	if !unseen {
		if failure, found := s.failure(); found {
			return s.failedUnlessEarlier(failure)
		}
		if trouble, found := s.trouble(); found {
			return pending("%s", trouble)
		}
	}
	switch {
	case pause >= 0: // Its controller may never look at this generation.
		return heldBack("spec." + pauseFields[pause] + " is true, so its controller does not act on it")
	case unseen:
		return s.awaitGeneration()
	}
	return s.byConventions()
}

func (s subject) namesThisGeneration() bool {
	return slices.ContainsFunc(s.current, func(c condition) bool { return c.generation > 0 })
}

// failedUnlessEarlier gives a controller that names no generation time to withdraw a
// failure: it may be the very one that our write has fixed.
func (s subject) failedUnlessEarlier(failure string) Verdict {
	if !s.hasObserved && !s.namesThisGeneration() && s.GetGeneration() > 1 && s.now.Before(s.answerBy) {
		return pending("%s", failure).until(s.answerBy)
	}
	return failed(failure)
}

// byConventions judges an object whose status is of this generation, and tells of no trouble.
func (s subject) byConventions() Verdict {
	for _, c := range s.current {
		if c.isOneOf(mustHold) && c.status != "True" || c.kind == "Reconciling" && c.status == "True" {
			return pending("%s", c)
		}
	}
	if _, isReady := s.find("True", "Ready"); isReady {
		return Verdict{State: Ready}
	}
	_, affirmed := s.find("True", mustHold...)
	for _, c := range s.outdated {
		if c.kind == "Ready" || c.isOneOf(mustHold) && !affirmed {
			return pending("its condition %s is for generation %d, not %d", c.kind, c.generation, s.GetGeneration())
		}
	}
	if s.text("status", "ready") == "false" {
		return pending("status.ready is false")
	}
	if phase, found := s.phaseIn(unfinishedPhases); found && !affirmed {
		return pending("%s", phase)
	}
	return s.byColumn()
}

// byColumn judges an object that has no Ready condition, or none yet.
func (s subject) byColumn() Verdict {
	column, err := s.readyColumn()
	switch {
	case err != nil:
		return pending("reading its Ready column: %v", err).until(s.now.Add(pollInterval))
	case !column.exists && s.hasStatus && s.GetGeneration() <= 1 && !s.answered() && s.now.Before(s.answerBy):
		return pending("no controller has written its status yet").until(s.answerBy)
	case !column.exists || column.saysReady(s.text("spec", "replicas") == "0"):
		return Verdict{State: Ready}
	case column.cell == "":
		return pending("its Ready column is still empty")
	}
	return pending("its Ready column says %s", column.cell)
}

// answered tells a status that a controller wrote from one that holds only the CRD's defaults.
func (s subject) answered() bool {
	return slices.ContainsFunc(s.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Subresource == "status" })
}

// A column is what "kubectl get" shows under READY.
type column struct {
	exists bool
	cell   string
}

// saysReady reads a word, a count of ready replicas, or two counts as in 2/3.
func (c column) saysReady(scaledToZero bool) bool {
	first, second, _ := strings.Cut(c.cell, "/")
	have, isCount := integer(strings.TrimSpace(first))
	want, isShare := integer(strings.TrimSpace(second))
	switch {
	case isCount && isShare:
		return have >= want
	case isCount || c.cell == "":
		return have > 0 || scaledToZero
	}
	return slices.Contains(readyWords, strings.ToLower(c.cell))
}

var readyWords = []string{"true", "yes", "ok", "ready", "available", "healthy", "running", "active", "succeeded"}
