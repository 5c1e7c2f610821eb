package projection

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// Dependent is an object whose owner the garbage collector would no longer find.
type Dependent struct {
	Ref
	Owner Ref
	// Collected is false if the object has another owner, and so would only lose its reference to this one.
	Collected bool
}

// survey finds the objects that name views by uids which the projection would not serve. It lists each resource at most once.
type survey struct {
	census  func() (census, error)
	backing map[schema.GroupVersionResource]func() ([]*unstructured.Unstructured, error)
}

func newSurvey(ctx context.Context, cluster *rest.Config, storages []*viewStorage) *survey {
	v := &survey{backing: map[schema.GroupVersionResource]func() ([]*unstructured.Unstructured, error){}}
	var served []schema.GroupVersion
	for _, s := range storages {
		served = append(served, s.kind.GroupVersion())
		v.backing[s.backing.Resource] = sync.OnceValues(func() (objects []*unstructured.Unstructured, err error) {
			err = s.client.each(ctx, func(object *unstructured.Unstructured) { objects = append(objects, identityOf(object)) })
			return objects, err
		})
	}
	v.census = sync.OnceValues(func() (census, error) {
		// The cluster may send requests for the views to this very server, so their owner references come from the backing objects.
		all, err := takeCensus(ctx, cluster, served)
		for _, s := range storages {
			objects, _ := v.backing[s.backing.Resource]() // The check of that kind reports it.
			for _, object := range objects {
				if s.selects(object) {
					all.objects = appendOwned(all.objects, s.resource, s.identityOfView(object))
				}
			}
		}
		slices.SortFunc(all.objects, func(a, b ownedObject) int { return strings.Compare(a.String(), b.String()) })
		return all, err
	})
	return v
}

// identityOf keeps what a survey needs of a backing object, which is little beside its content and owners.
func identityOf(backing *unstructured.Unstructured) *unstructured.Unstructured {
	identity := &unstructured.Unstructured{Object: map[string]any{"metadata": metadataOf(exceptOwners(backing))}}
	identity.SetAnnotations(nil)
	if writtenByProjection(backing) {
		identity.SetAnnotations(map[string]string{stateAnnotation: ownAnnotations(backing).state})
	}
	return identity
}

// writtenByProjection reports whether a projection has written a backing object. The owners annotation alone
// does not show that: a server that uses the package owners writes it too, and may give its views any uid.
func writtenByProjection(backing *unstructured.Unstructured) bool {
	own := ownAnnotations(backing)
	entries, _ := metadataOf(backing)["managedFields"].([]any)
	byOthersOnly := len(entries) > 0 && !slices.ContainsFunc(entries, func(entry any) bool {
		fields, _ := entry.(map[string]any)
		return fields["manager"] == backingManager
	})
	return own.state != "" || own.owners != "" && !byOthersOnly
}

func (p *projector) identityOfView(backing *unstructured.Unstructured) metav1.Object {
	name, _ := p.viewName(backing)
	kept, _ := readState(backing) // A damaged one names no owner.
	return &metav1.ObjectMeta{
		Name: name, Namespace: backing.GetNamespace(), UID: p.viewUID(backing.GetUID()), OwnerReferences: kept.OwnerReferences,
		CreationTimestamp: backing.GetCreationTimestamp(), DeletionTimestamp: backing.GetDeletionTimestamp(),
	}
}

// lostOwners tells which references to the views of one kind would lead nowhere.
type lostOwners struct {
	*projector
	served map[objectID]servedView
	// known has each uid that may stand for an object that exists: those of the backing objects,
	// those derived from them, and those that the cluster serves now.
	known map[types.UID]bool
	// servedNow has the uids that an older replica or another API gives the views. It is empty if neither answers.
	servedNow map[objectID]types.UID
	// writtenAlike says that a projection with this setting of sameUID has written one of the views,
	// and writtenUnlike says that one with the other setting has.
	writtenAlike, writtenUnlike bool
}

type servedView struct {
	uid     types.UID
	created time.Time
}

