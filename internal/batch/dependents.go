package batch

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fieldwarden/fieldwarden/internal/applyset"
	"github.com/fieldwarden/fieldwarden/internal/cascade"
	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/tools"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// surroundings are the [planner.Surroundings] of a run: the survey of the cluster, and
// what the run itself deletes and keeps. They make no request until they are asked.
type surroundings struct {
	run *run

	mu     sync.Mutex
	survey *survey
	// staying must outlast the run, and going are deleted by it.
	staying map[objectID]plan.Ref
	going   []*cascade.Node
	// unfiled are yet to be put in staying, which most runs never ask about.
	unfiled [][]plan.Ref
	// planned are objects with the owners that the run's writes give them.
	planned []*cascade.Node
	// graph is nil after any of the above has changed.
	graph *cascade.Graph
	// answers are the last that were given, by uid.
	answers  map[string]answer
	owners   map[metav1.OwnerReference]bool
	setNames map[string]string
}

type answer struct {
	root    *cascade.Node
	fallout planner.Fallout
}

func newSurroundings(r *run) *surroundings {
	return &surroundings{
		run: r, survey: newSurvey(r), staying: map[objectID]plan.Ref{},
		answers: map[string]answer{}, owners: map[metav1.OwnerReference]bool{}, setNames: map[string]string{},
	}
}

// keep says that objects must outlast the run.
func (s *surroundings) keep(refs ...plan.Ref) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unfiled = append(s.unfiled, refs)
}

func (s *surroundings) allStaying() map[objectID]plan.Ref {
	for _, ref := range slices.Concat(s.unfiled...) {
		s.staying[idOf(ref)] = ref
	}
	s.unfiled = nil
	return s.staying
}

// expectDeletes says which objects the run deletes, and lists what they could take along.
func (s *surroundings) expectDeletes(tasks []*Task) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.going, s.graph = make([]*cascade.Node, len(tasks)), nil
	namespaces := sets.New[string]()
	for i, t := range tasks {
		s.going[i] = &cascade.Node{Ref: t.Ref, UID: t.Seen.Version().UID}
		namespaces.Insert(scopesOf(t.Ref)...)
	}
	if len(tasks) > 0 {
		_, _ = s.survey.look(sets.List(namespaces)...) // This only makes the requests overlap. Each decision meets the error.
	}
}

// expectWrites takes in the owner references that some checked tasks add and remove.
func (s *surroundings) expectWrites(tasks []*Task) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range tasks {
		if t.Step.After == nil || t.Stopped() {
			continue
		}
		owners := t.Step.After.GetOwnerReferences()
		var former []metav1.OwnerReference
		if t.Step.Before != nil {
			former = t.Step.Before.GetOwnerReferences()
		}
		if t.After != nil {
			owners = append(owners, former...) // A provisional step shows only the manifest.
		}
		if len(owners)+len(former) > 0 {
			uid := cmp.Or(t.Seen.Version().UID, t.Ref.String())
			s.planned = append(s.planned, &cascade.Node{Ref: t.Ref, UID: uid, Owners: owners, Object: &ownership.Object{}})
		}
	}
	s.graph = nil
}

// forget makes the next question list the cluster anew.
func (s *surroundings) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.survey, s.planned, s.graph = newSurvey(s.run), nil, nil
	clear(s.owners)
}

// scopesOf returns the namespaces in which an object can have dependents, of which ""
// is the whole cluster.
func scopesOf(ref plan.Ref) []string {
	if idOf(ref).kind == kinds.Namespace {
		return []string{"", ref.Name}
	}
	return []string{ref.Namespace}
}

// Fallout is part of [planner.Surroundings].
func (s *surroundings) Fallout(live *ownership.Object) (planner.Fallout, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	root := &cascade.Node{Ref: ownership.RefOf(live.Content), UID: tree.Field[string](live.Content, "metadata", "uid")}
	fallout, err := s.falloutOf(root)
	s.answers[root.UID] = answer{root, fallout}
	return fallout, err
}

// outdated reports whether a task was decided by an answer that would be another now.
func (s *surroundings) outdated(t *Task) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	given, asked := s.answers[t.Seen.Version().UID]
	if !asked {
		return false
	}
	fallout, err := s.falloutOf(given.root)
	return err != nil || !reflect.DeepEqual(fallout, given.fallout)
}

func (s *surroundings) falloutOf(root *cascade.Node) (fallout planner.Fallout, err error) {
	looked, err := s.survey.look(scopesOf(root.Ref)...)
	if looked {
		s.graph = nil
	}
	if err != nil {
		return fallout, err
	}
	if fallout.Unlisted, fallout.UnlistedData, err = s.survey.gaps(root.Ref.Namespace); err != nil {
		return fallout, err
	}
	for _, node := range s.currentGraph().Taken(root) {
		if _, stays := s.allStaying()[idOf(node.Ref)]; stays {
			fallout.Dependents = append(fallout.Dependents, planner.Dependent{Ref: node.Ref, Protected: "stays"})
		} else if !s.graph.Going(node) {
			fallout.Dependents = append(fallout.Dependents, planner.Dependent{Ref: node.Ref, Protected: s.protection(node)})
		}
	}
	if root.Kind() == kinds.Namespace {
		fallout.Dependents = append(fallout.Dependents, s.stayingIn(root.Ref.Name)...)
	}
	return fallout, nil
}

