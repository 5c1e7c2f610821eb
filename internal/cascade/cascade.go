// Package cascade works out what Kubernetes deletes along with an object. It is pure.
//
// The garbage collector deletes an object once all of its owners are gone. A namespace
// takes what is in it, a CRD the objects of its kind, a Service its Endpoints, and a
// ServiceAccount its token Secrets.
package cascade

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A Node is what the metadata of one object says about its deletion.
type Node struct {
	Ref plan.Ref
	UID string
	// Resource is the plural and the group of its kind, which is the name of its CRD.
	Resource   string
	Owners     []metav1.OwnerReference
	Finalizers []string
	// Follows is the uid of an object that takes this one along, whatever its Owners.
	Follows     string
	Terminating bool
	// Object holds its labels at least.
	Object *ownership.Object
}

// Kind returns the node's API group and kind.
func (n *Node) Kind() schema.GroupKind { return n.Ref.GroupVersionKind().GroupKind() }

// A place is where an object is bound to one other object, and goes when that does.
type place struct {
	kind            schema.GroupKind
	namespace, name string
}

// A Graph is some objects, of which a run deletes some.
type Graph struct {
	nodes     map[string]*Node
	owned     map[string][]*Node
	followers map[string][]*Node
	held      map[place][]*Node
	exists    func(owner metav1.OwnerReference, namespace string) bool
	// going are the objects that the run deletes itself, and doomed those with all that they take.
	going, doomed sets.Set[string]
}

// New returns the Graph of some nodes, by their uids, of which the run deletes those in
// going. It calls exists for an owner that is not among the nodes, if the fate of a
// dependent hangs on that.
func New(nodes map[string]*Node, going []*Node, exists func(owner metav1.OwnerReference, namespace string) bool) *Graph {
	g := &Graph{
		nodes: nodes, exists: exists, going: sets.New[string](),
		owned: map[string][]*Node{}, followers: map[string][]*Node{}, held: map[place][]*Node{},
	}
	for _, node := range nodes {
		if node.Terminating {
			continue // It goes whatever we do.
		}
		for _, owner := range node.Owners {
			g.owned[string(owner.UID)] = append(g.owned[string(owner.UID)], node)
		}
		if node.Follows != "" {
			g.followers[node.Follows] = append(g.followers[node.Follows], node)
		}
		holders := []place{{kind: kinds.Namespace, name: node.Ref.Namespace}, {kind: kinds.CRD, name: node.Resource}}
		if namesake, ok := kinds.GoesWithNamesake(node.Kind()); ok {
			holders = append(holders, place{namesake, node.Ref.Namespace, node.Ref.Name})
		}
		for _, holder := range holders {
			g.held[holder] = append(g.held[holder], node)
		}
	}
	for _, node := range going {
		g.going.Insert(node.UID)
	}
	doomed := g.going.Clone()
	for _, node := range g.walk(going) {
		doomed.Insert(node.UID)
	}
	g.doomed = doomed
	return g
}

// Taken returns the objects that go with a root, in order of kind and name. One that has
// several owners is among them if the others go too. Objects that the run deletes itself
// are among them, but not what only those take.
func (g *Graph) Taken(root *Node) []*Node {
	taken := g.walk([]*Node{root})
	slices.SortFunc(taken, func(a, b *Node) int {
		return cmp.Or(cmp.Compare(a.Ref.Kind, b.Ref.Kind), cmp.Compare(a.Resource, b.Resource),
			cmp.Compare(a.Ref.Namespace, b.Ref.Namespace), cmp.Compare(a.Ref.Name, b.Ref.Name))
	})
	return taken
}

// Going reports whether the run deletes an object itself.
func (g *Graph) Going(node *Node) bool { return g.going.Has(node.UID) }

func (g *Graph) walk(roots []*Node) (taken []*Node) {
	gone := sets.New[string]()
	for _, root := range roots {
		gone.Insert(root.UID)
	}
	for queue := slices.Clone(roots); len(queue) > 0; queue = queue[1:] {
		from := queue[0]
		take := func(node *Node) {
			if gone.Has(node.UID) {
				return
			}
			gone.Insert(node.UID)
			taken = append(taken, node)
			if !g.Going(node) {
				queue = append(queue, node)
			}
		}
		for _, node := range slices.Concat(g.held[place{from.Kind(), from.Ref.Namespace, from.Ref.Name}], g.followers[from.UID]) {
			take(node)
		}
		for _, node := range g.owned[from.UID] {
			// An owner in a namespace can own nothing outside it.
			if (from.Ref.Namespace == "" || from.Ref.Namespace == node.Ref.Namespace) && !g.hasOwnerLeft(node, gone) {
				take(node)
			}
		}
	}
	return taken
}

func (g *Graph) hasOwnerLeft(node *Node, gone sets.Set[string]) bool {
	return slices.ContainsFunc(node.Owners, func(reference metav1.OwnerReference) bool {
		uid := string(reference.UID)
		switch owner := g.nodes[uid]; {
		case gone.Has(uid) || g.doomed.Has(uid):
			return false
		case owner == nil:
			return g.exists(reference, node.Ref.Namespace)
		default:
			// The collector looks for an owner in the dependent's namespace, if that has one.
			visible := owner.Ref.Namespace == "" || node.Ref.Namespace == "" || owner.Ref.Namespace == node.Ref.Namespace
			return visible && !owner.Terminating
		}
	})
}

// SetOf returns the id of the set that an object is a member of, or "". An operator
// that copies the labels of an object to its dependents makes them no members.
func (g *Graph) SetOf(node *Node) string {
	label, deployed := node.Object.SetMembership()
	copied := slices.ContainsFunc(node.Owners, func(reference metav1.OwnerReference) bool {
		owner := g.nodes[string(reference.UID)]
		return owner == nil || owner.Object.SetLabel() == label.Name
	})
	if copied && !deployed {
		return ""
	}
	return label.Name
}
