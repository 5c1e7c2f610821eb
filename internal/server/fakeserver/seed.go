package fakeserver

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apiserver/pkg/storage/names"

	"github.com/fieldwarden/fieldwarden/internal/server/builtin"
	"github.com/fieldwarden/fieldwarden/internal/server/crdserver"
)

// seedRevision is the resourceVersion of a seed that brings none. It is the one that controller-runtime's fake gives.
const seedRevision = 999

var errSeededTwice = errors.New("it is given twice")

// revisionOf returns zero for text that is no revision, or leaves too little room to count on from.
func revisionOf(resourceVersion string) int64 {
	revision, err := strconv.ParseInt(resourceVersion, 10, 63)
	if err != nil {
		return 0
	}
	return max(revision, 0)
}

// Seed stores an object as it is, without validation, and fills in obj what its metadata lacks.
// It ends the open watches, so it is for the time before the first client.
func (s *Server) Seed(obj *unstructured.Unstructured) error {
	kind, ok := s.Find(obj.GroupVersionKind())
	if !ok {
		return fmt.Errorf("the kind %s is not served in %s: load its CRD", obj.GetKind(), obj.GetAPIVersion())
	}
	revision := cmp.Or(revisionOf(obj.GetResourceVersion()), seedRevision)
	prefix, data, err := encodeSeed(obj, kind)
	if err != nil {
		return err
	}
	obj.SetResourceVersion(strconv.FormatInt(revision, 10))
	if !s.db.Load(prefix, path.Join(prefix, obj.GetNamespace(), obj.GetName()), data, revision) {
		return errSeededTwice
	}
	return nil
}

// encodeSeed completes an object, and returns it as the storage holds it, with the prefix of its resource.
func encodeSeed(obj *unstructured.Unstructured, kind Kind) (prefix string, data []byte, err error) {
	if err := completeMetadata(obj, kind); err != nil {
		return "", nil, err
	}
	obj.SetResourceVersion("")
	if data, err = obj.MarshalJSON(); err != nil {
		return "", nil, err
	}
	resource := kind.groupResource()
	if builtinResource, ok := builtin.ResourceFor(kind.GroupVersionKind); ok {
		resource, data, err = builtinResource.Stored(data)
	}
	return crdserver.KeyPrefix(resource), data, err
}

func completeMetadata(obj *unstructured.Unstructured, kind Kind) error {
	metadata, found, err := objectmeta.GetObjectMeta(obj.Object, false)
	if err != nil {
		return fmt.Errorf("metadata: %w", err)
	}
	if !found || metadata.Name == "" && metadata.GenerateName == "" {
		return errors.New("it has no name")
	}
	if metadata.Name == "" {
		metadata.Name = names.SimpleNameGenerator.GenerateName(metadata.GenerateName)
	}
	if !kind.Namespaced {
		metadata.Namespace = ""
	} else if metadata.Namespace == "" {
		metadata.Namespace = metav1.NamespaceDefault
	}
	for _, segment := range []string{metadata.Name, metadata.Namespace} {
		if problems := content.IsPathSegmentName(segment); len(problems) > 0 {
			return fmt.Errorf("no URL can name it: %q %s", segment, strings.Join(problems, ", "))
		}
	}
	if err := managedfields.ValidateManagedFields(metadata.ManagedFields); err != nil {
		return fmt.Errorf("metadata.managedFields: %w", err)
	}
	if metadata.UID == "" {
		metadata.UID = uuid.NewUUID()
	}
	if metadata.CreationTimestamp.IsZero() {
		metadata.CreationTimestamp = metav1.Now()
	}
	if _, isBuiltin := builtin.ResourceFor(kind.GroupVersionKind); !isBuiltin && metadata.Generation == 0 {
		metadata.Generation = 1
	}
	return objectmeta.SetObjectMeta(obj.Object, metadata)
}

// AddCRDs validates CRDs as a server would, stores them and serves their kinds. Like [Server.Seed], it ends the open watches.
func (s *Server) AddCRDs(ctx context.Context, crds ...*apiextensionsv1.CustomResourceDefinition) error {
	for _, crd := range crds {
		if err := s.addCRD(ctx, crd.DeepCopy()); err != nil {
			return fmt.Errorf("CustomResourceDefinition %q: %w", crd.Name, err)
		}
	}
	return nil
}

var crdKind = schema.GroupVersionKind{Group: crdResource.Group, Version: "v1", Kind: "CustomResourceDefinition"}

func (s *Server) addCRD(ctx context.Context, crd *apiextensionsv1.CustomResourceDefinition) error {
	if err := validateOnce(ctx, crd); err != nil {
		return err
	}
	apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(crd)
	crd.SetGroupVersionKind(crdKind)
	crd.Generation = max(crd.Generation, 1)
	if version, err := apihelpers.GetCRDStorageVersion(crd); err == nil && !apihelpers.IsStoredVersion(crd, version) {
		crd.Status.StoredVersions = append(crd.Status.StoredVersions, version)
	}
	s.crds.mu.Lock()
	defer s.crds.mu.Unlock()
	if !s.crds.establish(crd) {
		return errors.New(apihelpers.FindCRDCondition(crd, apiextensionsv1.NamesAccepted).Message + " by another CRD of its group")
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(crd)
	if err != nil {
		return err
	}
	obj := &unstructured.Unstructured{Object: fields}
	if err := s.Seed(obj); err != nil {
		return err
	}
	crd.UID = obj.GetUID()
	s.crds.serveStored(crd)
	return nil
}

// validCRDs holds the digests of CRDs that passed. Tests load the same ones again and again,
// and compiling their CEL rules would be most of a start.
var validCRDs sync.Map

func validateOnce(ctx context.Context, crd *apiextensionsv1.CustomResourceDefinition) error {
	text, err := json.Marshal(crd)
	if err != nil {
		return err
	}
	digest := sha256.Sum256(text)
	if _, passed := validCRDs.Load(digest); passed {
		return nil
	}
	if errs := crdserver.Validate(ctx, crd); len(errs) > 0 {
		return errs.ToAggregate()
	}
	validCRDs.Store(digest, true)
	return nil
}
