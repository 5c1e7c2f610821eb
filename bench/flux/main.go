// Command flux wraps Flux's ssa package as a command, so that the benchmark can time
// it as it times the other tools. It calls the package as kustomize-controller does.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"

	"github.com/fluxcd/cli-utils/pkg/kstatus/polling"
	"github.com/fluxcd/pkg/ssa"
	"github.com/fluxcd/pkg/ssa/normalize"
	"github.com/fluxcd/pkg/ssa/utils"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const fieldManager = "kustomize-controller"

type options struct {
	kubeconfig, file, namespace string
	diff, cleanupFirst          bool
	kustomization, propagation  string
	concurrency                 int
	cleanup                     []ssa.FieldManager
}

func main() {
	var o options
	flag.StringVar(&o.kubeconfig, "kubeconfig", "", "the kubeconfig (required)")
	flag.StringVar(&o.file, "f", "", "the manifests")
	flag.StringVar(&o.namespace, "n", "default", "the namespace")
	flag.BoolVar(&o.diff, "diff", false, "only compare, and fail if anything differs")
	flag.IntVar(&o.concurrency, "concurrency", 4, "the requests in flight")
	flag.BoolVar(&o.cleanupFirst, "cleanup-first", false, "take the fields over before ssa's dry run, not after it")
	flag.StringVar(&o.kustomization, "kustomization", "", "label the objects as those of this Kustomization")
	flag.StringVar(&o.propagation, "delete", "", "delete the objects, with this propagation policy: Background or Orphan")
	flag.Func("cleanup", "the managers whose fields to take over, with commas between", func(names string) error {
		for name := range strings.SplitSeq(names, ",") {
			o.cleanup = append(o.cleanup,
				ssa.FieldManager{Name: name, OperationType: metav1.ManagedFieldsOperationApply},
				ssa.FieldManager{Name: name, OperationType: metav1.ManagedFieldsOperationUpdate})
		}
		return nil
	})
	flag.Parse()
	if err := run(context.Background(), o); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options) error {
	objects, err := read(o.file, o.namespace)
	if err != nil {
		return err
	}
	manager, err := connect(o.kubeconfig)
	if err != nil {
		return err
	}
	if o.kustomization != "" {
		manager.SetOwnerLabels(objects, o.kustomization, o.namespace)
	}
	if o.propagation != "" {
		changes, err := manager.DeleteAll(ctx, objects, ssa.DeleteOptions{PropagationPolicy: metav1.DeletionPropagation(o.propagation)})
		fmt.Println(changes)
		return err
	}
	if o.diff {
		return diff(ctx, manager, objects, o.concurrency)
	}
	if o.cleanupFirst {
		if err := takeOver(ctx, manager.Client(), objects, o.cleanup); err != nil {
			return err
		}
	}
	manager.SetConcurrency(o.concurrency)
	applyOptions := ssa.DefaultApplyOptions()
	applyOptions.Cleanup.FieldManagers = o.cleanup
	changes, err := manager.ApplyAllStaged(ctx, objects, applyOptions)
	if err != nil {
		return err
	}
	fmt.Println(changes)
	return nil
}

func read(path, namespace string) ([]*unstructured.Unstructured, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	objects, err := utils.ReadObjects(file)
	if err != nil {
		return nil, err
	}
	for _, object := range objects {
		object.SetNamespace(namespace)
	}
	return objects, normalize.UnstructuredList(objects)
}

func connect(kubeconfig string) (*ssa.ResourceManager, error) {
	file, err := clientcmd.LoadFromFile(kubeconfig)
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	c, err := client.New(config, client.Options{})
	if err != nil {
		return nil, err
	}
	poller := polling.NewStatusPoller(c, c.RESTMapper(), polling.Options{})
	return ssa.NewResourceManager(c, poller, ssa.Owner{Field: fieldManager, Group: "kustomize.toolkit.fluxcd.io"}), nil
}

// diff runs concurrently, which is faster than the one-by-one loop that ssa offers.
func diff(ctx context.Context, manager *ssa.ResourceManager, objects []*unstructured.Unstructured, concurrency int) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrency)
	for _, object := range objects {
		group.Go(func() error {
			change, _, _, err := manager.Diff(ctx, object, ssa.DefaultDiffOptions())
			if err == nil && change.Action != ssa.UnchangedAction {
				return errors.New(change.String())
			}
			return err
		})
	}
	return group.Wait()
}

// takeOver sends the patch of ssa's cleanup by itself, as a program that uses the
// package can when the dry run before the cleanup fails.
func takeOver(ctx context.Context, c client.Client, objects []*unstructured.Unstructured, from []ssa.FieldManager) error {
	for _, object := range objects {
		live := object.DeepCopy()
		if err := c.Get(ctx, client.ObjectKeyFromObject(object), live); err != nil {
			return err
		}
		operations, err := ssa.PatchReplaceFieldsManagers(live, from, fieldManager)
		if err != nil {
			return err
		}
		if len(operations) == 0 {
			continue
		}
		patch, err := json.Marshal(operations)
		if err != nil {
			return err
		}
		if err := c.Patch(ctx, live, client.RawPatch(types.JSONPatchType, patch), client.FieldOwner(fieldManager)); err != nil {
			return err
		}
	}
	return nil
}
