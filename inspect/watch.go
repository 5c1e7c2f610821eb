package inspect

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/model"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/secret"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// fightTakings is how often a field has to change hands between two managers
// to be fought over. Twice is only a hotfix and the deploy that undoes it.
const fightTakings = 3

// An EventType says what happened to a watched object.
type EventType string

// The types of event.
const (
	// Existing is an object that was there when the watch began.
	Existing EventType = "existing"
	// Created is one that has appeared, or come to match the selector.
	Created EventType = "created"
	// Changed is one whose values or owners changed.
	Changed EventType = "changed"
	// Deleted is one that is gone, or no longer matches the selector.
	Deleted EventType = "deleted"
)

// An Event is one thing that happened to a watched object.
type Event struct {
	Type   EventType `json:"type"`
	Object plan.Ref  `json:"object"`
	// Blame is set for Existing and Created.
	Blame *Blame `json:"blame,omitempty"`
	// Changes is set for Changed.
	Changes []Change `json:"changes,omitempty"`
}

// A Change is a field whose value or owners changed.
type Change struct {
	Path string `json:"path"`
	// Before and After are nil on the side that lacks the field, and on both for
	// a parent. The values of a Secret are masked.
	Before       json.RawMessage `json:"before,omitempty"`
	After        json.RawMessage `json:"after,omitempty"`
	OwnersBefore []plan.Manager  `json:"ownersBefore,omitempty"`
	OwnersAfter  []plan.Manager  `json:"ownersAfter,omitempty"`
	Fight        *Fight          `json:"fight,omitempty"`
}

// A Fight is two managers that keep taking one field from each other.
type Fight struct {
	Managers [2]string `json:"managers"`
	// Takings counts the times in a row that it changed hands between them.
	Takings int `json:"takings"`
}

// Watch yields the objects as they are, and then each change of a value or an
// owner. It outlasts lost connections. It ends with an error if the server
// stays away or refuses, and with none when the context is cancelled.
func (c *Client) Watch(ctx context.Context, selection Selection, options BlameOptions) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		stopped := false
		err := c.watch(ctx, selection, options, func(event Event) bool {
			stopped = !yield(event, nil)
			return !stopped
		})
		if err != nil && !stopped && ctx.Err() == nil {
			yield(Event{}, err)
		}
	}
}

