package crdserver

import (
	"bytes"
	"crypto/sha512"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/controller/openapi/builder"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/kube-openapi/pkg/cached"
	"k8s.io/kube-openapi/pkg/handler"
	"k8s.io/kube-openapi/pkg/handler3"
	"k8s.io/kube-openapi/pkg/spec3"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

const protobufV3 = "application/com.github.proto-openapi.spec.v3"

// Document is an OpenAPI v3 document that is built on demand. Its hash comes
// apart from its text, so that the index need not build every document, as
// upstream's does.
type Document struct {
	Hash func() (string, error)
	JSON func() ([]byte, error)
}

// documentCache carries documents from one catalog to the next, so that a new CRD rebuilds only its own group's.
type documentCache struct {
	mu   sync.Mutex
	last map[schema.GroupVersion]cachedDocument
}

type cachedDocument struct {
	Document
	crds []*apiextensionsv1.CustomResourceDefinition // a changed CRD has a new address
}

// update returns the document of each group version, and forgets all others.
func (c *documentCache) update(served map[schema.GroupVersion][]*apiextensionsv1.CustomResourceDefinition) map[schema.GroupVersion]cachedDocument {
	c.mu.Lock()
	defer c.mu.Unlock()
	documents := make(map[schema.GroupVersion]cachedDocument, len(served))
	for gv, crds := range served {
		document := c.last[gv]
		if !slices.Equal(document.crds, crds) {
			document = cachedDocument{Document: customDocument(crds, gv.Version), crds: crds}
		}
		documents[gv] = document
	}
	c.last = documents
	return documents
}

func customDocument(crds []*apiextensionsv1.CustomResourceDefinition, version string) Document {
	text := sync.OnceValues(func() ([]byte, error) {
		specs := make([]*spec3.OpenAPI, len(crds))
		for i, crd := range crds {
			var err error
			if specs[i], err = builder.BuildOpenAPIV3(crd, version, builder.Options{IncludeSelectableFields: true}); err != nil {
				return nil, fmt.Errorf("describing %s: %w", crd.Name, err)
			}
		}
		merged, err := builder.MergeSpecsV3(specs...)
		if err != nil {
			return nil, err
		}
		return json.Marshal(merged)
	})
	return Document{JSON: text, Hash: sync.OnceValues(func() (string, error) {
		data, err := text()
		return digest(data), err
	})}
}

func (c *catalog) addOpenAPIV3(versions []GroupVersion) {
	for _, gv := range versions {
		c.routes["/openapi/v3"+rootPath(gv.GroupVersion)] = reportingErrors(gv.OpenAPIV3.serve)
	}
	c.routes["/openapi/v3"] = reportingErrors(func(w http.ResponseWriter, r *http.Request) error {
		index := handler3.OpenAPIV3Discovery{Paths: map[string]handler3.OpenAPIV3DiscoveryGroupVersion{}}
		for _, gv := range versions {
			hash, err := gv.OpenAPIV3.Hash()
			if err != nil {
				return err
			}
			root := rootPath(gv.GroupVersion)
			index.Paths[root[1:]] = handler3.OpenAPIV3DiscoveryGroupVersion{ServerRelativeURL: "/openapi/v3" + root + "?hash=" + hash}
		}
		data, err := json.Marshal(index)
		if err != nil {
			return err
		}
		serveBytes(w, r, "application/json", digest(data), data)
		return nil
	})
}

func (d Document) serve(w http.ResponseWriter, r *http.Request) error {
	hash, err := d.Hash()
	if err != nil {
		return err
	}
	asked := r.URL.Query().Get("hash")
	if asked != "" && asked != hash {
		w.Header().Set("Location", r.URL.Path+"?hash="+hash)
		w.WriteHeader(http.StatusMovedPermanently)
		return nil
	}
	data, err := d.JSON()
	if err != nil {
		return err
	}
	contentType := "application/json"
	if strings.HasPrefix(r.Header.Get("Accept"), protobufV3) {
		contentType = protobufV3 + ".v1.0+protobuf"
		if data, err = handler3.ToV3ProtoBinary(data); err != nil {
			return err
		}
	}
	w.Header().Set("Vary", "Accept")
	if asked != "" {
		w.Header().Set("Cache-Control", "public, immutable")
		w.Header().Set("Expires", time.Now().AddDate(1, 0, 0).UTC().Format(http.TimeFormat))
	}
	serveBytes(w, r, contentType, hash, data)
	return nil
}

func digest(data []byte) string { return fmt.Sprintf("%X", sha512.Sum512(data)) }

func serveBytes(w http.ResponseWriter, r *http.Request, contentType, etag string, data []byte) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Etag", strconv.Quote(etag))
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
}

func reportingErrors(serve func(http.ResponseWriter, *http.Request) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := serve(w, r); err != nil {
			WriteError(w, r, apierrors.NewInternalError(err))
		}
	})
}

func (c *catalog) addOpenAPIV2(builtin func() (*spec.Swagger, error), resources []*servedResource) {
	document := cached.Once(cached.Func(func() (*spec.Swagger, string, error) {
		merged, err := buildOpenAPIV2(builtin, resources)
		return merged, "fixed", err
	}))
	handler.NewOpenAPIServiceLazy(document).RegisterOpenAPIVersionedService("/openapi/v2", c)
}

// Handle lets upstream's OpenAPI v2 service add its route.
func (c *catalog) Handle(path string, h http.Handler) { c.routes[path] = h }

func buildOpenAPIV2(builtin func() (*spec.Swagger, error), resources []*servedResource) (*spec.Swagger, error) {
	base := &spec.Swagger{SwaggerProps: spec.SwaggerProps{
		Swagger: "2.0",
		Info:    &spec.Info{InfoProps: spec.InfoProps{Title: "Kubernetes", Version: "unversioned"}},
		Paths:   &spec.Paths{},
	}}
	if builtin != nil {
		var err error
		if base, err = builtin(); err != nil {
			return nil, err
		}
	}
	var specs []*spec.Swagger
	for _, resource := range resources {
		versions, err := resource.openAPIV2()
		if err != nil {
			return nil, err
		}
		specs = append(specs, versions...)
	}
	return builder.MergeSpecs(base, specs...)
}

func describeV2(crd *apiextensionsv1.CustomResourceDefinition) (specs []*spec.Swagger, err error) {
	for _, v := range crd.Spec.Versions {
		if !v.Served {
			continue
		}
		one, err := builder.BuildOpenAPIV2(crd, v.Name, builder.Options{V2: true, IncludeSelectableFields: true})
		if err != nil {
			return nil, fmt.Errorf("describing %s: %w", crd.Name, err)
		}
		one.Definitions = handler.PruneDefaults(one.Definitions)
		specs = append(specs, one)
	}
	return specs, nil
}
