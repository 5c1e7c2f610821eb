package batch

import (
	"sync"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
)

// observe reads the live objects of the tasks that are still to be decided.
func (r *run) observe(tasks []*Task) {
	tasks = filter(tasks, (*Task).needsReading)
	r.begin(Reading, len(tasks))
	r.read(tasks, func(*Task) {})
}

func (t *Task) needsReading() bool { return t.undecided() && !t.unserved() }

// read gives tasks their live objects. It calls then with each, from several goroutines.
func (r *run) read(tasks []*Task, then func(*Task)) {
	if r.ctx.Err() != nil {
		return
	}
	keys := make([]cluster.Key, len(tasks))
	for i, t := range tasks {
		keys[i] = t.Key
	}
	r.api.Read(r.ctx, keys, func(i int, object cluster.Raw, err error) {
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
		r.advance()
		then(t)
	})
}

// readAhead reads the unread among some tasks in the background. It returns a queue that
// gets each task when it is ready to be decided.
func (r *run) readAhead(reading *sync.WaitGroup, tasks []*Task, unread func(*Task) bool) <-chan *Task {
	queue := make(chan *Task, len(tasks))
	var toRead []*Task
	for _, t := range tasks {
		if unread(t) {
			toRead = append(toRead, t)
		} else {
			queue <- t
		}
	}
	reading.Go(func() {
		defer close(queue)
		r.read(toRead, func(t *Task) { queue <- t })
	})
	return queue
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
