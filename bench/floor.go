package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// A floor is the requests that no tool can avoid, sent from this process over a new
// connection. It reads no file, checks nothing and decodes no answer.
var (
	bareLists   = &tool{name: "lists", title: "bare LISTs"}
	bareApplies = &tool{name: "applies", title: "bare applies"}
	bareDeletes = &tool{name: "deletes", title: "bare deletes"}
)

// bareConcurrency is fieldwarden's default.
const bareConcurrency = 32

// object is a manifest in the form in which it is sent.
type object struct {
	// collection is a URL's path, and resource is its name for kubectl.
	collection, resource string
	namespace, name      string
	body                 []byte
}

func (o object) path() string { return o.collection + "/" + o.name }

func (o object) equal(other object) bool {
	return o.path() == other.path() && bytes.Equal(o.body, other.body)
}

func objectsIn(manifests []byte, namespace string) (objects []object, err error) {
	for decoder := utilyaml.NewYAMLToJSONDecoder(bytes.NewReader(manifests)); ; {
		var content unstructured.Unstructured
		if err := decoder.Decode(&content.Object); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		if content.Object == nil {
			continue
		}
		kind := content.GroupVersionKind()
		path := "/apis/" + kind.GroupVersion().String()
		if kind.Group == "" {
			path = "/api/v1"
		}
		home := cmp.Or(content.GetNamespace(), namespace)
		if !slices.Contains([]string{"Namespace", "CustomResourceDefinition", "ClusterRole", "ClusterRoleBinding"}, kind.Kind) {
			path += "/namespaces/" + home
		}
		body, err := content.MarshalJSON()
		if err != nil {
			return nil, err
		}
		resource, _ := meta.UnsafeGuessKindToResource(kind)
		objects = append(objects, object{path + "/" + resource.Resource, resource.GroupResource().String(), home, content.GetName(), body})
	}
}

// bareRequest is one request, and what reads its answer. With no reader the answer is dropped.
type bareRequest struct {
	method, path string
	body         []byte
	// patchType is that of an apply unless it is set.
	patchType types.PatchType
	read      func(io.Reader) error
	// missing is the status 404, as the only good answer.
	missing bool
}

func listsOf(objects []object) (requests []bareRequest) {
	for _, o := range objects {
		if !slices.ContainsFunc(requests, func(r bareRequest) bool { return r.path == o.collection }) {
			requests = append(requests, bareRequest{method: http.MethodGet, path: o.collection})
		}
	}
	return requests
}

func appliesOf(objects []object, query string) (requests []bareRequest) {
	for _, o := range objects {
		requests = append(requests, bareRequest{method: http.MethodPatch, path: o.path() + "?fieldValidation=Ignore&" + query, body: o.body})
	}
	return requests
}

func deletesOf(objects []object) (requests []bareRequest) {
	for _, o := range objects {
		requests = append(requests, bareRequest{method: http.MethodDelete, path: o.path()})
	}
	return requests
}

// floor times some requests.
func (l *lab) floor(ctx context.Context, j job, requests []bareRequest) (sample, error) {
	return l.counting(ctx, func() (sample, error) {
		start := time.Now()
		err := sendAll(ctx, j, requests)
		return sample{Time: time.Since(start)}, err
	})
}

// remove deletes objects, and waits until the CRDs among them have gone.
func remove(ctx context.Context, j job, objects []object) error {
	if err := sendAll(ctx, j, deletesOf(objects)); err != nil {
		return err
	}
	var probes []bareRequest
	for _, o := range objects {
		if o.collection == crds {
			probes = append(probes, bareRequest{method: http.MethodGet, path: o.path(), missing: true})
		}
	}
	return eventually(ctx, j, probes)
}

// eventually repeats some requests until they all succeed.
func eventually(ctx context.Context, j job, requests []bareRequest) error {
	return wait.PollUntilContextTimeout(ctx, time.Second, 2*time.Minute, true, func(ctx context.Context) (bool, error) {
		return sendAll(ctx, j, requests) == nil, nil
	})
}

const crds = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"

func sendAll(ctx context.Context, j job, requests []bareRequest) error {
	config, err := clientcmd.BuildConfigFromFlags("", j.kubeconfig)
	if err != nil {
		return err
	}
	// A dialer of its own keeps client-go from reusing an earlier connection.
	config.Dial, config.DisableCompression = (&net.Dialer{}).DialContext, true
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(bareConcurrency)
	for _, r := range requests {
		group.Go(func() error { return r.send(ctx, client, config.Host) })
	}
	return group.Wait()
}

func (r bareRequest) send(ctx context.Context, client *http.Client, host string) error {
	request, err := http.NewRequestWithContext(ctx, r.method, host+r.path, bytes.NewReader(r.body))
	if err != nil {
		return err
	}
	if r.body != nil {
		request.Header.Set("Content-Type", string(cmp.Or(r.patchType, types.ApplyYAMLPatchType)))
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if r.missing && response.StatusCode != http.StatusNotFound || !r.missing && response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s %s: %s", r.method, r.path, response.Status)
	}
	if r.read != nil {
		return r.read(response.Body)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}
