package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	apitypes "k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// peer is a fake that is called in Go, not over HTTP.
type peer interface {
	do(context.Context, call) (runtime.Object, error)
	watch(context.Context, call) (watch.Interface, error)
}

// call is a request as such a fake's client would take it.
type call struct {
	*request.RequestInfo
	resource  schema.GroupVersionResource
	kind      schema.GroupVersionKind
	empty     client.Object // has only the name
	emptyList client.ObjectList
	object    client.Object // the body of a create or an update
	body      []byte
	patchType apitypes.PatchType
	write     metav1.PatchOptions
	list      metav1.ListOptions
	deletion  metav1.DeleteOptions
}

// adapter puts a peer behind HTTP. It adds only what the peer's callers never see: the kind, and the code of a success.
type adapter struct {
	types
	peer peer
}

var kindOf = map[string]string{
	"widgets": "Widget", "deployments": "Deployment", "pods": "Pod", "services": "Service", "configmaps": "ConfigMap", "secrets": "Secret",
}

func (a adapter) parse(r *http.Request) (c call, err error) {
	factory := request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}
	if c.RequestInfo, err = factory.NewRequestInfo(r); err != nil {
		return c, err
	}
	gv := schema.GroupVersion{Group: c.APIGroup, Version: c.APIVersion}
	c.resource, c.kind, c.patchType = gv.WithResource(c.Resource), gv.WithKind(kindOf[c.Resource]), apitypes.PatchType(r.Header.Get("Content-Type"))
	empty, err := a.scheme.New(c.kind)
	if err != nil {
		return c, err
	}
	list, err := a.scheme.New(gv.WithKind(c.kind.Kind + "List"))
	if err != nil {
		return c, err
	}
	c.empty, c.emptyList, c.object = empty.(client.Object), list.(client.ObjectList), empty.DeepCopyObject().(client.Object)
	c.empty.SetName(c.Name)
	c.empty.SetNamespace(c.Namespace)
	if c.Subresource == "scale" {
		c.object = &autoscalingv1.Scale{}
	}
	query := r.URL.Query()
	if err := errors.Join(
		metav1.Convert_url_Values_To_v1_PatchOptions(&query, &c.write, nil),
		metav1.Convert_url_Values_To_v1_ListOptions(&query, &c.list, nil),
	); err != nil {
		return c, err
	}
	if c.body, err = io.ReadAll(r.Body); err != nil || len(c.body) == 0 || c.Verb == "patch" {
		return c, err
	}
	if c.Verb == "delete" {
		return c, utiljson.Unmarshal(c.body, &c.deletion)
	}
	err = utiljson.Unmarshal(c.body, c.object)
	c.object.SetNamespace(c.Namespace)
	return c, err
}

func (a adapter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := a.serve(w, r); err != nil {
		status := responsewriters.ErrorToAPIStatus(err)
		responsewriters.WriteRawJSON(int(status.Code), status, w)
	}
}

func (a adapter) serve(w http.ResponseWriter, r *http.Request) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the fake panicked: %v", cause)
		}
	}()
	c, err := a.parse(r)
	if err != nil {
		return err
	}
	if c.Verb == "watch" {
		return a.stream(r.Context(), w, c)
	}
	code := http.StatusOK
	if c.Verb == "create" || c.patchType == apitypes.ApplyYAMLPatchType && !a.exists(r.Context(), c) {
		code = http.StatusCreated
	}
	result, err := a.peer.do(r.Context(), c)
	if err != nil {
		return err
	}
	responsewriters.WriteRawJSON(code, a.withKind(result), w)
	return nil
}

func (a adapter) exists(ctx context.Context, c call) bool {
	c.RequestInfo = &request.RequestInfo{Verb: "get", Namespace: c.Namespace, Name: c.Name}
	c.empty = c.empty.DeepCopyObject().(client.Object)
	_, err := a.peer.do(ctx, c)
	return err == nil
}

func (a adapter) withKind(obj runtime.Object) runtime.Object {
	if obj == nil {
		return &metav1.Status{Status: metav1.StatusSuccess}
	}
	obj = obj.DeepCopyObject()
	if kinds, _, err := a.scheme.ObjectKinds(obj); err == nil && !meta.IsListType(obj) {
		obj.GetObjectKind().SetGroupVersionKind(kinds[0])
	}
	return obj
}

func (a adapter) stream(ctx context.Context, w http.ResponseWriter, c call) error {
	events, err := a.peer.watch(ctx, c)
	if err != nil {
		return err
	}
	defer events.Stop()
	w.Header().Set("Content-Type", "application/json")
	for {
		w.(http.Flusher).Flush()
		select {
		case <-ctx.Done():
			return nil
		case event := <-events.ResultChan():
			if err := json.NewEncoder(w).Encode(metav1.WatchEvent{Type: string(event.Type), Object: runtime.RawExtension{Object: a.withKind(event.Object)}}); err != nil {
				return err
			}
		}
	}
}
