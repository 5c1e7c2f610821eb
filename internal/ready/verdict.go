// Package ready waits for objects to become ready, or to go away.
//
//	status.go     reads an object's status, in whatever shape its controller writes it
//	rules.go      the table of what "ready" means for each kind
//	custom.go     the rule for custom kinds
//	criterion.go  a user's own meaning, from the policy key "ready"
//	lookups.go    what the rules need to know besides the object
//	wait.go       watches the objects until the wait is over
package ready

import (
	"context"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// A State says where the wait for one object stands.
type State int

// The states. Only Pending can change.
const (
	Pending State = iota
	Ready
	Failed
)

// A Verdict is a State with its reason. A Ready object has a Reason only if it is held
// back on purpose, and so is not doing what its manifest describes.
type Verdict struct {
	State  State
	Reason string
	// recheck, if set, is when the verdict may change although the object has not.
	recheck time.Time
}

func pending(format string, args ...any) Verdict {
	return Verdict{State: Pending, Reason: fmt.Sprintf(format, args...)}
}

func failed(reason string) Verdict { return Verdict{State: Failed, Reason: reason} }

func heldBack(note string) Verdict { return Verdict{State: Ready, Reason: note} }

func (v Verdict) until(recheck time.Time) Verdict {
	v.recheck = recheck
	return v
}

// verdictFor returns the verdict on a target, whose object is nil if it is missing.
func (w *waiter) verdictFor(ctx context.Context, t Target, object *unstructured.Unstructured) Verdict {
	switch {
	case t.Gone && (object == nil || t.UID != "" && string(object.GetUID()) != t.UID):
		return Verdict{State: Ready}
	case t.Gone && len(object.GetFinalizers()) > 0:
		return pending("it still exists, held by the finalizers %s", strings.Join(object.GetFinalizers(), ", "))
	case t.Gone:
		return pending("it still exists")
	case object == nil:
		return failed("it was deleted during the wait")
	}
	s := newSubject(object, time.Now())
	s.hasStatus = t.Resource.HasStatus
	s.bindsOnFirstUse = func(class string) (bool, error) { return w.lookups.bindsOnFirstUse(ctx, class) }
	s.readyColumn = func() (column, error) { return w.lookups.readyColumn(ctx, t.Key) }
	// An earlier run may have created it a moment ago. The server's clock need not be ours.
	if t.Written || w.began.Sub(object.GetCreationTimestamp().Time).Abs() < answerTime {
		s.answerBy = w.answerBy
	}
	return s.judge(t.Criterion)
}
