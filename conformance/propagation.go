package conformance

import (
	"fmt"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// policy is a propagation policy, with the finalizer that it leaves for the garbage collector.
type policy struct {
	name       metav1.DeletionPropagation
	finalizers []any
}

var (
	background = policy{name: metav1.DeletePropagationBackground}
	foreground = policy{metav1.DeletePropagationForeground, []any{metav1.FinalizerDeleteDependents}}
	orphan     = policy{metav1.DeletePropagationOrphan, []any{metav1.FinalizerOrphanDependents}}
	policies   = []policy{background, foreground, orphan}
)

const holdFinalizer = "example.com/hold"

// deleteWith demands that a delete succeeds, and leaves the object exactly the held finalizers and that of the policy.
// It judges by the answer, because a garbage collector may remove its finalizer at any time afterwards.
func (s *stage) deleteWith(p policy, held ...any) { s.leftBy(s.delete(p.option()), p, held...) }

func (s *stage) leftBy(a *answer, p policy, held ...any) {
	a.ok()
	if left := append(held, p.finalizers...); len(left) > 0 { //nolint:gocritic // held is the caller's own list.
		a.has(finalizers(left...)).text(deletionPath)
	} else {
		s.get().notFound()
	}
}

func (p policy) option() doc { return doc{"propagationPolicy": p.name} }

// propagationScenarios tries every pair of policies. The later one always wins.
func propagationScenarios() []scenario {
	var all []scenario
	add := func(steps func(*stage), behaviour string, args ...any) {
		all = append(all, scenario{fmt.Sprintf(behaviour, args...), steps})
	}
	for _, second := range policies {
		for _, first := range policies {
			add(func(s *stage) {
				s.apply("a", s.field(1), finalizers(holdFinalizer)).created()
				s.deleteWith(first, holdFinalizer)
				s.deleteWith(second, holdFinalizer)
			}, "%s follows %s on an object that a finalizer holds", second.name, first.name)
			if first.finalizers == nil {
				continue
			}
			add(func(s *stage) {
				s.apply("a", s.field(1)).created()
				s.deleteWith(first)
				// Where a garbage collector runs, it may have finished the first delete.
				if a := s.delete(second.option()); a.code != http.StatusNotFound {
					s.leftBy(a, second)
				}
			}, "%s follows %s", second.name, first.name)
			add(func(s *stage) {
				s.apply("a", s.field(1), finalizers(first.finalizers...)).created()
				s.deleteWith(second)
			}, "%s overrides the finalizer %s of a live object", second.name, first.finalizers[0])
		}
		add(func(s *stage) {
			other := s.sibling("other")
			for _, object := range []*stage{s, other} {
				object.apply("a", s.member(), finalizers(holdFinalizer)).created()
			}
			s.deleteWith(background, holdFinalizer)
			options := doc{"apiVersion": "v1", "kind": "DeleteOptions", "propagationPolicy": second.name}
			s.members().send(http.MethodDelete, "", "", jsonType, options).ok()
			other.live().text(deletionPath)
		}, "%s of a collection goes on past a terminating object", second.name)
		add(func(s *stage) {
			old := s.stale()
			s.keeps(func() { s.delete(second.option(), at(".preconditions.resourceVersion", old)).conflict() })
		}, "%s with a failed precondition changes nothing", second.name)
	}
	return all
}

// refusedDeleteScenarios need a kind with Undeletable.
func refusedDeleteScenarios() []scenario {
	var all []scenario
	for _, p := range policies {
		all = append(all, scenario{fmt.Sprintf("%s that admission refuses changes nothing", p.name), func(s *stage) {
			mark, _ := normalize(s.kind.Undeletable) // checked when the suite started
			s.apply("a", mark).created()
			defer s.apply("a") // Without the mark, the object can be cleaned up.
			for _, preset := range policies {
				s.apply("a", mark, finalizers(append([]any{}, preset.finalizers...)...)).ok()
				s.keeps(func() {
					if a := s.delete(p.option()); a.code < http.StatusBadRequest {
						a.failf("want a refusal")
					}
				})
			}
		}})
	}
	return all
}