func (c *Client) watch(ctx context.Context, selection Selection, options BlameOptions, emit func(Event) bool) error {
	f, err := newFilter(options)
	if len(selection.Targets) == 0 {
		err = errors.Join(err, errors.New("name the objects or kinds to watch"))
	}
	if err != nil {
		return err
	}
	scope, err := c.resolve(ctx, selection)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	var watches sync.WaitGroup
	defer watches.Wait()
	defer cancel(nil)
	events := make(chan Event)
	for _, t := range scope.targets {
		watches.Go(func() { cancel(c.follow(ctx, t, scope.selector, f, events)) })
	}
	for {
		select {
		case event := <-events:
			if !emit(event) {
				return nil
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// follow sends the events of one target, until it fails or the context ends.
func (c *Client) follow(ctx context.Context, t target, selector string, f filter, events chan<- Event) error {
	h := &history{filter: f, shape: c.shape(ctx, t.GroupVersionKind), objects: map[plan.Ref]*watched{}}
	var problem error
	options := cluster.WatchOptions{Namespace: t.namespace, Name: t.name, LabelSelector: selector}
	err := c.cluster.Watch(ctx, t.Resource, options, func(seen cluster.WatchEvent) bool {
		if seen.Synced {
			h.synced = true
			if t.name != "" && len(h.objects) == 0 {
				problem = notFound(t.key())
			}
			return problem == nil
		}
		var object *ownership.Object
		if seen.Object != nil {
			if object, problem = seen.Object.Object(t.Resource); problem != nil {
				return false
			}
		}
		key := cluster.Key{Resource: t.Resource, Namespace: seen.Namespace, Name: seen.Name}
		for _, event := range h.observe(key.Ref(), object) {
			select {
			case events <- event:
			case <-ctx.Done():
				return false
			}
		}
		return true
	})
	if err != nil {
		return fmt.Errorf("watching %s: %w", t.Name(), err)
	}
	return problem
}

// A history turns the states of objects of one kind into events.
type history struct {
	filter
	shape   model.Shape
	synced  bool
	objects map[plan.Ref]*watched
}

type watched struct {
	*ownership.Object
	fights map[string]Fight // by path
}

// observe takes an object's new state, which is nil if it is gone.
func (h *history) observe(ref plan.Ref, object *ownership.Object) (events []Event) {
	old := h.objects[ref]
	if old != nil && object != nil && cluster.VersionOf(old.Content).UID == cluster.VersionOf(object.Content).UID {
		changes := h.changes(old, object)
		old.Object = object
		if len(changes) == 0 {
			return nil
		}
		return []Event{{Type: Changed, Object: ref, Changes: changes}}
	}
	if old != nil {
		delete(h.objects, ref)
		events = append(events, Event{Type: Deleted, Object: ref})
	}
	if object != nil {
		h.objects[ref] = &watched{object, map[string]Fight{}}
		event := Event{Type: Existing, Object: ref, Blame: h.blame(object, h.shape)}
		if h.synced {
			event.Type = Created
		}
		events = append(events, event)
	}
	return events
}

func (h *history) changes(old *watched, object *ownership.Object) (changes []Change) {
	maskedOld, maskedNew := secret.MaskPair(old.Content, object.Content)
	oldPaths, before := h.fields(maskedOld, old.Entries)
	newPaths, after := h.fields(maskedNew, object.Entries)
	gone := slices.DeleteFunc(oldPaths, func(path string) bool { return after[path].Path != "" })
	for _, path := range append(newPaths, gone...) {
		was, is := before[path], after[path]
		sameValue := bytes.Equal(was.Value, is.Value)
		lost, gained := ownersNotIn(was.Owners, is.Owners), ownersNotIn(is.Owners, was.Owners)
		// A parent that comes or goes is told by its parts.
		parent := was.Value == nil && is.Value == nil && (was.Path == "" || is.Path == "")
		if sameValue && len(lost)+len(gained) == 0 || parent || !h.keeps(was.Owners) && !h.keeps(is.Owners) {
			continue
		}
		change := Change{Path: path, Before: was.Value, After: is.Value, OwnersBefore: was.Owners, OwnersAfter: is.Owners}
		if is.Path == "" {
			delete(old.fights, path)
		} else if !sameValue && len(lost) > 0 && len(gained) > 0 {
			change.Fight = old.noteTaking(path, lost, gained[0])
		}
		changes = append(changes, change)
	}
	return changes
}

// fields returns the fields of masked content, and their paths in order.
func (h *history) fields(content tree.Map, entries []ownership.Entry) (paths []string, byPath map[string]Field) {
	managers := managersOf(entries)
	byPath = map[string]Field{}
	for _, n := range h.onPaths(divide(content, entries, h.shape), content) {
		field := fieldOf(n, managers)
		if _, twice := byPath[field.Path]; !twice {
			paths = append(paths, field.Path)
		}
		byPath[field.Path] = field
	}
	return paths, byPath
}

// noteTaking returns the Fight, if this taking makes or continues one.
func (w *watched) noteTaking(path string, losers []plan.Manager, winner plan.Manager) *Fight {
	last, taker := w.fights[path], actor(winner)
	fight := Fight{Managers: [2]string{taker, actor(losers[0])}, Takings: 1}
	if last.Managers[1] == taker && slices.ContainsFunc(losers, func(m plan.Manager) bool { return actor(m) == last.Managers[0] }) {
		fight = Fight{Managers: [2]string{taker, last.Managers[0]}, Takings: last.Takings + 1}
	}
	w.fights[path] = fight
	if fight.Takings < fightTakings {
		return nil
	}
	return &fight
}

// actor is who is behind an entry: a revert or a take-over first writes under
// another name than its manager's.
func actor(owner plan.Manager) string {
	return strings.TrimSuffix(owner.Name, planner.RewriteManager(""))
}

func ownersNotIn(owners, others []plan.Manager) []plan.Manager {
	return slices.DeleteFunc(slices.Clone(owners), func(owner plan.Manager) bool {
		return slices.ContainsFunc(others, func(other plan.Manager) bool {
			return owner.Name == other.Name && owner.Operation == other.Operation && owner.Subresource == other.Subresource
		})
	})
}
