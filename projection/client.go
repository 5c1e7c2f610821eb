package projection

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/warning"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// backingManager is the projection's name among the owners of a backing object.
const backingManager = "fieldwarden-projection"

// backingClient makes every request for one backing resource. It reads the answers
// itself: the dynamic client would parse each object of a list three times.
type backingClient struct {
	rest     rest.Interface
	resource schema.GroupVersionResource
	served   atomic.Pointer[servedResource]
}

// servedResource is what discovery says of the backing resource.
type servedResource struct {
	metav1.APIResource
	hasStatus bool
}

type backingList struct {
	Metadata metav1.ListMeta  `json:"metadata"`
	Items    []map[string]any `json:"items"`
}

func newRESTClient(config *rest.Config) (rest.Interface, error) {
	config = dynamic.ConfigFor(config)
	config.GroupVersion, config.APIPath = nil, ""
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, runtime.ContentTypeJSON
	config.WarningHandler, config.WarningHandlerWithContext = nil, rest.NoWarnings{}
	config.DisableCompression = true
	config.Timeout = 0 // It would cut watches. Each other request has a deadline.
	if config.QPS == 0 {
		config.QPS = -1 // These are the requests of all users, not of one client.
	}
	return rest.UnversionedRESTClientFor(config)
}

func (c *backingClient) root() string {
	if c.resource.Group == "" {
		return path.Join("/api", c.resource.Version)
	}
	return path.Join("/apis", c.resource.Group, c.resource.Version)
}

func (c *backingClient) request(method, namespace string) *rest.Request {
	request := c.rest.Verb(method).AbsPath(c.root()).NamespaceIfScoped(namespace, namespace != "").Resource(c.resource.Resource)
	if method != http.MethodGet {
		// A repeat of a write that was stored would look like a conflict, and its patch would be applied twice.
		request.MaxRetries(0)
	}
	return request
}

func (c *backingClient) get(ctx context.Context, namespace, name, resourceVersion string) (*unstructured.Unstructured, error) {
	request := c.request(http.MethodGet, namespace).Name(name)
	if resourceVersion != "" {
		request.Param("resourceVersion", resourceVersion)
	}
	return objectFrom(request.Do(ctx))
}

func (c *backingClient) list(ctx context.Context, namespace string, options metav1.ListOptions) (backingList, error) {
	var list backingList
	err := decodeInto(c.collection(namespace, options).Do(ctx), &list)
	return list, err
}

// each visits all objects of the resource, in all namespaces.
func (c *backingClient) each(ctx context.Context, visit func(*unstructured.Unstructured)) error {
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		pageCtx, cancel := context.WithTimeout(ctx, censusTimeout)
		page, err := c.list(pageCtx, "", options)
		cancel()
		if err != nil {
			return err
		}
		for _, item := range page.Items {
			visit(&unstructured.Unstructured{Object: item})
		}
		if options.Continue = page.Metadata.Continue; options.Continue == "" {
			return nil
		}
	}
}

func (c *backingClient) watch(ctx context.Context, namespace string, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	return c.collection(namespace, options).Watch(ctx)
}

func (c *backingClient) collection(namespace string, options metav1.ListOptions) *rest.Request {
	return c.request(http.MethodGet, namespace).SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
}

type writeOptions struct {
	status bool
	dryRun bool
}

// write creates an object that has no resourceVersion, and updates one that has.
func (c *backingClient) write(
	ctx context.Context, object *unstructured.Unstructured, options writeOptions,
) (*unstructured.Unstructured, error) {
	request := c.request(http.MethodPost, object.GetNamespace())
	if object.GetResourceVersion() != "" {
		request = c.request(http.MethodPut, object.GetNamespace()).Name(object.GetName())
	}
	if options.status {
		request.SubResource("status")
	}
	if options.dryRun {
		request.Param("dryRun", metav1.DryRunAll)
	}
	// Strict, so that a value mapped to a field that the backing resource lacks is refused and not lost.
	request.Param("fieldManager", backingManager).Param("fieldValidation", metav1.FieldValidationStrict)
	return send(ctx, request, object.Object)
}

// delete removes exactly this version of object. It returns a Status, or the object if that lingers.
func (c *backingClient) delete(
	ctx context.Context, object *unstructured.Unstructured, policy metav1.DeletionPropagation, dryRun bool,
) (*unstructured.Unstructured, error) {
	options := metav1.DeleteOptions{
		TypeMeta:          metav1.TypeMeta{APIVersion: "v1", Kind: "DeleteOptions"},
		Preconditions:     &metav1.Preconditions{UID: new(object.GetUID()), ResourceVersion: new(object.GetResourceVersion())},
		PropagationPolicy: &policy,
	}
	if dryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	return send(ctx, c.request(http.MethodDelete, object.GetNamespace()).Name(object.GetName()), options)
}

// discover asks until it has had an answer once.
func (c *backingClient) discover(ctx context.Context) (*servedResource, error) {
	if served := c.served.Load(); served != nil {
		return served, nil
	}
	var list metav1.APIResourceList
	if err := decodeInto(c.rest.Get().AbsPath(c.root()).Do(ctx), &list); err != nil {
		return nil, err
	}
	served := &servedResource{}
	for _, resource := range list.APIResources {
		switch resource.Name {
		case c.resource.Resource:
			served.APIResource = resource
		case c.resource.Resource + "/status":
			served.hasStatus = true
		}
	}
	if served.Name == "" {
		return nil, apierrors.NewGenericServerResponse(http.StatusNotFound, http.MethodGet, c.resource.GroupResource(), "", "", 0, false)
	}
	c.served.Store(served)
	return served, nil
}

func send(ctx context.Context, request *rest.Request, body any) (*unstructured.Unstructured, error) {
	data, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	result := request.SetHeader("Content-Type", runtime.ContentTypeJSON).Body(data).Do(ctx)
	for _, w := range result.Warnings() {
		warning.AddWarning(ctx, "", w.Text)
	}
	return objectFrom(result)
}

func objectFrom(result rest.Result) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	if err := decodeInto(result, &object.Object); err != nil {
		return nil, err
	}
	return object, nil
}

func decodeInto(result rest.Result, out any) error {
	if err := result.Error(); err != nil {
		return err
	}
	data, _ := result.Raw() // The error is the one above.
	if err := json.Unmarshal(data, out); err != nil {
		return fmt.Errorf("decoding the answer: %w", err)
	}
	return nil
}
