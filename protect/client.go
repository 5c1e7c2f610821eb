package protect

import (
	"context"
	"errors"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A Client installs, shows and removes the policy of one cluster. It is safe for concurrent use.
type Client struct {
	config  *rest.Config
	writer  *fieldwarden.Client
	dynamic dynamic.Interface
}

// New returns a Client. It makes no request.
func New(config *rest.Config) (*Client, error) {
	// It repairs a policy that was edited by hand, and takes over one that kubectl installed.
	// One that a deploy tool installed stays that tool's.
	writer, err := fieldwarden.New(config, fieldwarden.Options{
		FieldManager: Manager, ForceConflicts: true, Revert: fieldwarden.RevertManual,
		TakeOver: []string{"kubectl", "kubectl-create", ownership.ClientSideApply},
	})
	if err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	if config.QPS == 0 {
		config.QPS = -1
	}
	reader, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Client{config: config, writer: writer, dynamic: reader}, nil
}

// On installs the policy, or replaces its settings and upgrades its rules. It returns
// once a dry run has shown that the server enforces them. It needs the rights of a
// cluster administrator.
func (c *Client) On(ctx context.Context, settings Settings) (Status, error) {
	wanted, err := newInstallation(settings)
	if err != nil {
		return Status{}, err
	}
	if err := c.checkVersion(ctx); err != nil {
		return Status{}, err
	}
	previous, err := c.installed(ctx)
	if err != nil {
		return Status{}, err
	}
	var replaced *Settings
	if previous.policy != nil {
		stored, err := parseSettings(previous.policy.Annotations[settingsAnnotation])
		if errors.Is(err, errNewer) {
			return Status{}, err
		} else if err == nil {
			replaced = &stored.Settings
		}
	}
	// The server learns of bindings in the order of their writes. So once the probe's
	// binding answers, the others are in force too.
	first := slices.Concat(unlockAccounts(), wanted.unlockGuard(), existing(wanted.policy, wanted.binding))
	for _, objects := range [][]runtime.Object{first, {wanted.probeBinding}} {
		if _, err := c.writer.Apply(ctx, objects...); err != nil {
			return Status{}, explainInstall(err)
		}
	}
	if err := await(ctx, func() error { return c.prove(ctx, wanted.stored) }); err != nil {
		return Status{}, fmt.Errorf("the policy is installed, but it is not proven to act: %w", err)
	}
	// The Role comes last, because only the unlock policy keeps its holders from creating other Secrets.
	if _, err := c.writer.Apply(ctx, unlockRole()); err != nil {
		return Status{}, explainInstall(err)
	}
	return Status{
		Installed: true, Version: settingsVersion, Settings: wanted.stored.Settings, Proven: true, Replaced: replaced,
		MissingNamespaces: c.missingNamespaces(ctx, wanted.stored.Settings),
	}, nil
}

// ErrForeign says that the policy's objects belong to a deploy tool.
var ErrForeign = errors.New("change it there with protect print, or run protect off first")

func explainInstall(err error) error {
	refused, ok := errors.AsType[*fieldwarden.RefusedError](err)
	if ok && refused.Reason == plan.Foreign {
		return fmt.Errorf("%s %s: %w", refused.Object, refused.Message, ErrForeign)
	}
	return fmt.Errorf("installing the policy: %w", err)
}

var oldestServer = version.MajorMinor(1, 30)

func (c *Client) checkVersion(ctx context.Context) error {
	server, err := discovery.NewDiscoveryClientForConfig(c.config)
	if err != nil {
		return err
	}
	info, err := server.ServerVersionWithContext(ctx)
	if err != nil {
		return fmt.Errorf("asking for the server's version: %w", err)
	}
	running, err := version.ParseGeneric(info.GitVersion)
	if err != nil {
		return fmt.Errorf("reading the server's version: %w", err)
	}
	if running.LessThan(oldestServer) {
		return fmt.Errorf("the server is Kubernetes %s, and protect needs the admission policies of %s or later; nothing was installed",
			info.GitVersion, oldestServer)
	}
	return nil
}

// Off removes the policy, whoever installed it, with the accounts and the records of
// [Client.Unlock]. It returns what it deleted, once the server no longer enforces the
// policy. No admission policy can refuse a write to an admission policy, so only RBAC
// can stop it.
func (c *Client) Off(ctx context.Context) (deleted []plan.Ref, err error) {
	live, err := c.installed(ctx)
	if err != nil {
		return nil, err
	}
	var stored storedSettings
	if live.policy != nil {
		stored, _ = parseSettings(live.policy.Annotations[settingsAnnotation]) // Damaged settings must not stop this.
	}
	deleted, err = c.remove(ctx, live.guard()...)
	if err != nil {
		return deleted, err
	}
	if err := await(ctx, func() error { return c.proveGone(ctx, stored) }); err != nil {
		return deleted, fmt.Errorf("the policy is deleted, but %w", err)
	}
	more, err := c.removeUnlock(ctx, live)
	if err != nil {
		err = fmt.Errorf("the policy is off, but a cluster administrator must run protect off again to remove what unlock uses: %w", err)
	}
	return append(deleted, more...), err
}

// removeUnlock deletes the unlock policy last, so that the Role is never there without it.
func (c *Client) removeUnlock(ctx context.Context, live installation) ([]plan.Ref, error) {
	deleted, err := c.remove(ctx, append(unlockAccounts(), unlockRole())...)
	if err != nil {
		return deleted, err
	}
	records, recordsErr := c.deleteRecords(ctx)
	guard, err := c.remove(ctx, live.unlockGuard()...)
	return slices.Concat(deleted, records, guard), errors.Join(recordsErr, err)
}

// remove deletes objects, also those that a deploy tool owns or has been told to keep.
func (c *Client) remove(ctx context.Context, objects ...runtime.Object) (deleted []plan.Ref, err error) {
	if len(objects) == 0 {
		return nil, nil
	}
	remover, err := c.writer.With(fieldwarden.Options{
		FieldManager: Manager, Adopt: true, ForceConflicts: true, KeepGoing: true,
		Rules: []fieldwarden.Rule{{Absent: []string{".metadata.annotations[*]", ".metadata.labels[*]"}}},
	})
	if err != nil {
		return nil, err
	}
	for range 2 {
		result, err := remover.Delete(ctx, fieldwarden.DeleteOptions{}, objects...)
		var kept []runtime.Object
		for _, step := range result.Steps {
			if step.Action == plan.Delete && step.Outcome == plan.Written {
				deleted = append(deleted, step.Object)
			} else if step.Action == plan.Keep {
				kept = append(kept, objects[slices.IndexFunc(objects, func(o runtime.Object) bool { return isObject(o, step.Object) })])
			}
		}
		if objects = kept; err != nil || kept == nil {
			return deleted, err
		}
		// This removes the marks that say to keep them.
		if _, err := remover.Apply(ctx, kept...); err != nil {
			return deleted, err
		}
	}
	return deleted, errors.New("some objects could not be deleted, because they are marked to be kept")
}

func isObject(object runtime.Object, ref plan.Ref) bool {
	named, ok := object.(metav1.Object)
	return ok && named.GetName() == ref.Name && object.GetObjectKind().GroupVersionKind().Kind == ref.Kind
}

// get reads a policy or a binding. It returns nil if there is none.
func get[T any](ctx context.Context, c *Client, resource, name string) (*T, error) {
	found, err := c.dynamic.Resource(admissionv1.SchemeGroupVersion.WithResource(resource)).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading the policy: %w", err)
	}
	return typed[T](found)
}

// post sends a plain create, such as a request for a token.
func post[T any](ctx context.Context, to dynamic.ResourceInterface, request *T, subresource ...string) (*T, error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(request)
	if err != nil {
		return nil, err
	}
	answer, err := to.Create(ctx, &unstructured.Unstructured{Object: content}, metav1.CreateOptions{FieldManager: Manager}, subresource...)
	if err != nil {
		return nil, err
	}
	return typed[T](answer)
}

func typed[T any](object *unstructured.Unstructured) (*T, error) {
	result := new(T)
	return result, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, result)
}