func (v *survey) lostOwners(s *viewStorage) (lostOwners, error) {
	objects, err := v.backing[s.backing.Resource]()
	if err != nil {
		return lostOwners{}, fmt.Errorf("%s: %w", s.backing.Resource.GroupResource(), err)
	}
	lost := lostOwners{
		projector: s.projector, served: map[objectID]servedView{}, known: map[types.UID]bool{}, servedNow: map[objectID]types.UID{},
	}
	for _, object := range objects {
		uid := object.GetUID()
		lost.known[uid], lost.known[s.derivedUID(uid)] = true, true
		if !s.selects(object) {
			continue
		}
		name, _ := s.viewName(object)
		lost.served[objectID{object.GetNamespace(), name}] = servedView{s.viewUID(uid), object.GetCreationTimestamp().Time}
		if object.GetAnnotations() != nil {
			kept, _ := readState(object) // A damaged one is taken for the default.
			lost.writtenAlike = lost.writtenAlike || kept.SameUID == s.backing.SameUID
			lost.writtenUnlike = lost.writtenUnlike || kept.SameUID != s.backing.SameUID
		}
	}
	return lost, nil
}

func (l lostOwners) noteServedNow(view *unstructured.Unstructured) {
	l.known[view.GetUID()], l.servedNow[objectID{view.GetNamespace(), view.GetName()}] = true, view.GetUID()
}

// mayHaveOtherUIDs judges by the backing objects alone whether the views had other uids until now.
func (l lostOwners) mayHaveOtherUIDs() bool {
	return len(l.served) > 0 && !l.writtenAlike && (l.writtenUnlike || !l.backing.SameUID)
}

// find returns the view that an owner reference of object names, if the collector would not find it.
//
// A reference to a view that was really deleted does not count. The collector needs our answer
// to clear that away, so a server that waited for it to go would wait for ever.
func (l lostOwners) find(object ownedObject, owner metav1.OwnerReference) (Ref, bool) {
	// The collector also knows a kind by its name in lower case.
	kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind)
	if kind.Group != l.kind.Group || !strings.EqualFold(kind.Kind, l.kind.Kind) {
		return Ref{}, false
	}
	ref := Ref{Resource: l.resource, Name: owner.Name}
	if l.crd.Spec.Scope == apiextensionsv1.NamespaceScoped {
		ref.Namespace = object.Namespace
	}
	id := objectID{ref.Namespace, ref.Name}
	view, exists := l.served[id]
	// An object that is older than the view may name an earlier view of that name, but it may
	// also have been adopted. Only a server that has the view under another uid shows which.
	namesEarlierView := object.created.Before(view.created) && l.servedNow[id] != ""
	return ref, view.uid != owner.UID && (l.known[owner.UID] || exists && !namesEarlierView)
}

// refusal says why serving a kind would, or might, make the garbage collector delete objects.
func (v *survey) refusal(ctx context.Context, s *viewStorage) error {
	lost, err := v.lostOwners(s)
	if err != nil {
		return err
	}
	changed, unanswered := s.changedUID(ctx, lost)
	s.gate.changedUID = cmp.Or(changed, s.gate.changedUID) // The server that showed it may have stopped since.
	if len(lost.known) == 0 && s.gate.changedUID == nil {
		return nil
	}
	all, err := v.census()
	if err != nil {
		return err
	}
	if dependents := dependentsOf(all.objects, []lostOwners{lost}); len(dependents) > 0 {
		return fmt.Errorf("objects name its views by uids that the projector would not serve, so the garbage collector would delete them. "+
			"For example, %s names %s (%d objects in all). %s. To list the objects, run fieldwarden-projector --check --kubeconfig FILE",
			dependents[0].Ref, dependents[0].Owner, len(dependents), s.backing.uidAdvice())
	}
	if len(all.gaps) == 0 {
		return nil
	}
	// With the old replicas gone, a new one would not see the change, unless the backing objects show it.
	s.gate.holdsRollout.Store(s.gate.changedUID != nil && (lost.writtenUnlike || !lost.mayHaveOtherUIDs()))
	if err := unsearchedRisk(lost, s.gate.changedUID, unanswered, all); err != nil {
		return err
	}
	klog.FromContext(ctx).Info("Some resources were not searched for dependents, but nothing shows that a uid would change",
		"view", s.resource.String(), "count", len(all.gaps), "first", all.gaps[0])
	return nil
}

