package inspect

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/deployer"
	"github.com/fieldwarden/fieldwarden/internal/helmstore"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

type releaseID struct{ namespace, name string }

func (id releaseID) String() string { return id.namespace + "/" + id.name }

// releaseOf returns the Helm release that deploys an object. The annotations alone do not
// say so: they stay when another tool takes the object over, and controllers copy them.
func releaseOf(subject *deployer.Subject) (id releaseID, found bool) {
	annotations := tree.Field[tree.Map](subject.Content, "metadata", "annotations")
	id = releaseID{tree.Field[string](annotations, "meta.helm.sh/release-namespace"), tree.Field[string](annotations, "meta.helm.sh/release-name")}
	if id.name == "" || subject.Operated {
		return id, false
	}
	name := subject.LikelyDeployer()
	for _, mark := range subject.Marks() {
		if mark.Type == plan.ToolOwner && mark.Name == "helm" && (mark.Is(name) || len(subject.Entries) == 0) {
			return id, true
		}
	}
	return id, false
}

// An objectID names an object in whatever API version.
type objectID struct {
	kind            schema.GroupKind
	namespace, name string
}

func idOf(ref plan.Ref) objectID {
	return objectID{ref.GroupVersionKind().GroupKind(), ref.Namespace, ref.Name}
}

// A release holds its manifests as JSON, which takes a tenth of the memory.
type release struct {
	manifests map[objectID][]byte
	// gap is why there are none.
	gap string
}

// releases reads each of Helm's records once. It is safe for concurrent use.
type releases struct {
	cluster *cluster.Cluster
	read    sync.Map // from releaseID to func() release
}

func (r *releases) get(ctx context.Context, id releaseID) release {
	load, _ := r.read.LoadOrStore(id, sync.OnceValue(func() release { return r.load(ctx, id) }))
	once, _ := load.(func() release)
	return once()
}

func (r *releases) load(ctx context.Context, id releaseID) release {
	record, err := helmstore.Deployed(ctx, r.cluster, id.namespace, id.name)
	unsettled := false
	if record != nil {
		unsettled, err = helmstore.HasLater(ctx, r.cluster, record)
	}
	switch {
	case apierrors.IsForbidden(err):
		return release{gap: "you may not read Helm's release records, which are Secrets"}
	case err != nil:
		return release{gap: err.Error()}
	case record == nil:
		return release{gap: fmt.Sprintf("the Helm release %s has no deployed record in its namespace", id)}
	case unsettled:
		return release{gap: fmt.Sprintf("an upgrade of the Helm release %s has failed or is under way", id)}
	}
	found := release{manifests: map[objectID][]byte{}}
	for _, manifest := range record.Manifests {
		ref := ownership.RefOf(manifest)
		ref.Namespace = cmp.Or(ref.Namespace, id.namespace)
		text, _ := json.Marshal(manifest) // It was decoded from JSON.
		found.manifests[idOf(ref)] = text
		// The record does not say which kinds have namespaces.
		ref.Namespace = ""
		found.manifests[idOf(ref)] = text
	}
	return found
}

// manifest returns what the release holds for an object, or nil.
func (r release) manifest(object plan.Ref) (content tree.Map) {
	if utiljson.Unmarshal(r.manifests[idOf(object)], &content) != nil {
		return nil
	}
	return content
}

// agrees reports whether two readings of a release hold the same for an object.
func (r release) agrees(other release, object plan.Ref) bool {
	return bytes.Equal(r.manifests[idOf(object)], other.manifests[idOf(object)])
}
