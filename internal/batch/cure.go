package batch

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/fieldwarden/fieldwarden/internal/apierr"
	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A cure is one way in which a write can make the server accept an object that it has denied.
// Waiting for one gives up the promise that a run with a bad object writes nothing, so each
// needs a reason to think that the two objects are related.
type cure func(denied, write *Task) bool

var cures = []cure{grantsRights, definesClass, changesNamespace, changesLimits, suppliesParameters, isNamedInDenial}

// postponeDenied makes each task that was denied wait for the last write of the run that may cure that.
func postponeDenied(tasks []*Task) {
	writes := filter(tasks, func(t *Task) bool { return t.Step.Action.Writes() && !t.rejected })
	for _, t := range filter(tasks, (*Task).denied) {
		if last := lastCure(t, writes); last != nil {
			t.postponeRejected(last)
		}
	}
}

func lastCure(denied *Task, writes []*Task) (last *Task) {
	for _, write := range writes {
		if (last == nil || write.stage() > last.stage()) && slices.ContainsFunc(cures, func(c cure) bool { return c(denied, write) }) {
			last = write
		}
	}
	return last
}

// denied reports whether authorization or admission stopped a task. Unlike validation, they look at other objects.
func (t *Task) denied() bool {
	return t.Step.Action == plan.Fail && t.Goal != nil && (apierr.IsDenial(t.Cause) || apierrors.IsForbidden(t.Cause))
}

// postponeRejected is postpone for a task that the server has rejected as things stand.
func (t *Task) postponeRejected(after *Task) {
	complaint := t.Step.Failure.Message
	t.postpone(after)
	t.rejected = true
	t.Step.Warnings = []string{"it is checked again after " + after.Ref.String() + ", because the server rejects it now: " + complaint}
}

// reaches reports whether a write is to an object that can matter in another's namespace.
func reaches(write, denied *Task) bool {
	return write.Ref.Namespace == "" || denied.Ref.Namespace == "" || write.Ref.Namespace == denied.Ref.Namespace
}

func grantsRights(denied, write *Task) bool {
	if !kinds.GrantsRights(write.id().kind) || !reaches(write, denied) {
		return false
	}
	if apierr.IsDenial(denied.Cause) {
		return true // A policy may ask what anybody is allowed to do.
	}
	complaint := denied.Cause.Error()
	if !apierr.LacksRights.In(complaint) && !apierr.ForbiddenWithoutReason.In(complaint) {
		return false
	}
	// It is we who lack rights, and the server names our user.
	subjects, isBinding := write.Manifest["subjects"].([]any)
	if !isBinding {
		return write.Seen != nil
	}
	return slices.ContainsFunc(subjects, func(item any) bool {
		subject, _ := item.(tree.Map)
		return subject["kind"] == "Group" || apierr.ForbiddenWithoutReason.In(complaint) ||
			strings.Contains(complaint, tree.Field[string](subject, "name")+`"`)
	})
}

func definesClass(denied, write *Task) bool {
	return strings.HasSuffix(write.Ref.Kind, "Class") &&
		(holdsText(denied.Manifest, write.Ref.Name) || bytes.Contains(denied.Seen, []byte(strconv.Quote(write.Ref.Name))))
}

func holdsText(v any, text string) bool {
	switch v := v.(type) {
	case tree.Map:
		for _, child := range v {
			if holdsText(child, text) {
				return true
			}
		}
	case []any:
		return slices.ContainsFunc(v, func(item any) bool { return holdsText(item, text) })
	case string:
		return v == text
	}
	return false
}

func changesNamespace(denied, write *Task) bool {
	return write.id().kind == kinds.Namespace && write.Ref.Name == denied.Ref.Namespace && len(write.Step.Changes) > 0 &&
		!apierr.LacksRights.In(denied.Cause.Error())
}

// changesLimits covers the server's own admission. A LimitRange also fills in what a quota or a policy requires.
func changesLimits(denied, write *Task) bool {
	return kinds.SetsLimits(write.id().kind) && write.Ref.Namespace == denied.Ref.Namespace &&
		!apierr.LacksRights.In(denied.Cause.Error()) && (!apierr.IsDenial(denied.Cause) || denied.Ref.Kind == "Pod")
}

func suppliesParameters(denied, write *Task) bool {
	mayBeParameters := write.Ref.Kind == "ConfigMap" || !kinds.BuiltIn(write.id().kind.Group)
	return mayBeParameters && write.Step.Action == plan.Create && apierr.NoParameters.In(denied.Cause.Error())
}

var (
	lastWord = regexp.MustCompile(`[A-Z][a-z]*$`)
	nameLike = regexp.MustCompile(`[\w-]+(\.[\w-]+)*`)
)

// isNamedInDenial covers an object that a webhook misses, and a change to the policy that denies.
func isNamedInDenial(denied, write *Task) bool {
	complaint, name := denied.Cause.Error(), write.Ref.Name
	// Most messages hold the denied object's own name and namespace.
	if name == denied.Ref.Name || write.id().kind == kinds.Namespace || !strings.Contains(complaint, name) {
		return false
	}
	return slices.Contains(nameLike.FindAllString(complaint, -1), name) && !apierr.LacksRights.In(complaint) &&
		strings.Contains(strings.ToLower(complaint), strings.ToLower(lastWord.FindString(write.Ref.Kind)))
}
