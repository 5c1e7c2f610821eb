// Package platform is a hand-written aggregated API for tests. It serves Redis over HelmReleases as
// platforms such as Cozystack do: a rest.Storage with Go types, which prefixes labels and annotations,
// gives a view the uid of its release, and fills in defaults on each read.
package platform

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/emicklei/go-restful/v3"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/controller/openapi/builder"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/apiserver/pkg/endpoints"
	"k8s.io/apiserver/pkg/endpoints/filters"
	"k8s.io/apiserver/pkg/endpoints/request"
	registry "k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// GroupVersion is that of Redis.
var GroupVersion = schema.GroupVersion{Group: "apps.cozystack.io", Version: "v1alpha1"}

// Redis is the view.
type Redis struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              Spec `json:"spec,omitzero"`
}

// Spec is stored as the values of a release.
type Spec struct {
	Replicas int64  `json:"replicas,omitempty"`
	Size     string `json:"size,omitempty"`
}

// RedisList is a list of views.
type RedisList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Redis `json:"items"`
}

// DeepCopyObject implements [runtime.Object].
func (r *Redis) DeepCopyObject() runtime.Object {
	return &Redis{TypeMeta: r.TypeMeta, ObjectMeta: *r.DeepCopy(), Spec: r.Spec}
}

// DeepCopyObject implements [runtime.Object].
func (l *RedisList) DeepCopyObject() runtime.Object {
	copied := &RedisList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy(), Items: []Redis{}}
	for _, item := range l.Items {
		copied.Items = append(copied.Items, *item.DeepCopyObject().(*Redis))
	}
	return copied
}

const definition = `{"spec": {"group": "apps.cozystack.io", "scope": "Namespaced",
	"names": {"kind": "Redis", "listKind": "RedisList", "plural": "redises"},
	"versions": [{"name": "v1alpha1", "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": {"type": "object",
		"properties": {"replicas": {"type": "integer"}, "size": {"type": "string"}}}}}}}]}}`

// Options choose how the API behaves.
type Options struct {
	// ForgetOwners drops the owners from each write, as a platform does before it uses package owners.
	ForgetOwners bool
}

// NewHandler returns the API, which reaches HelmReleases with backing. It does not authenticate.
func NewHandler(backing *rest.Config, options Options) (http.Handler, error) {
	client, err := dynamic.NewForConfig(backing)
	if err != nil {
		return nil, err
	}
	types, err := mergeSchema()
	if err != nil {
		return nil, err
	}
	scheme, core := runtime.NewScheme(), schema.GroupVersion{Version: "v1"}
	scheme.AddKnownTypes(GroupVersion, &Redis{}, &RedisList{})
	scheme.AddKnownTypes(schema.GroupVersion{Group: GroupVersion.Group, Version: runtime.APIVersionInternal}, &Redis{}, &RedisList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	metav1.AddToGroupVersion(scheme, core)
	api := endpoints.APIGroupVersion{
		Root: "/apis", GroupVersion: GroupVersion, OptionsExternalVersion: &core,
		Storage:    map[string]registry.Storage{"redises": newStorage(client, types, options)},
		Serializer: serializer.NewCodecFactory(scheme), ParameterCodec: runtime.NewParameterCodec(scheme),
		Typer: scheme, Creater: scheme, Convertor: scheme, ConvertabilityChecker: scheme, Defaulter: scheme, UnsafeConvertor: scheme,
		Namer: meta.NewAccessor(), TypeConverter: types, EquivalentResourceRegistry: runtime.NewEquivalentResourceRegistry(),
		Authorizer: authorizerfactory.NewAlwaysAllowAuthorizer(), Admit: admission.NewChainHandler(), MinRequestTimeout: time.Hour,
	}
	container := restful.NewContainer()
	container.Router(restful.CurlyRouter{})
	if _, _, err := api.InstallREST(container); err != nil {
		return nil, err
	}
	resolver := &request.RequestInfoFactory{APIPrefixes: sets.NewString("apis")}
	return filters.WithAuditInit(filters.WithRequestInfo(filters.WithWarningRecorder(container), resolver)), nil
}

func mergeSchema() (managedfields.TypeConverter, error) {
	var crd apiextensionsv1.CustomResourceDefinition
	if err := json.Unmarshal([]byte(definition), &crd); err != nil {
		return nil, err
	}
	document, err := builder.BuildOpenAPIV3(&crd, GroupVersion.Version, builder.Options{})
	if err != nil {
		return nil, err
	}
	return managedfields.NewTypeConverter(document.Components.Schemas, false)
}