// unsearchedRisk says why a kind must wait for a whole search for dependents. It need not if its views keep their uids.
// changed and unanswered are the results of [viewStorage.changedUID].
func unsearchedRisk(lost lostOwners, changed *Ref, unanswered error, all census) error {
	advice := lost.backing.uidAdvice() + ". To let it search, apply deploy/projector/switch-rbac.yaml until the rollout is over"
	switch {
	case changed != nil:
		return fmt.Errorf("%s would lose the uid that it has now, and the projector could not search for dependents: %w. %s",
			changed, all.gaps[0], advice)
	case unanswered == nil || !all.listFailed:
		return nil
	case apierrors.IsForbidden(unanswered):
		return fmt.Errorf("the projector must list the views to check that they keep their uids. Give it that right: %w", unanswered)
	case lost.mayHaveOtherUIDs():
		return fmt.Errorf("its views may have had other uids until now, and the projector could not search for dependents: %w. %s",
			all.gaps[0], advice)
	}
	return nil
}

// changedUID returns a view that the cluster serves now, from an older replica or another API, and whose uid would be lost.
// It tells lost the uids of all views.
func (s *viewStorage) changedUID(ctx context.Context, lost lostOwners) (*Ref, error) {
	if err := s.presentAPI().each(ctx, lost.noteServedNow); err != nil {
		return nil, err
	}
	for _, id := range slices.SortedFunc(maps.Keys(lost.servedNow), objectID.compare) {
		uid := lost.servedNow[id]
		if lost.served[id].uid == uid {
			continue
		}
		// The view may have been created or deleted since the backing objects were listed.
		live, err := s.read(ctx, id, "")
		if err != nil {
			return nil, err
		}
		if live.view != nil && live.view.GetUID() == uid {
			lost.served[id] = servedView{uid, live.view.GetCreationTimestamp().Time}
			continue
		}
		again, err := s.presentAPI().list(ctx, id.namespace, metav1.ListOptions{
			FieldSelector: fields.OneTermEqualSelector("metadata.name", id.name).String(),
		})
		stillServed := slices.ContainsFunc(again.Items, func(item map[string]any) bool {
			return tree.Field[string](item, "metadata", "uid") == string(uid)
		})
		if err != nil || stillServed {
			return &Ref{Resource: s.resource, Namespace: id.namespace, Name: id.name}, nil //nolint:nilerr // The first list showed it.
		}
	}
	return nil, nil
}

func (b Backing) uidAdvice() string {
	if b.SameUID {
		return "If the views had uids of their own until now, remove backing.sameUID. Otherwise check backing.labels and backing.namePrefix"
	}
	return "If the views had the uids of their backing objects until now, set backing.sameUID: true"
}

// dependentsOf returns the objects that name a lost owner, and then those that would be collected with them, to any depth.
func dependentsOf(objects []ownedObject, kinds []lostOwners) []Dependent {
	// remaining counts the owners that each object has left, and children finds the objects that name a uid.
	remaining, children := make([]int, len(objects)), map[types.UID][]int{}
	var affected, collected []int
	causes := map[int]Ref{}
	lose := func(i int, owner Ref) {
		if _, seen := causes[i]; !seen {
			affected, causes[i] = append(affected, i), owner
		}
		if remaining[i]--; remaining[i] == 0 {
			collected = append(collected, i)
		}
	}
	for i, object := range objects {
		remaining[i] = len(object.owners)
		for _, owner := range object.owners {
			if view, lost := findLost(kinds, object, owner); lost {
				lose(i, view)
			} else {
				children[owner.UID] = append(children[owner.UID], i)
			}
		}
	}
	for next := 0; next < len(collected); next++ {
		parent := objects[collected[next]]
		for _, child := range children[parent.uid] {
			lose(child, parent.Ref)
		}
		delete(children, parent.uid)
	}
	dependents := make([]Dependent, len(affected))
	for n, i := range affected {
		dependents[n] = Dependent{Ref: objects[i].Ref, Owner: causes[i], Collected: remaining[i] == 0}
	}
	return dependents
}

func findLost(kinds []lostOwners, object ownedObject, owner metav1.OwnerReference) (Ref, bool) {
	for _, kind := range kinds {
		if view, lost := kind.find(object, owner); lost {
			return view, true
		}
	}
	return Ref{}, false
}
