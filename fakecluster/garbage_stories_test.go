package fakecluster_test

import (
	"fmt"
	"math/rand/v2"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	stepsInStory = 5
	maxItems     = 5 + stepsInStory + 1
)

// A story is some objects that own each other, and then what is done to them.
type story struct {
	seed         uint64
	kinds        []int // for each object, an index of ownerKinds
	setup, steps []deed
	ownNamespace bool
	// endings has the scenes that the setup, and then each step, can end in.
	endings [][]scene
	// redrawn counts the steps that were left out because they can end in several ways.
	redrawn int
}

func (s story) id() string { return fmt.Sprint("story-", s.seed) }

// deed is one write. Objects are known by their number.
type deed struct {
	Verb      string
	Object    int
	Kind      int          // of a new object
	Owners    map[int]bool // whether the object blocks each
	Finalizer string
	Policy    metav1.DeletionPropagation
}

// newStory draws stepsInStory steps that have one ending each. If it can, it adds a last that has several.
func newStory(seed uint64) story {
	g := generator{Rand: rand.New(rand.NewPCG(seed, 1))}
	s := story{seed: seed, ownNamespace: seed%20 == 0}
	var start world
	start.namespace.exists = s.ownNamespace
	for range 3 + g.IntN(3) {
		d := g.creation(len(s.kinds))
		s.setup, s.kinds = append(s.setup, d), append(s.kinds, d.Kind)
		start.do(d)
	}
	worlds := restingWorlds([]world{start.seen()})
	s.endings = append(s.endings, scenesOf(worlds))
	try := func(d deed, wanted func(endings int) bool) bool {
		next := slices.Clone(worlds)
		for i := range next {
			next[i].do(d)
		}
		next = restingWorlds(next)
		endings := scenesOf(next)
		if !wanted(len(endings)) {
			return false
		}
		worlds, s.steps, s.endings = next, append(s.steps, d), append(s.endings, endings)
		if d.Verb == "create" {
			s.kinds = append(s.kinds, d.Kind)
		}
		return true
	}
	for deleteNamespace := s.ownNamespace; len(s.steps) < stepsInStory; {
		d := g.deed(len(s.kinds))
		if deleteNamespace && len(s.steps) == stepsInStory-1 {
			d, deleteNamespace = deed{Verb: "delete namespace"}, false
		}
		if !try(d, func(endings int) bool { return endings == 1 }) {
			s.redrawn++
		}
	}
	for range 10 {
		if s.ownNamespace || try(g.deed(len(s.kinds)), func(endings int) bool { return endings > 1 }) {
			break
		}
	}
	return s
}

func (g generator) owners(among int) map[int]bool {
	chosen := map[int]bool{}
	for range min(among, choose(g, 1, 1, 1, 2)) {
		chosen[g.IntN(among)] = !g.oneIn(3)
	}
	return chosen
}

func (g generator) creation(objects int) deed {
	kind := choose(g, 0, 0, 0, 1, 1, 1, 2)
	finalizer := choose(g, "", "", "", "", "", heldBy, heldBy, metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents)
	return deed{Verb: "create", Object: objects, Kind: kind, Owners: g.owners(objects), Finalizer: finalizer}
}

func (g generator) deed(objects int) deed {
	next := deed{Verb: choose(g, "delete", "delete", "delete", "release", "release", "own", "create"), Object: g.IntN(objects)}
	switch next.Verb {
	case "delete":
		next.Policy = choose(g, "", metav1.DeletePropagationBackground, metav1.DeletePropagationOrphan,
			metav1.DeletePropagationForeground, metav1.DeletePropagationForeground)
	case "own":
		next.Owners = g.owners(objects)
	case "create":
		next = g.creation(objects)
	}
	return next
}
