package fakecluster_test

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// This is a model of kube-controller-manager's garbage collector, for telling which deletes can end in
// more than one way. The collector learns of writes late, through a watch on each kind, and its workers
// run side by side and read each object in a request of its own. The model tries every order of these.
// It shares no code with the fake, and the real server checks it at every step.

// members is a set of objects, by number.
type members uint16

func (m members) has(n int) bool { return m&(1<<n) != 0 }

func (m members) all() iter.Seq[int] {
	return func(yield func(int) bool) {
		for n := range maxItems {
			if m.has(n) && !yield(n) {
				return
			}
		}
	}
}

const (
	onHold uint8 = 1 << iota
	orphaning
	inForeground
)

var finalizerBits = map[string]uint8{heldBy: onHold, metav1.FinalizerOrphanDependents: orphaning, metav1.FinalizerDeleteDependents: inForeground}

// item is the metadata of an object.
type item struct {
	owners, blocks   members
	exists, deleting bool
	finalizers       uint8
}

func (m *item) addOwner(n int, blocks bool) {
	m.owners |= 1 << n
	if blocks {
		m.blocks |= 1 << n
	}
}

func (m item) without(owners members) item {
	m.owners, m.blocks = m.owners&^owners, m.blocks&^owners
	return m
}

func (m item) waitsOn(finalizer uint8) bool { return m.deleting && m.finalizers&finalizer != 0 }

// scene is all that a client sees of a story.
type scene struct {
	items     [maxItems]item
	namespace item
}

func (s scene) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "\n  namespace exists=%t deleting=%t", s.namespace.exists, s.namespace.deleting)
	for n, m := range s.items {
		if m.exists {
			finalizers := slices.DeleteFunc(slices.Sorted(maps.Keys(finalizerBits)), func(f string) bool { return m.finalizers&finalizerBits[f] == 0 })
			fmt.Fprintf(&text, "\n  %d deleting=%t finalizers=%v owners=%v blocks=%v",
				n, m.deleting, finalizers, slices.Collect(m.owners.all()), slices.Collect(m.blocks.all()))
		}
	}
	return text.String()
}

// world is the server and the collector at one moment.
type world struct {
	scene
	kinds [maxItems]uint8
	// unseen has, for each kind, the writes that the watch has yet to bring, in eventSize bytes each.
	unseen [3]string
	// graph is the objects as the collector last saw them.
	graph [maxItems]item
	// waiting has the objects whose foreground deletion the collector has seen begin. They never leave it.
	waiting           members
	toCheck, toOrphan members
	workers           [maxItems]worker
	// orphaners has, for each owner that is being orphaned from, the dependents that are left, and bit maxItems.
	orphaners [maxItems]members
}

// worker is the collector's work on one object.
type worker struct {
	read          item    // the object when the work began
	unread, solid members // of its owners
	stage         uint8
	awaited       bool
}

const (
	idle = iota
	readingOwners
	deletingInForeground
	finishingForeground
)

const eventSize = 8

func bit(set bool) byte {
	if set {
		return 1
	}
	return 0
}

func (w *world) namespaced(n int) bool { return ownerKinds[w.kinds[n]].namespaced }

// store is the API server's write.
func (w *world) store(n int, m item) {
	if !m.exists || m.deleting && m.finalizers == 0 {
		m = item{}
	}
	if m == w.items[n] {
		return
	}
	w.items[n] = m
	event := [eventSize]byte{
		byte(n), byte(m.owners), byte(m.owners >> 8), byte(m.blocks), byte(m.blocks >> 8), bit(m.exists), bit(m.deleting), m.finalizers,
	}
	w.unseen[w.kinds[n]] += string(event[:])
}

func (w *world) delete(n int, policy metav1.DeletionPropagation) {
	m := w.items[n]
	m.deleting = true
	switch policy {
	case metav1.DeletePropagationBackground:
		m.finalizers &= onHold
	case metav1.DeletePropagationOrphan:
		m.finalizers = m.finalizers&onHold | orphaning
	case metav1.DeletePropagationForeground:
		m.finalizers = m.finalizers&onHold | inForeground
	}
	w.store(n, m)
}

