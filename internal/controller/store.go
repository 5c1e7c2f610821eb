package controller

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fieldwarden/fieldwarden/internal/batch"
	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/controller/metrics"
)

const (
	// A standby keeps the latest news of an object for a while, in case the leader has missed them.
	mostNews = 8
	newsLife = 10 * time.Minute
)

type objectName struct{ namespace, name string }

// A record is what the watch knows of an object. It is replaced, and never changed.
type record struct {
	*snapshot
	// ownersSince is the version from which the watch has shown every state, each with these owners.
	ownersSince cluster.Version
	deployer    string
	witness     *witness
	takings     []taking
	// suspect says that the object has to be read whole.
	suspect bool
	wedges  []batch.Event
}

// A dossier is kept for each object that has needed the leader's attention.
type dossier struct {
	uid string
	// The store's lock guards these.
	news          []batch.Event
	newsAt        time.Time
	drifted, held bool

	// The rest belongs to the one worker that has the object.
	edits map[string]*edit
	// unsent are Events of the worker's that the server has not taken yet.
	unsent     []batch.Event
	toldWedges []batch.Event
	// unfinishedSince is when a revert was first seen to lack its second write.
	unfinishedSince time.Time
}

// The states of a kind's watch.
const (
	stateStarting  = "starting"
	stateWatching  = "watching"
	stateForbidden = "forbidden"
	stateFailing   = "failing"
)

type kindRecords struct {
	state   string
	objects map[objectName]*record
	// skipped holds the namespaces outside our share in which the kind has had objects.
	skipped map[string]bool
	// relist makes the watch begin again.
	relist func()
}

// standing is what a namespace's labels say.
type standing struct{ ours, reverts bool }

// The store is the controller's memory. It is safe for concurrent use.
type store struct {
	selector labels.Selector

	mu         sync.Mutex
	kinds      map[cluster.Resource]*kindRecords
	namespaces map[string]standing
	dossiers   map[cluster.Key]*dossier
	// term lasts while this replica leads, and enqueue gives an object to its workers.
	term    context.Context
	enqueue func(cluster.Key)
}

func newStore(selector labels.Selector) *store {
	return &store{
		selector: selector, kinds: map[cluster.Resource]*kindRecords{}, dossiers: map[cluster.Key]*dossier{},
		namespaces: map[string]standing{"": {ours: selector.Matches(labels.Set{})}},
	}
}

func (s *store) lead(term context.Context, enqueue func(cluster.Key)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.term, s.enqueue = term, enqueue
	for key, d := range s.dossiers {
		// Another leader may have reverted what an earlier term saw, so each wait begins anew.
		for _, e := range d.edits {
			if !e.since.IsZero() {
				e.since = time.Now()
			}
		}
		enqueue(key)
	}
}

func (s *store) leads() bool { return s.term != nil && s.term.Err() == nil }

func (s *store) addKind(resource cluster.Resource) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kinds[resource] = &kindRecords{state: stateStarting, objects: map[objectName]*record{}, skipped: map[string]bool{}}
}

func (s *store) removeKind(resource cluster.Resource) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name := range s.kinds[resource].objects {
		delete(s.dossiers, keyOf(resource, name))
	}
	delete(s.kinds, resource)
}

func keyOf(resource cluster.Resource, name objectName) cluster.Key {
	return cluster.Key{Resource: resource, Namespace: name.namespace, Name: name.name}
}

// setState returns the state that a kind had.
func (s *store) setState(resource cluster.Resource, state string) (old string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	old, s.kinds[resource].state = s.kinds[resource].state, state
	return old
}

func (s *store) setRelist(resource cluster.Resource, relist func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kinds[resource].relist = relist
}

// previous returns an object's record, and whether to keep one. The objects of a namespace
// that has not been heard of yet are kept until it has.
func (s *store) previous(key cluster.Key) (last *record, keep bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	kind := s.kinds[key.Resource]
	return kind.objects[objectName{key.Namespace, key.Name}], !s.skips(kind, key.Namespace)
}

// latest returns nil for an object that is gone, or is no longer ours.
func (s *store) latest(key cluster.Key) *record {
	s.mu.Lock()
	defer s.mu.Unlock()
	if kind := s.kinds[key.Resource]; kind != nil {
		return kind.objects[objectName{key.Namespace, key.Name}]
	}
	return nil
}

func (s *store) skips(kind *kindRecords, namespace string) bool {
	if found, known := s.namespaces[namespace]; !known || found.ours {
		return false
	}
	kind.skipped[namespace] = true
	return true
}