// stayingIn returns the objects that must stay in a namespace, which a user who may not
// list their kinds would not find there.
func (s *surroundings) stayingIn(namespace string) (held []planner.Dependent) {
	for _, ref := range s.allStaying() {
		if ref.Namespace == namespace {
			held = append(held, planner.Dependent{Ref: ref, Protected: "stays"})
		}
	}
	slices.SortFunc(held, func(a, b planner.Dependent) int { return cmp.Compare(a.Ref.String(), b.Ref.String()) })
	return held
}

func (s *surroundings) currentGraph() *cascade.Graph {
	if s.graph == nil {
		nodes := maps.Clone(s.survey.nodes)
		for _, node := range s.planned {
			nodes[node.UID] = node
		}
		s.graph = cascade.New(nodes, s.going, s.ownerExists)
	}
	return s.graph
}

// ownerExists takes an owner that cannot be read for gone, which lists more dependents, not fewer.
func (s *surroundings) ownerExists(owner metav1.OwnerReference, namespace string) bool {
	owner.Controller, owner.BlockOwnerDeletion = nil, nil
	exists, known := s.owners[owner]
	if !known {
		key, raw, _ := s.run.getByKind(kindOfOwner(owner), namespace, owner.Name)
		node, err := nodeOf(key.Resource, raw)
		exists = err == nil && node.UID == string(owner.UID) && !node.Terminating
		s.owners[owner] = exists
	}
	return exists
}

// protection returns why a dependent must not be lost whatever the flags, or "".
func (s *surroundings) protection(node *cascade.Node) string {
	content := node.Object.Content
	if id := s.graph.SetOf(node); id != "" {
		return "is a member of the set " + s.setName(id, node.Ref.Namespace)
	}
	if set := (applyset.Set{Parent: node.Ref}); tree.Labels(content).Get(applyset.IDLabel) == set.ID() && set.ID() != s.run.Rules.Base.Set {
		return fmt.Sprintf("is the record of the set %q", set.Name())
	}
	// A ReplicaSet has the annotations that its Deployment once had. A claim has its template's on purpose.
	if mark := tools.KeepMark(content); mark != nil && (kinds.Of(node.Kind()).HoldsData() || !node.Object.Copied(string(mark.In), mark.Key)) {
		return "is marked to be kept, with " + mark.String()
	}
	if policy, _ := s.run.Rules.For(node.Ref, content); policy.NeverPrune {
		return "a policy rule protects with neverPrune"
	}
	return ""
}

func (s *surroundings) setName(id, near string) string {
	if s.setNames[id] == "" {
		s.setNames[id] = fmt.Sprintf("%q", id)
		if set := s.run.findSet(id, near); set != nil {
			s.setNames[id] = fmt.Sprintf("%q in the namespace %s", set.Name(), set.Parent.Namespace)
		}
	}
	return s.setNames[id]
}

// finalized returns the dependents of a task that cannot go without an operator.
func (s *surroundings) finalized(t *Task) (tasks []*Task) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.Step.Dependents == nil {
		return nil
	}
	for _, node := range s.currentGraph().Taken(&cascade.Node{Ref: t.Ref, UID: t.Seen.Version().UID}) {
		if s.graph.Going(node) || !kinds.NeedsOperator(node.Finalizers) {
			continue
		}
		if i := slices.IndexFunc(s.survey.served, func(served cluster.Served) bool { return served.GroupKind() == node.Kind() }); i >= 0 {
			dependent := &Task{Ref: node.Ref}
			dependent.Key = cluster.Key{Resource: s.survey.served[i].Resource, Namespace: node.Ref.Namespace, Name: node.Ref.Name}
			tasks = append(tasks, dependent)
		}
	}
	return tasks
}

// reconsider decides again on the deletes and recreates whose dependents are not what
// their decisions took them for: an object with two owners goes only if both do, and one
// that turns out to stay keeps its owner. Each round can only turn deletes down.
func (r *run) reconsider(tasks []*Task) {
	for r.ctx.Err() == nil {
		deleting := filter(tasks, (*Task).destroys)
		if len(deleting) == 0 {
			return
		}
		r.around.keep(refsOf(filter(tasks, (*Task).spared))...)
		r.around.expectDeletes(deleting)
		outdated := filter(deleting, func(t *Task) bool { return t.Step.Outcome == plan.NotWritten && r.around.outdated(t) })
		r.each(outdated, r.decide)
		r.postponeBlocked(outdated...)
		if !slices.ContainsFunc(outdated, func(t *Task) bool { return !t.destroys() }) {
			return
		}
	}
}

// destroys reports whether a task deletes its object, for good or to create it again.
func (t *Task) destroys() bool {
	return (t.Step.Action == plan.Delete || t.Step.Action == plan.Recreate && t.Step.Outcome == plan.NotWritten) && !t.Stopped()
}