func (w *world) removeFinalizer(n int, finalizer uint8) {
	m := w.items[n]
	m.finalizers &^= finalizer
	w.store(n, m)
}

// do is a client's write.
func (w *world) do(d deed) {
	m := w.items[d.Object]
	switch d.Verb {
	case "delete namespace":
		w.namespace.deleting = true
	case "delete":
		w.delete(d.Object, d.Policy)
	case "release":
		w.removeFinalizer(d.Object, onHold)
	case "create":
		w.kinds[d.Object], m = uint8(d.Kind), item{exists: true, finalizers: finalizerBits[d.Finalizer]}
		fallthrough
	case "own":
		m = m.without(m.owners)
		for owner, blocks := range d.Owners {
			m.addOwner(owner, blocks)
		}
		w.store(d.Object, m)
	}
}

// seen returns the world once the collector has seen objects whose owners all exist, which calls for no work.
func (w *world) seen() world { return world{scene: w.scene, kinds: w.kinds, graph: w.items} }

func (w *world) dependents(owner int) (all, blocking members) {
	for n, m := range w.graph {
		if m.owners.has(owner) {
			all |= 1 << n
		}
		if m.blocks.has(owner) {
			blocking |= 1 << n
		}
	}
	return all, blocking
}

// see takes in the next write to a kind.
func (w *world) see(kind int) {
	e := w.unseen[kind]
	w.unseen[kind] = e[eventSize:]
	n, after := int(e[0]), item{members(e[1]) | members(e[2])<<8, members(e[3]) | members(e[4])<<8, e[5] == 1, e[6] == 1, e[7]}
	before := w.graph[n]
	w.graph[n] = after
	dependents, _ := w.dependents(n)
	if !after.exists {
		w.waiting &^= 1 << n
		w.toCheck |= dependents | before.owners&w.waiting
		return
	}
	w.toCheck |= before.blocks &^ after.blocks
	for owner := range (after.owners &^ before.owners).all() {
		if !w.graph[owner].exists || w.namespaced(owner) && !w.namespaced(n) {
			w.toCheck |= 1 << n
		}
	}
	switch {
	case after.waitsOn(orphaning) && !before.waitsOn(orphaning):
		w.toOrphan |= 1 << n
	case after.waitsOn(inForeground) && !before.waitsOn(inForeground):
		w.waiting |= 1 << n
		w.toCheck |= dependents | 1<<n
	}
}

// work makes the next request of an object's worker.
func (w *world) work(n int) {
	k := w.workers[n]
	w.workers[n] = worker{}
	switch {
	case k.stage == idle:
		w.begin(n)
	case k.stage == finishingForeground:
		w.removeFinalizer(n, inForeground)
	case k.stage == deletingInForeground:
		w.deleteIfSameOwners(n, k.read, metav1.DeletePropagationForeground)
	case k.unread != 0:
		w.readOwner(n, k)
	default:
		w.collect(n, k)
	}
}

func (w *world) begin(n int) {
	w.toCheck &^= 1 << n
	_, blocking := w.dependents(n)
	switch m := w.items[n]; {
	case !m.exists:
	case w.waiting.has(n) && blocking == 0:
		w.workers[n].stage = finishingForeground
	case w.waiting.has(n):
		w.toCheck |= blocking &^ w.waiting
	case !w.graph[n].deleting && m.owners != 0:
		w.workers[n] = worker{stage: readingOwners, read: m, unread: m.owners}
	}
}

func (w *world) readOwner(n int, k worker) {
	owner := slices.Collect(k.unread.all())[0]
	k.unread &^= 1 << owner
	switch {
	case w.namespaced(owner) && !w.namespaced(n): // the collector gives up on such an object
		return
	case w.items[owner].waitsOn(inForeground):
		k.awaited = true
	case w.items[owner].exists:
		k.solid |= 1 << owner
	}
	if k.solid != k.read.owners {
		w.workers[n] = k
	}
}

