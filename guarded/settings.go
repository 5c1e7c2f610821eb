package guarded

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// settings are what the wrapped client adds to each write.
type settings struct {
	manager, namespace string
	dryRun             bool
}

// settingsByScope holds the settings for kinds with a namespace, and for those without.
type settingsByScope struct {
	mu    sync.Mutex
	known map[bool]settings
}

func (s *settingsByScope) of(ctx context.Context, wrapped client.Client, kind schema.GroupVersionKind, namespaced bool) (settings, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if found, ok := s.known[namespaced]; ok {
		return found, nil
	}
	found, err := probe(ctx, wrapped, kind)
	if err != nil {
		return settings{}, err
	}
	if s.known == nil {
		s.known = map[bool]settings{}
	}
	s.known[namespaced] = found
	return found, nil
}

// probe learns a client's settings, which it has no method to tell. It patches an object that has
// no name. That passes through every wrapper, and then client-go rejects it without a request.
func probe(ctx context.Context, wrapped client.Client, kind schema.GroupVersionKind) (settings, error) {
	nameless := &unstructured.Unstructured{}
	nameless.SetGroupVersionKind(kind)
	var spy optionsSpy
	err := wrapped.Patch(ctx, nameless, client.RawPatch(types.MergePatchType, []byte("{}")), &spy)
	if spy.seen == nil {
		// A wrapper that drops a write and reports success is a dry run too.
		return settings{namespace: nameless.GetNamespace(), dryRun: true}, err
	}
	final := spy.seen.AsPatchOptions()
	return settings{manager: final.FieldManager, namespace: nameless.GetNamespace(), dryRun: len(final.DryRun) > 0}, nil
}

// An optionsSpy keeps the struct into which a client gathers the options of a patch.
type optionsSpy struct{ seen *client.PatchOptions }

func (s *optionsSpy) ApplyToPatch(options *client.PatchOptions) {
	options.DisableReadYourWritesConsistency = true // It would start an informer.
	s.seen = options
}
