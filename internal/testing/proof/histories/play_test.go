package histories

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A player takes one object through a history.
type player struct {
	*world
	*kind
	ctx        context.Context
	objectName string
	live       *state
	// previous is the state before the last run, and last is that run's step.
	previous *state
	last     reply
}

func (w *world) play(ctx context.Context, h history) error {
	i := slices.IndexFunc(w.kinds, func(k *kind) bool { return k.name == h.Kind })
	if i < 0 {
		return fmt.Errorf("there is no kind %q", h.Kind)
	}
	p := &player{world: w, kind: w.kinds[i], ctx: ctx, objectName: fmt.Sprint("object-", w.names.Add(1)), live: &state{}}
	p.previous = p.live
	for i, e := range h.Events {
		do := p.write
		if e.Do == run {
			do = p.runAndFollow
		}
		if err := do(e); err != nil {
			return fmt.Errorf("event %d: %w\nstep: %s\nbefore: %s\nafter: %s", i+1, err, text(p.last.Step), p.previous.raw, p.live.raw)
		}
	}
	if section(p.live.content, "spec")["type"] == "NodePort" {
		// A long run would use the node ports up.
		_, _, err := p.send(ctx, http.MethodPatch, p.path(), mergePatch, object{"spec": object{"type": "ClusterIP"}})
		return err
	}
	return nil
}

func (p *player) path() string { return p.collection(p.kind) + "/" + p.objectName }

func (p *player) identified(content object) object {
	return p.overlaid(content, object{"apiVersion": p.apiVersion, "kind": p.name, "metadata": object{"name": p.objectName}})
}

func (p *player) refresh() error {
	code, body, err := p.send(p.ctx, http.MethodGet, p.path(), "", nil)
	if code == http.StatusNotFound {
		body = nil
	} else if code != http.StatusOK {
		return errors.Join(err, fmt.Errorf("read the object: %s", body))
	}
	p.live = p.read(body)
	return err
}

// write makes another manager's write. The server may well reject it.
func (p *player) write(e event) error {
	method, path, contentType, content := http.MethodPut, p.path()+as(e.By), "application/json", clone(p.live.content)
	switch {
	case e.Do == apply:
		method, path, contentType, content = http.MethodPatch, path+"&force=true", applyPatch, p.identified(e.Object)
	case e.Do == update && p.live.raw == nil:
		method, path, content = http.MethodPost, p.collection(p.kind)+as(e.By), p.identified(e.Object)
	case p.live.raw == nil:
		return nil
	case e.Do == update:
		content = p.overlaid(content, e.Object)
	case e.Do == remove:
		content = p.without(content, storedPath(e.Path))
	case e.Do == reorder:
		content = p.reversed(content, e.Path)
	case e.Do == scale:
		method, path, contentType, content = http.MethodPatch, p.path()+"/scale"+as(e.By), mergePatch, e.Object
	case e.Do == setStatus:
		path, content["status"] = p.path()+"/status"+as(e.By), p.status
	case e.Do == dropEntry || e.Do == wipe:
		entries, _ := section(content, "metadata")["managedFields"].([]any)
		entries = slices.DeleteFunc(entries, func(item any) bool {
			fields, _ := item.(object)
			return e.Do == wipe || fields["manager"] == e.By
		})
		if len(entries) == 0 {
			entries = []any{object{}} // An empty list would change nothing.
		}
		section(content, "metadata")["managedFields"] = entries
	case e.Do == destroy:
		method, content = http.MethodDelete, nil
	default:
		return fmt.Errorf("there is no event %q", e.Do)
	}
	if method == http.MethodPut && text(content) == text(p.live.content) {
		return nil
	}
	code, body, err := p.send(p.ctx, method, path, contentType, content)
	switch {
	case err != nil:
		return err
	case code >= 300:
		p.tally.add("others' writes rejected")
		return nil
	}
	p.tally.add("others' writes: " + string(e.Do))
	// An object that is being deleted goes with its last finalizer.
	if e.Do == scale || e.Do == destroy || section(p.live.content, "metadata")["deletionTimestamp"] != nil {
		return p.refresh()
	}
	p.live = p.read(body)
	return nil
}

// A reply is what one call of the library gave, and what it sent.
type reply struct {
	plan.Step
	err             error
	dryRuns, writes int64
}

type method func(*fieldwarden.Client, context.Context, ...runtime.Object) (*plan.Plan, error)

