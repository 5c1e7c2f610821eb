package fakecluster

import (
	"encoding/json"
	"net/http"
	"strings"
	"sync"

	authenticationv1 "k8s.io/api/authentication/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/fieldwarden/fieldwarden/internal/server/fakeserver"
)

// clusterClient hands each call to a real controller-runtime client for the call's kind.
//
// One real client for all kinds would not do. Schemes that were written for the fake client
// often lack the option types that requests need, and a made CRD may change its scope.
type clusterClient struct {
	kinds   *kindFinder
	scheme  *runtime.Scheme
	mapper  meta.RESTMapper
	indexes map[indexKey]index
	config  *rest.Config
	http    *http.Client

	mu     sync.Mutex
	byKind map[fakeserver.Kind]client.WithWatch
}

func newClient(kinds *kindFinder) (client.WithWatch, error) {
	c := &clusterClient{
		kinds: kinds, scheme: kinds.settings.schemeOrDefault(), config: kinds.server.Config(),
		byKind: map[fakeserver.Kind]client.WithWatch{},
	}
	c.config.ContentType = runtime.ContentTypeJSON // made CRDs do not speak protobuf, even for client-go's types
	c.config.WarningHandler = rest.NoWarnings{}
	c.config.UserAgent = rest.DefaultKubernetesUserAgent()
	var err error
	if c.http, err = rest.HTTPClientFor(c.config); err != nil {
		return nil, err
	}
	if c.mapper, err = apiutil.NewDynamicRESTMapper(c.config, c.http); err != nil {
		return nil, err
	}
	builder := kinds.settings.builder
	if builder == nil {
		return c, nil
	}
	if builder.mapper != nil {
		c.mapper = builder.mapper
	}
	if c.indexes, err = resolveIndexes(builder.indexes, c.scheme); err != nil || builder.interceptors == nil {
		return c, err
	}
	return interceptor.NewClient(c, *builder.interceptors), nil
}

func (c *clusterClient) forObject(obj runtime.Object, namespace string) (client.WithWatch, error) {
	gvk, err := c.GroupVersionKindFor(obj)
	if err != nil {
		return nil, err
	}
	return c.forKind(gvk, hintOf(namespace))
}

func (c *clusterClient) forList(list client.ObjectList, namespace string) (client.WithWatch, schema.GroupVersionKind, error) {
	gvk, err := c.GroupVersionKindFor(list)
	if err != nil {
		return nil, gvk, err
	}
	gvk.Kind = strings.TrimSuffix(gvk.Kind, "List")
	inner, err := c.forKind(gvk, collectionHint(namespace))
	return inner, gvk, err
}

// collectionHint allows for a call with no namespace being one across all namespaces.
func collectionHint(namespace string) scopeHint {
	if namespace == "" {
		return noHint
	}
	return looksNamespaced
}

func (c *clusterClient) forConfiguration(obj runtime.ApplyConfiguration) (client.WithWatch, error) {
	var head metav1.PartialObjectMetadata
	text, err := json.Marshal(obj)
	if err == nil {
		err = json.Unmarshal(text, &head)
	}
	if err != nil {
		return nil, err
	}
	return c.forObject(&head, head.Namespace)
}

func (c *clusterClient) forKind(gvk schema.GroupVersionKind, hint scopeHint) (client.WithWatch, error) {
	kind, ok := c.kinds.find(gvk, hint)
	if !ok {
		return nil, &meta.NoKindMatchError{GroupKind: gvk.GroupKind(), SearchedVersions: []string{gvk.Version}}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if inner, ok := c.byKind[kind]; ok {
		return inner, nil
	}
	scope := meta.RESTScopeRoot
	if kind.Namespaced {
		scope = meta.RESTScopeNamespace
	}
	mapper := meta.NewDefaultRESTMapper([]schema.GroupVersion{gvk.GroupVersion()})
	mapper.AddSpecific(gvk, gvk.GroupVersion().WithResource(kind.Plural), gvk.GroupVersion().WithResource(strings.ToLower(gvk.Kind)), scope)
	inner, err := client.NewWithWatch(c.config, client.Options{HTTPClient: c.http, Scheme: c.schemeFor(gvk), Mapper: mapper, Log: klog.Background()})
	if err == nil {
		c.byKind[kind] = inner
	}
	return inner, err
}

// schemeFor returns a scheme with one kind, its list, and what its requests and subresources send.
func (c *clusterClient) schemeFor(gvk schema.GroupVersionKind) *runtime.Scheme {
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, gvk.GroupVersion())
	scheme.AddKnownTypes(autoscalingv1.SchemeGroupVersion, &autoscalingv1.Scale{})
	scheme.AddKnownTypes(policyv1.SchemeGroupVersion, &policyv1.Eviction{})
	scheme.AddKnownTypes(corev1.SchemeGroupVersion, &corev1.Binding{})
	scheme.AddKnownTypes(authenticationv1.SchemeGroupVersion, &authenticationv1.TokenRequest{})
	for _, kind := range []schema.GroupVersionKind{gvk, gvk.GroupVersion().WithKind(gvk.Kind + "List")} {
		if obj, err := c.scheme.New(kind); err == nil {
			scheme.AddKnownTypeWithName(kind, obj)
		}
	}
	return scheme
}

func (c *clusterClient) Scheme() *runtime.Scheme     { return c.scheme }
func (c *clusterClient) RESTMapper() meta.RESTMapper { return c.mapper }

func (c *clusterClient) GroupVersionKindFor(obj runtime.Object) (schema.GroupVersionKind, error) {
	return apiutil.GVKForObject(obj, c.scheme)
}

func (c *clusterClient) IsObjectNamespaced(obj runtime.Object) (bool, error) {
	gvk, err := c.GroupVersionKindFor(obj)
	if err != nil {
		return false, err
	}
	inner, err := c.forKind(gvk, noHint)
	if err != nil {
		return false, err
	}
	return inner.IsObjectNamespaced(obj)
}
