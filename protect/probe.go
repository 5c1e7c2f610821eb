package protect

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/fieldwarden/fieldwarden/internal/admission"
)

// The server accepts a binding whose policy does nothing, and takes about a second to act
// on a change. So the only proof is a request that the policy objects to.

// errNotYet marks an answer that may change once the server has caught up.
var errNotYet = errors.New("a dry run shows that the server")

// An answer is how the server met a probe.
type answer struct {
	// mode is what the binding did. It is Audit if it did nothing that a client can see.
	mode Mode
	// current says that the probe's binding answered, with the revision that was asked for.
	current bool
}

type warnings []string

func (w *warnings) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	*w = append(*w, text)
}

// probe dry-runs the create of a namespace that the settings cover. Admission comes before
// the check that the name is free, so it does not matter whether the namespace exists.
func (c *Client) probe(ctx context.Context, stored storedSettings) (answer, error) {
	var heard warnings
	config := rest.CopyConfig(c.config)
	config.WarningHandlerWithContext = &heard
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return answer{}, err
	}
	namespace := &unstructured.Unstructured{}
	namespace.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Namespace"))
	namespace.SetName(admission.ProbeManager)
	if len(stored.Namespaces) > 0 {
		namespace.SetName(stored.Namespaces[0])
	}
	namespace.SetLabels(map[string]string{revisionLabel: stored.Revision})
	_, err = client.Resource(corev1.SchemeGroupVersion.WithResource("namespaces")).Create(ctx, namespace,
		metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}, FieldManager: admission.ProbeManager})

	result := answer{mode: Audit}
	for _, warning := range heard {
		if strings.Contains(warning, "'"+probeBindingName+"'") {
			result.current = strings.Contains(warning, admission.ProbeAnswer+stored.Revision)
		} else if strings.Contains(warning, admission.ProbeAnswer) {
			result.mode = Warn
		}
	}
	switch {
	case err != nil && strings.Contains(err.Error(), admission.ProbeAnswer):
		result.mode = Deny
	case err != nil && !apierrors.IsAlreadyExists(err) && !result.current:
		return result, fmt.Errorf("the proof is a dry-run create of a namespace, and that failed: %w", err)
	}
	return result, nil
}

// prove checks that the server enforces these very settings.
func (c *Client) prove(ctx context.Context, stored storedSettings) error {
	got, err := c.probe(ctx, stored)
	switch {
	case err != nil:
		return err
	case !got.current:
		return fmt.Errorf("%w does not run these rules; its admission plugin ValidatingAdmissionPolicy may be turned off", errNotYet)
	case got.mode != stored.Mode:
		return fmt.Errorf("%w does not act in the mode %s", errNotYet, stored.Mode)
	}
	return nil
}

// proveGone checks that the policy no longer answers. A user who may not probe has to do without the proof.
func (c *Client) proveGone(ctx context.Context, stored storedSettings) error {
	if got, _ := c.probe(ctx, stored); got != (answer{mode: Audit}) && got != (answer{}) {
		return fmt.Errorf("%w still runs it", errNotYet)
	}
	return ctx.Err()
}

// await repeats a check until the server has caught up, for at most a minute.
func await(ctx context.Context, check func() error) (last error) {
	stopped := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		last = check()
		return !errors.Is(last, errNotYet), nil
	})
	if stopped != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return last
}
