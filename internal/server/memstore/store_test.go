package memstore

import (
	"context"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/apis/example"
	examplev1 "k8s.io/apiserver/pkg/apis/example/v1"
	"k8s.io/apiserver/pkg/storage"
	upstream "k8s.io/apiserver/pkg/storage/testing"

	"github.com/fieldwarden/fieldwarden/internal/server/crdserver"
)

func newStore() *store {
	scheme := runtime.NewScheme()
	utilruntime.Must(example.AddToScheme(scheme))
	utilruntime.Must(examplev1.AddToScheme(scheme))
	return &store{db: New(), StorageConfig: crdserver.StorageConfig{
		Prefix:  "/pods",
		Codec:   serializer.NewCodecFactory(scheme).LegacyCodec(examplev1.SchemeGroupVersion),
		New:     func() runtime.Object { return &example.Pod{} },
		NewList: func() runtime.Object { return &example.PodList{} },
	}}
}

// Upstream holds its etcd storage to these same tests.
func TestMeetsUpstreamsStorageContract(t *testing.T) {
	for name, run := range map[string]func(context.Context, *testing.T, storage.Interface){
		"create on an existing key":   upstream.RunTestCreateWithKeyExist,
		"get":                         upstream.RunTestGet,
		"delete":                      upstream.RunTestUnconditionalDelete,
		"delete with preconditions":   upstream.RunTestConditionalDelete,
		"delete that meets a write":   upstream.RunTestDeleteWithConflict,
		"update that meets a write":   upstream.RunTestGuaranteedUpdateWithConflict,
		"list by prefix":              upstream.RunTestGetListRecursivePrefix,
		"list in pages":               upstream.RunTestListPaging,
		"list in a namespace":         upstream.RunTestNamespaceScopedList,
		"watch":                       upstream.RunTestWatch,
		"watch from a revision":       upstream.RunTestWatchFromNonZero,
		"watch a deletion":            upstream.RunTestWatchDeleteEventObjectHaveLatestRV,
		"watch that is cancelled":     upstream.RunTestWatchContextCancel,
		"watch that is read late":     upstream.RunTestDelayedWatchDelivery,
		"watch with an initial state": upstream.RunWatchSemanticInitialEventsExtended,
	} {
		t.Run(name, func(t *testing.T) { run(t.Context(), t, newStore()) })
	}
}

func TestWhatLiesBeforeTheHistoryIsGone(t *testing.T) {
	ctx, s := t.Context(), newStore()
	for _, name := range []string{"a", "b"} {
		if err := s.Create(ctx, "/pods/"+name, &example.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}}, nil, 0); err != nil {
			t.Fatal(err)
		}
	}
	options := storage.ListOptions{Recursive: true, Predicate: storage.Everything}
	options.Predicate.Limit = 1
	var page example.PodList
	if err := s.GetList(ctx, "/pods", options, &page); err != nil {
		t.Fatal(err)
	}
	var revision int64
	for range maxHistoryChanges + 1 {
		revision, _ = s.db.swap("/other", "/other/busy", revision, []byte("x"))
	}

	events, err := s.Watch(ctx, "/pods", storage.ListOptions{Recursive: true, Predicate: storage.Everything, ResourceVersion: page.ResourceVersion})
	if err != nil {
		t.Fatal(err)
	}
	if event := <-events.ResultChan(); event.Type != watch.Error || !apierrors.IsResourceExpired(apierrors.FromObject(event.Object)) {
		t.Errorf("the watch began with %v", event)
	}
	options.Predicate.Continue = page.Continue
	if err := s.GetList(ctx, "/pods", options, &page); !apierrors.IsResourceExpired(err) {
		t.Errorf("the second page gave %v", err)
	}
}
