package projection

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/server/healthz"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/fieldwarden/fieldwarden/internal/server/crdserver"
)

const (
	// maxGatePause is the longest wait before kinds that could not be served are checked again.
	maxGatePause = time.Minute
	gateTimeout  = 10 * time.Minute
)

// gate holds a kind's requests back until serving it does no harm. It stays open once it was: a later
// fault of one backing resource must not take every replica, and so every kind, out of service.
type gate struct {
	open, checked atomic.Bool
	// changedUID is a view that was seen with a uid which it would lose. Only the gatekeeper's checks use it.
	changedUID *Ref
	// holdsRollout keeps even a server that keeps going unready. Once the old replicas were gone, a new one would see no risk.
	holdsRollout atomic.Bool
}

// gatekeeper opens the gates of a server's kinds.
type gatekeeper struct {
	cluster   *rest.Config
	storages  []*viewStorage
	keepGoing bool
	admission admission.Interface
	// resources lists the kinds in discovery, and versions stay there even if none of their kinds is served.
	resources *crdserver.Server
	versions  []schema.GroupVersion
}

func (g *gatekeeper) run(ctx context.Context) {
	closed := slices.Clone(g.storages)
	for pause := time.Second; ; pause = min(2*pause, maxGatePause) {
		g.check(ctx, closed)
		closed = slices.DeleteFunc(closed, func(s *viewStorage) bool { return s.gate.open.Load() })
		if len(closed) == 0 {
			return
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

func (g *gatekeeper) check(ctx context.Context, closed []*viewStorage) {
	ctx, cancel := context.WithTimeout(ctx, gateTimeout)
	defer cancel()
	survey := newSurvey(ctx, g.cluster, g.storages)
	for _, s := range closed {
		err := s.probe(ctx)
		if err == nil {
			err = survey.refusal(ctx, s)
		}
		if err != nil {
			klog.FromContext(ctx).Error(err, "Not serving a kind", "view", s.resource.String())
			// The namespace controller and the garbage collector wait for each kind that discovery lists.
			g.resources.Remove(s.crd.Name)
		} else if s.gate.checked.Load() {
			klog.FromContext(ctx).Info("Serving a kind that was refused before", "view", s.resource.String())
			g.resources.Set(s.served(g.admission))
		}
		s.gate.open.Store(err == nil)
		s.gate.checked.Store(true)
	}
}

// readiness stops a rollout whose file or RBAC is wrong. /readyz withholds the reason, so the log has it.
func (g *gatekeeper) readiness(s *viewStorage) healthz.HealthChecker {
	return healthz.NamedCheck("backing-"+s.resource.String(), func(*http.Request) error {
		servesOthers := g.keepGoing && s.gate.checked.Load() && !s.gate.holdsRollout.Load() &&
			slices.ContainsFunc(g.storages, func(other *viewStorage) bool { return other.gate.open.Load() })
		if s.gate.open.Load() || servesOthers {
			return nil
		}
		return errors.New("the kind is not served yet")
	})
}

// guard answers for the kinds that are not served.
func (g *gatekeeper) guard(next http.Handler) http.Handler {
	gates := map[schema.GroupResource]*gate{}
	for _, s := range g.storages {
		gates[s.resource] = &s.gate
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		info, _ := request.RequestInfoFrom(r.Context()) // The server's filters have run.
		resource := schema.GroupResource{Group: info.APIGroup, Resource: info.Resource}
		gate, known := gates[resource]
		if !info.IsResourceRequest || (known && gate.open.Load()) || (!known && !g.keepGoing) {
			next.ServeHTTP(w, r)
			return
		}
		// The reason may name objects that this caller has no right to know of.
		crdserver.WriteError(w, r, apierrors.NewServiceUnavailable(resource.String()+" is not served: the projector's log says why"))
	})
}

// probe checks that the backing resource is what the kind says, and can be listed.
func (s *viewStorage) probe(ctx context.Context) error {
	served, err := s.client.discover(ctx)
	switch {
	case apierrors.IsNotFound(err):
		err = fmt.Errorf("the cluster has no such resource in %s", s.backing.Resource.GroupVersion())
	case err != nil:
	case served.Kind != s.backing.Kind:
		err = fmt.Errorf("its kind is %s, but backing.kind says %s", served.Kind, s.backing.Kind)
	case served.Namespaced != (s.crd.Spec.Scope == apiextensionsv1.NamespaceScoped):
		err = fmt.Errorf("the view's scope is %s, and the backing resource must have the same", s.crd.Spec.Scope)
	default:
		_, err = s.client.list(ctx, "", metav1.ListOptions{Limit: 1})
	}
	if err != nil {
		return fmt.Errorf("the backing resource %s: %w", s.backing.Resource.GroupResource(), err)
	}
	return nil
}