// put stores a record. Unless only status has changed, the leader then looks at an object that
// has, or has had, a finding.
func (s *store) put(key cluster.Key, next *record, news []batch.Event, statusOnly bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	kind := s.kinds[key.Resource]
	if s.skips(kind, key.Namespace) {
		return
	}
	kind.objects[objectName{key.Namespace, key.Name}] = next
	d := s.dossiers[key]
	if d != nil && d.uid != next.UID {
		delete(s.dossiers, key)
		d = nil
	}
	if statusOnly || d == nil && !next.suspect && len(next.wedges)+len(news) == 0 {
		return
	}
	if d == nil {
		d = &dossier{uid: next.UID, edits: map[string]*edit{}}
		s.dossiers[key] = d
	}
	if len(news) > 0 {
		d.news = append(d.takeNews(), news...)
		d.news, d.newsAt = d.news[max(len(d.news)-mostNews, 0):], time.Now()
	}
	if s.leads() {
		s.enqueue(key)
	}
}

func (d *dossier) takeNews() (news []batch.Event) {
	if time.Since(d.newsAt) < newsLife {
		news = d.news
	}
	d.news = nil
	return news
}

// forget drops the objects of a kind that are gone.
func (s *store) forget(resource cluster.Resource, names ...objectName) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range names {
		delete(s.kinds[resource].objects, name)
		delete(s.dossiers, keyOf(resource, name))
	}
}

func (s *store) names(resource cluster.Resource) map[objectName]bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	names := map[objectName]bool{}
	for name := range s.kinds[resource].objects {
		names[name] = true
	}
	return names
}

// setNamespace takes in a namespace's labels, which may move it into or out of our share.
func (s *store) setNamespace(namespace string, set labels.Set) {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := standing{ours: s.selector.Matches(set), reverts: set[driftLabel] == revertValue}
	if old, known := s.namespaces[namespace]; known && old == next {
		return
	}
	s.namespaces[namespace] = next
	for resource, kind := range s.kinds {
		switch {
		case !next.ours && resource.Namespaced:
			for name := range kind.objects {
				if name.namespace == namespace && s.skips(kind, namespace) {
					delete(kind.objects, name)
					delete(s.dossiers, keyOf(resource, name))
				}
			}
		case next.ours && kind.skipped[namespace]:
			delete(kind.skipped, namespace)
			kind.relist()
		}
	}
	for key := range s.dossiers {
		if key.Namespace == namespace && s.leads() {
			s.enqueue(key)
		}
	}
}

// keepNamespaces forgets the namespaces that no longer exist.
func (s *store) keepNamespaces(exists func(name string) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for namespace := range s.namespaces {
		if namespace == "" || exists(namespace) {
			continue
		}
		delete(s.namespaces, namespace)
		for _, kind := range s.kinds {
			delete(kind.skipped, namespace)
		}
	}
}

// A task is one object in a worker's hands.
type task struct {
	key cluster.Key
	*record
	*dossier
	// labelled says that its namespace asks for reverts.
	labelled bool
}

// open returns nil if there is nothing to do for an object.
func (s *store) open(key cluster.Key) *task {
	s.mu.Lock()
	defer s.mu.Unlock()
	d, namespace := s.dossiers[key], s.namespaces[key.Namespace]
	if d == nil || !namespace.ours && !s.selector.Empty() {
		return nil
	}
	d.unsent = append(d.unsent, d.takeNews()...)
	return &task{key, s.kinds[key.Resource].objects[objectName{key.Namespace, key.Name}], d, namespace.reverts}
}

func (s *store) setDrift(d *dossier, drifted, held bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	d.drifted, d.held = drifted, held
}

// state sums the store up for the metrics. Only the leader tells of findings, so that replicas add up.
func (s *store) state() metrics.State {
	s.mu.Lock()
	defer s.mu.Unlock()
	state := metrics.State{
		Leader: s.leads(), Kinds: map[string]int{stateStarting: 0, stateWatching: 0, stateForbidden: 0, stateFailing: 0},
		Drifted: map[metrics.Place]int{}, Held: map[metrics.Place]int{}, Wedged: map[metrics.Place]int{},
	}
	for _, kind := range s.kinds {
		state.Kinds[kind.state]++
		state.Objects += len(kind.objects)
	}
	for key, d := range s.dossiers {
		count := func(counts map[metrics.Place]int, has bool) {
			if has && state.Leader {
				counts[metrics.Place{Namespace: key.Namespace, Kind: key.Resource.GroupKind().String()}]++
			}
		}
		count(state.Drifted, d.drifted)
		count(state.Held, d.held)
		count(state.Wedged, len(s.kinds[key.Resource].objects[objectName{key.Namespace, key.Name}].wedges) > 0)
	}
	return state
}

func (s *store) watches(kind schema.GroupKind) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for resource, records := range s.kinds {
		if resource.GroupKind() == kind {
			return records.state == stateWatching
		}
	}
	return false
}
