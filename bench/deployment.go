package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
)

// deployment is what one tool has deployed, or is about to.
type deployment struct {
	job
	revision int
	// objects are in the manifests now, and earlier were before the last change to them.
	objects, earlier []object
}

func (d *deployment) change(manifests []byte) (err error) {
	manifests = bytes.ReplaceAll(manifests, []byte("  namespace: default\n"), []byte("  namespace: "+d.namespace+"\n"))
	d.earlier = d.objects
	if d.objects, err = objectsIn(manifests, d.namespace); err != nil {
		return err
	}
	return d.write(manifests)
}

// changed returns the objects that the last change to the manifests has added or altered.
func (d *deployment) changed() []object {
	if d.earlier == nil {
		return d.objects
	}
	var changed []object
	for i, o := range d.objects {
		if !o.equal(d.earlier[i]) {
			changed = append(changed, o)
		}
	}
	return changed
}

// dropped returns the objects that the last change has cut from the end of the manifests.
func (d *deployment) dropped() []object { return d.earlier[min(len(d.objects), len(d.earlier)):] }

// verify checks that a tool did the work for which it is about to get credit: the objects
// exist, each ConfigMap has its data, and what has left the manifests is gone.
func (d *deployment) verify(ctx context.Context) error {
	type content struct {
		Metadata struct{ Name string }
		Data     map[string]string
	}
	lists := listsOf(slices.Concat(d.objects, d.earlier))
	items := make([]struct{ Items []content }, len(lists))
	for i := range lists {
		lists[i].read = func(body io.Reader) error { return json.NewDecoder(body).Decode(&items[i]) }
	}
	if err := sendAll(ctx, d.job, lists); err != nil {
		return err
	}
	stored := map[string]content{}
	for i, list := range lists {
		for _, item := range items[i].Items {
			stored[list.path+"/"+item.Metadata.Name] = item
		}
	}
	for _, o := range d.objects {
		var want content
		if err := json.Unmarshal(o.body, &want); err != nil {
			return err
		}
		if got, exists := stored[o.path()]; !exists || !maps.Equal(got.Data, want.Data) {
			return fmt.Errorf("%s is missing, or is not as its manifest says", o.path())
		}
	}
	for _, o := range d.dropped() {
		if _, exists := stored[o.path()]; exists {
			return fmt.Errorf("%s was not pruned", o.path())
		}
	}
	return nil
}
