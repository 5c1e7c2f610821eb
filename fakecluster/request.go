package fakecluster

import (
	"bytes"
	"io"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/endpoints/request"
	"sigs.k8s.io/yaml"

	"github.com/fieldwarden/fieldwarden/internal/server/crdserver"
)

// Request is a request that the cluster received.
type Request struct {
	// Verb is get, list, watch, create, update, patch, delete or deletecollection. An apply is a patch.
	Verb           string
	Group, Version string
	// Resource is written as in RBAC: "deployments", or "deployments/status". It is empty for discovery and OpenAPI.
	Resource string
	// Name is also set for a create, from its body.
	Namespace, Name string
	// FieldManager is empty if the request named none.
	FieldManager string
	PatchType    types.PatchType
	DryRun       bool
	// URI is the path and the query.
	URI string
	// Body is as it was sent, which is protobuf for some clients of built-in kinds.
	Body []byte
	// Code is the HTTP status of the answer, and zero until there is one.
	Code int
}

// String returns the verb and its target, such as "patch deployments/status shop/web".
func (r Request) String() string {
	if r.Resource == "" {
		return r.Verb + " " + r.URI
	}
	return strings.TrimSpace(r.Verb + " " + r.Resource + " " + strings.Trim(r.Namespace+"/"+r.Name, "/"))
}

// describe reads the body, and puts it back for the handler.
func describe(r *http.Request) (Request, error) {
	body, err := io.ReadAll(io.LimitReader(r.Body, crdserver.MaxRequestBodyBytes+1))
	if err != nil {
		return Request{}, err
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	info, _ := request.RequestInfoFrom(r.Context())
	query := r.URL.Query()
	described := Request{
		Verb: info.Verb, Group: info.APIGroup, Version: info.APIVersion,
		Resource: strings.TrimSuffix(info.Resource+"/"+info.Subresource, "/"), Namespace: info.Namespace, Name: info.Name,
		FieldManager: query.Get("fieldManager"), DryRun: query.Has("dryRun"), URI: r.URL.RequestURI(),
	}
	if len(body) > 0 {
		described.Body = body
	}
	if info.Resource == "namespaces" && info.APIGroup == "" {
		described.Namespace = "" // upstream counts a namespace as inside itself
	}
	switch {
	case info.Verb == "patch":
		mediaType, _, _ := strings.Cut(r.Header.Get("Content-Type"), ";")
		described.PatchType = types.PatchType(mediaType)
	case info.Verb == "create" && info.Name == "":
		var head metav1.PartialObjectMetadata
		peek(body, &head)
		described.Name = head.Name
	case r.Method == http.MethodDelete:
		var options metav1.DeleteOptions
		peek(body, &options)
		described.DryRun = described.DryRun || len(options.DryRun) > 0
	}
	return described, nil
}

// peek decodes what it can. The handler tells the client of a body that is bad.
func peek(body []byte, into interface{ Unmarshal([]byte) error }) {
	var envelope runtime.Unknown
	if _, _, err := protobuf.NewSerializer(nil, nil).Decode(body, nil, &envelope); err == nil {
		_ = into.Unmarshal(envelope.Raw)
		return
	}
	_ = yaml.Unmarshal(body, into)
}