func (w *world) collect(n int, k worker) {
	dependents, _ := w.dependents(n)
	switch {
	case k.solid != 0:
		w.store(n, w.items[n].without(k.read.owners&^k.solid))
	case k.awaited && dependents != 0:
		if dependents&w.waiting != 0 { // the owners may form a cycle
			m := w.items[n]
			m.blocks &^= w.graph[n].blocks
			w.store(n, m)
		}
		w.workers[n] = worker{stage: deletingInForeground, read: k.read}
	case k.read.finalizers&orphaning != 0:
		w.deleteIfSameOwners(n, k.read, metav1.DeletePropagationOrphan)
	case k.read.finalizers&inForeground != 0:
		w.deleteIfSameOwners(n, k.read, metav1.DeletePropagationForeground)
	default:
		w.deleteIfSameOwners(n, k.read, metav1.DeletePropagationBackground)
	}
}

func (w *world) deleteIfSameOwners(n int, read item, policy metav1.DeletionPropagation) {
	if now := w.items[n]; now.owners == read.owners && now.blocks == read.blocks {
		w.delete(n, policy)
	} else {
		w.toCheck |= 1 << n
	}
}

// orphan makes the next request of the worker that takes an owner from its dependents. n says which, of several.
func (w *world) orphan(owner, n int) {
	switch {
	case w.orphaners[owner] == 0:
		dependents, _ := w.dependents(owner)
		w.toOrphan, w.orphaners[owner] = w.toOrphan&^(1<<owner), dependents|1<<maxItems
	case n == maxItems:
		w.orphaners[owner] = 0
		w.removeFinalizer(owner, orphaning)
	default:
		w.orphaners[owner] &^= 1 << n
		w.store(n, w.items[n].without(1<<owner))
	}
}

// successors returns the world after each thing that can happen next.
func (w *world) successors() (next []world) {
	after := func(change func(*world)) {
		next = append(next, *w)
		change(&next[len(next)-1])
	}
	for kind, events := range w.unseen {
		if events != "" {
			after(func(w *world) { w.see(kind) })
		}
	}
	empty := true
	for n, m := range w.items {
		if w.workers[n].stage != idle || w.toCheck.has(n) {
			after(func(w *world) { w.work(n) })
		}
		if w.orphaners[n] == 0 && w.toOrphan.has(n) || w.orphaners[n] == 1<<maxItems {
			after(func(w *world) { w.orphan(n, maxItems) })
		}
		for dependent := range w.orphaners[n].all() {
			after(func(w *world) { w.orphan(n, dependent) })
		}
		inside := m.exists && w.namespaced(n)
		empty = empty && !inside
		if w.namespace.deleting && inside && (!m.deleting || m.finalizers != onHold) {
			after(func(w *world) { w.delete(n, metav1.DeletePropagationBackground) })
		}
	}
	if w.namespace.deleting && empty && len(next) == 0 {
		after(func(w *world) { w.namespace = item{} })
	}
	return next
}

// restingWorlds returns each world in which nothing is left to do. It returns none if there are too many orders to try.
func restingWorlds(from []world) (resting []world) {
	const limit = 100_000
	visited := map[world]bool{}
	for stack := slices.Clone(from); len(stack) > 0; {
		w := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if visited[w] {
			continue
		}
		visited[w] = true
		if len(visited) > limit {
			return nil
		}
		next := w.successors()
		if len(next) == 0 {
			resting = append(resting, w)
		}
		stack = append(stack, next...)
	}
	return resting
}

func scenesOf(worlds []world) (scenes []scene) {
	for i := range worlds {
		if !slices.Contains(scenes, worlds[i].scene) {
			scenes = append(scenes, worlds[i].scene)
		}
	}
	return scenes
}
