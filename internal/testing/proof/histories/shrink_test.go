package histories

import (
	"context"
	"errors"
	"iter"
	"slices"
)

// shrink cuts a failing history down while it breaks the same rule. It works on
// events and fields, which takes far fewer plays than rapid's search on bits.
func (w *world) shrink(ctx context.Context, h history, failure error) (history, error) {
	for skip, progress := 0, true; progress; {
		progress = false
		n := 0
		for smaller := range w.smaller(h) {
			if n++; n <= skip {
				continue
			}
			if err := w.play(ctx, smaller); err != nil && ruleOf(err) == ruleOf(failure) {
				h, failure, skip, progress = smaller, err, n-1, true
				break
			}
		}
	}
	return h, failure
}

func ruleOf(err error) string {
	if v, ok := errors.AsType[*violation](err); ok {
		return v.rule
	}
	return "error"
}

// smaller yields the histories that lack one event, flag or field.
func (w *world) smaller(h history) iter.Seq[history] {
	k := w.kinds[slices.IndexFunc(w.kinds, func(k *kind) bool { return k.name == h.Kind })]
	var edits []func(events []event) []event
	for i := range slices.Backward(h.Events) {
		edits = append(edits, func(events []event) []event { return slices.Delete(events, i, i+1) })
	}
	var paths []string
	for i, e := range h.Events {
		for j := range e.Flags {
			edits = append(edits, func(events []event) []event {
				events[i].Flags = slices.Delete(slices.Clone(e.Flags), j, j+1)
				return events
			})
		}
		paths = append(paths, k.nodes(e.Object).paths(func(n *node) bool { return n.shape != nil && optional(n) })...)
	}
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		edits = append(edits, func(events []event) []event {
			for i, e := range events {
				events[i].Object = k.without(e.Object, path)
			}
			return events
		})
	}
	return func(yield func(history) bool) {
		for _, edit := range edits {
			if !yield(history{h.Kind, edit(slices.Clone(h.Events))}) {
				return
			}
		}
	}
}
