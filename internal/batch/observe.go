package batch

import (
	"github.com/fieldwarden/fieldwarden/internal/cluster"
)

// observe reads the live objects of the tasks that are still to be decided.
func (r *run) observe(tasks []*Task) {
	if r.ctx.Err() != nil {
		return
	}
	tasks = filter(tasks, func(t *Task) bool { return t.undecided() && !t.unserved() })
	keys := make([]cluster.Key, len(tasks))
	for i, t := range tasks {
		keys[i] = t.Key
	}
	r.begin(Reading, len(tasks))
	r.api.Read(r.ctx, keys, func(i int, object cluster.Raw, err error) {
		defer r.advance()
		t := tasks[i]
		t.Seen = object
		if object == nil && err == nil && t.Manifest != nil {
			// The kind may have been looked up by an earlier run, and its version be gone since.
			err = r.api.CheckServed(r.ctx, t.Key.Resource)
		}
		if cluster.IsUnknownKind(err) && t.definition != nil {
			_, t.definition.unserved = resourceOf(t.definition.crd.Manifest, t.Ref.GroupVersionKind())
		}
		if err != nil && !t.unserved() {
			r.fail(t, r.explainLookup(t, err))
		}
	})
}

// listMetadata lists the metadata of the objects that a label selector matches.
func (r *run) listMetadata(resource cluster.Resource, selector, namespace string) (found []cluster.Raw, err error) {
	options := cluster.ListOptions{Namespace: namespace, LabelSelector: selector, MetadataOnly: true}
	err = r.api.List(r.ctx, resource, options, func(page cluster.Page) bool {
		if page.Restarted {
			found = nil
		}
		found = append(found, page.Items...)
		return true
	})
	return found, err
}
