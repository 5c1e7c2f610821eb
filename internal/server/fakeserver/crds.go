package fakeserver

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/fieldwarden/fieldwarden/internal/server/crdserver"
)

const crdsPath = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"

var crdResource = apiextensionsv1.Resource("customresourcedefinitions")

// crdController does, in step with each write, what upstream's naming, establishing and finalizing controllers do.
type crdController struct {
	server      *Server
	terminating atomic.Bool // some CRD waits for its objects to go

	mu      sync.RWMutex
	known   map[string]*definition // what is served, by CRD name
	settled map[string]int64       // the revision at which each stored CRD was last acted on
}

// definition is a CRD that is being served.
type definition struct {
	crd        *apiextensionsv1.CustomResourceDefinition
	declared   bool
	stored     bool // it is an object of the CRD API
	endWatches context.CancelFunc
}

func (c *crdController) concernedWith(info *request.RequestInfo) bool {
	return c.terminating.Load() || info.APIGroup == crdResource.Group
}

func (c *crdController) find(kind schema.GroupKind) *definition {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.findLocked(kind)
}

func (c *crdController) findLocked(kind schema.GroupKind) *definition {
	for _, known := range c.known {
		if known.crd.Spec.Group == kind.Group && known.crd.Spec.Names.Kind == kind.Kind {
			return known
		}
	}
	return nil
}

// serve ends the watches that an older schema was serving, as a real server does.
func (c *crdController) serve(d *definition, resource crdserver.Resource) {
	if rival := c.findLocked(schema.GroupKind{Group: d.crd.Spec.Group, Kind: d.crd.Spec.Names.Kind}); rival != nil && rival.crd.Name != d.crd.Name {
		c.remove(rival.crd.Name)
	}
	resource.CRD = d.crd
	earlier := c.known[d.crd.Name]
	if d.stored {
		var retired context.Context
		retired, d.endWatches = context.WithCancel(context.Background())
		resource.Wrap = endingWatches(retired)
	}
	c.known[d.crd.Name] = d
	c.server.custom.Set(resource)
	if earlier != nil && earlier.stored && d.crd.DeletionTimestamp == nil {
		earlier.endWatches()
	}
}

func (c *crdController) remove(name string) {
	delete(c.known, name)
	c.server.custom.Remove(name)
}

func endingWatches(retired context.Context) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if info, _ := request.RequestInfoFrom(r.Context()); info.Verb == "watch" {
				ctx, cancel := context.WithCancel(r.Context())
				defer cancel()
				defer context.AfterFunc(retired, cancel)()
				r = r.WithContext(ctx)
			}
			next.ServeHTTP(w, r)
		})
	}
}

// settle brings what is served into line with the stored CRDs.
func (c *crdController) settle(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.removeDeleted()
	for {
		// A CRD that goes frees its names for another.
		if err := c.settleChanged(ctx); err != nil || !c.removeDeleted() {
			return err
		}
	}
}

func (c *crdController) settleChanged(ctx context.Context) error {
	terminating := false
	defer func() { c.terminating.Store(terminating) }()
	stored, settled := c.storedRevisions(), map[string]int64{}
	defer func() { c.settled = settled }()
	for _, name := range slices.Sorted(maps.Keys(stored)) {
		if c.settled[name] == stored[name] {
			settled[name] = stored[name]
			continue
		}
		crd, err := c.settleOne(ctx, name)
		switch {
		case apierrors.IsNotFound(err), apierrors.IsConflict(err): // the write that got in between will settle it
		case err != nil:
			return fmt.Errorf("establishing %s: %w", name, err)
		case crd.DeletionTimestamp != nil:
			terminating = true
		case apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.NamesAccepted):
			settled[name] = revisionOf(crd.ResourceVersion)
		}
	}
	return nil
}

func (c *crdController) storedRevisions() map[string]int64 {
	byName := map[string]int64{}
	for key, revision := range c.server.db.Revisions(crdserver.KeyPrefix(crdResource)) {
		byName[path.Base(key)] = revision
	}
	return byName
}

func (c *crdController) removeDeleted() (removed bool) {
	stored := c.storedRevisions()
	for name, known := range c.known {
		if known.stored && stored[name] == 0 {
			c.remove(name)
			removed = true
		}
	}
	return removed
}

func (c *crdController) settleOne(ctx context.Context, name string) (*apiextensionsv1.CustomResourceDefinition, error) {
	crd := &apiextensionsv1.CustomResourceDefinition{}
	if err := c.server.do(ctx, http.MethodGet, path.Join(crdsPath, name), nil, crd); err != nil {
		return nil, err
	}
	if len(crd.Spec.Versions) == 0 {
		return crd, nil // a fixture that only has a name
	}
	before := crd.DeepCopy()
	if c.establish(crd) {
		c.serveStored(crd)
	}
	if crd.DeletionTimestamp != nil {
		if err := c.finalize(ctx, crd); err != nil {
			return nil, err
		}
	}
	if equality.Semantic.DeepEqual(before, crd) {
		return crd, nil
	}
	written := &apiextensionsv1.CustomResourceDefinition{}
	return written, c.server.do(ctx, http.MethodPut, path.Join(crdsPath, name, "status"), crd, written)
}

func (c *crdController) serveStored(crd *apiextensionsv1.CustomResourceDefinition) {
	if known := c.known[crd.Name]; known != nil && known.crd.UID == crd.UID && known.crd.Generation == crd.Generation &&
		known.crd.DeletionTimestamp.Equal(crd.DeletionTimestamp) {
		return
	}
	c.serve(&definition{crd: crd.DeepCopy(), stored: true}, c.server.inMemory())
}

// finalize deletes a CRD's objects, and lets the CRD go when the last has.
func (c *crdController) finalize(ctx context.Context, crd *apiextensionsv1.CustomResourceDefinition) error {
	c.terminating.Store(true) // before the count below, so that a write after it settles again
	prefix := crdserver.KeyPrefix(schema.GroupResource{Group: crd.Spec.Group, Resource: crd.Spec.Names.Plural})
	if version, ok := workingVersion(crd); ok {
		for key := range c.server.db.Revisions(prefix) {
			namespace, name := path.Split(key[len(prefix)+1:])
			if namespace != "" {
				namespace = "namespaces/" + namespace
			}
			url := path.Join("/apis", crd.Spec.Group, version, namespace, crd.Spec.Names.Plural, name)
			if err := c.server.do(ctx, http.MethodDelete, url, nil, nil); err != nil && !apierrors.IsNotFound(err) {
				return err
			}
		}
		if c.server.db.Count(prefix) > 0 {
			return nil
		}
	}
	apihelpers.CRDRemoveFinalizer(crd, apiextensionsv1.CustomResourceCleanupFinalizer)
	return nil
}

// workingVersion returns a served version for the server's own requests. It prefers the stored one, which needs no conversion webhook.
func workingVersion(crd *apiextensionsv1.CustomResourceDefinition) (name string, ok bool) {
	for _, v := range crd.Spec.Versions {
		if v.Served && (v.Storage || !ok) {
			name, ok = v.Name, true
		}
	}
	return name, ok
}