func (p *player) call(do method, manifest object, f flags) reply {
	options := f.options()
	options.Namespace, options.RecreateDir = p.namespace, p.recreateDir
	client, err := p.client.With(options)
	u := &unstructured.Unstructured{}
	if err = errors.Join(err, u.UnmarshalJSON([]byte(text(p.identified(manifest))))); err != nil {
		return reply{Step: plan.Step{Failure: &plan.Failure{}}, err: err}
	}
	var counts requests
	result, err := do(client, context.WithValue(p.ctx, requestsKey{}, &counts), u)
	if len(result.Steps) != 1 {
		return reply{Step: plan.Step{Failure: &plan.Failure{}}, err: err}
	}
	return reply{result.Steps[0], err, counts.dryRuns.Load(), counts.writes.Load()}
}

func (p *player) runAndFollow(e event) error {
	err := p.run(e)
	for tries := 0; err == nil && e.Follow && p.last.remedies() != nil && tries < 3; tries++ {
		first := p.last
		e.Flags = e.Flags.with(first.remedies())
		p.tally.add("remedies followed")
		if err = p.run(e); err == nil {
			err = remedied(first, p.last)
		}
	}
	return err
}

// run is a diff, an apply and a second apply, with their checks.
func (p *player) run(e event) error {
	o := &outcome{kind: p.kind, flags: e.Flags, ignored: e.Flags.ignored(), wanted: p.nodes(stored(e.Object)), before: p.live}
	o.shown = p.call((*fieldwarden.Client).Plan, e.Object, e.Flags)
	p.previous, p.last = p.live, o.shown
	if err := p.checkShortcut(e, o.shown); err != nil {
		return err
	}
	o.done = p.call((*fieldwarden.Client).Apply, e.Object, e.Flags)
	if err := p.refresh(); err != nil {
		return err
	}
	o.after, p.last = p.live, o.done
	p.tally.add("runs")
	p.tally.add("steps: " + string(o.done.Action))
	for _, reason := range o.done.Reasons {
		p.tally.add("reasons: " + reason.Rule)
	}
	if err := o.check(); err != nil || o.done.err != nil || !o.done.Action.Writes() {
		return err
	}
	second := p.call((*fieldwarden.Client).Apply, e.Object, e.Flags)
	if second.Action != plan.Unchanged || second.writes > 0 {
		return broken("promise 4, second run", "it sent %d writes: %s", second.writes, text(second.Step))
	}
	if e.Verify {
		return p.checkShortcut(e, second)
	}
	return nil
}

// checkShortcut asks the server about an object that was called unchanged without
// a dry run: by a dry run of its own, and by a diff with Verify.
func (p *player) checkShortcut(e event, r reply) error {
	if r.Action != plan.Unchanged {
		return nil
	}
	if r.dryRuns > 0 {
		p.tally.add("unchanged, by dry run")
		return nil
	}
	p.tally.add(shortcuts)
	ignored := e.Flags.ignored()
	manifest := p.overlaid(p.identified(stored(e.Object)), object{"metadata": object{"annotations": object{
		ownerAnnotation: us, appliedAnnotation: p.live.annotation(appliedAnnotation),
	}}})
	code, body, err := p.send(p.ctx, http.MethodPatch, p.path()+as(us)+"&force=true&dryRun=All", applyPatch, manifest)
	switch {
	case err != nil:
		return err
	case code == http.StatusOK:
		applied := p.read(body).nodes
		for _, path := range differences(p.live.nodes, applied) {
			if cmp.Or(p.live.nodes[path], applied[path]).isDefault() && p.nodes(stored(e.Object))[path] == nil && e.Flags.values("ignore") != nil {
				continue // The server's own fields may follow an ignored one.
			}
			if n := p.live.nodes[path]; n != nil && slices.ContainsFunc(n.order(), func(step string) bool { return ignored.MatchString(path + step) }) {
				continue // An ignored item keeps its place in the order.
			}
			if !slices.ContainsFunc(e.Flags.values("ignore"), func(ignore string) bool { return within(ignore, path) }) && !ignored.MatchString(path) {
				return broken("shortcut, dry run", "an apply would change %s", path)
			}
		}
	case e.Flags.values("ignore") == nil && !bytes.Contains(body, []byte(`"null"`)):
		// A plain apply knows nothing of ignored paths, and makes null of an emptied object.
		return broken("shortcut, dry run", "an apply would fail: %s", body)
	}
	verified := p.call((*fieldwarden.Client).Plan, e.Object, append(slices.Clone(e.Flags), "verify"))
	switch {
	case verified.dryRuns == 0:
		return broken("shortcut, verify", "Verify sent no dry run")
	case verified.Action != plan.Unchanged:
		return broken("shortcut, verify", "with Verify the step is %s", text(verified.Step))
	case text(verified.Drift) != text(r.Drift):
		return broken("shortcut, drift", "the drift is %s, but with Verify %s", text(r.Drift), text(verified.Drift))
	}
	return nil
}
