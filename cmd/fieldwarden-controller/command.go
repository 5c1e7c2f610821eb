package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/controller"
)

type flags struct {
	controller.Options
	kubeconfig, policy, selector string
	elect                        bool
	lease                        controller.Lease
}

func newCommand() *cobra.Command {
	var f flags
	command := &cobra.Command{
		Use:   controller.Name,
		Short: "Report drift as it happens, and revert it where asked",
		Long: "Watches the objects of every deploy tool, and records an Event for each edit by hand.\n" +
			"It reverts only in namespaces with the label fieldwarden.io/drift=revert, and where --policy says so.",
		Args: cobra.NoArgs, Version: version, SilenceUsage: true, SilenceErrors: true,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := f.complete(command.Flags().Changed("policy")); err != nil {
				return err
			}
			config, err := f.config()
			if err != nil {
				return err
			}
			f.Log = logr.FromSlogHandler(slog.NewJSONHandler(command.ErrOrStderr(), nil))
			log.SetLogger(f.Log)
			klog.SetLogger(f.Log)
			return controller.Run(command.Context(), config, f.Options)
		},
	}
	set := command.Flags()
	set.StringVar(&f.kubeconfig, "kubeconfig", "", "the kubeconfig `file`; without it, the pod's service account is used")
	set.StringVar(&f.policy, "policy", "", "a policy `file`, whose keys revert, ignore, trust, person, share and createOnly count")
	set.DurationVar(&f.RevertAfter, "revert-after", 5*time.Minute, "how long an edit stays before it is reverted")
	set.IntVar(&f.MaxRevertsPerMinute, "max-reverts-per-minute", 10, "the most objects to revert in any minute")
	set.StringVar(&f.selector, "namespace-selector", "",
		"serve only the namespaces whose labels match; an object with no namespace counts as having no labels")
	set.StringVar(&f.MetricsAddress, "metrics-bind-address", "0", "the `address` of /metrics, in plain HTTP, or 0 for none")
	set.StringVar(&f.ProbeAddress, "health-probe-bind-address", ":8081", "the `address` of /healthz and /readyz, or 0 for none")
	set.BoolVar(&f.elect, "leader-elect", false, "report and revert only while holding a Lease, so that a standby can run")
	set.StringVar(&f.lease.Namespace, "leader-election-namespace", "fieldwarden-system", "the `namespace` of the Lease")
	set.DurationVar(&f.lease.Duration, "leader-elect-lease-duration", 15*time.Second, "how long a standby waits for a silent leader")
	return command
}

// complete checks the flags, and fills in the options that come from them.
func (f *flags) complete(hasPolicy bool) (err error) {
	switch {
	case f.RevertAfter < 0:
		return errors.New("--revert-after must not be negative")
	case f.MaxRevertsPerMinute < 1:
		return errors.New("--max-reverts-per-minute must be at least 1")
	case f.lease.Duration < time.Second:
		return errors.New("--leader-elect-lease-duration must be at least 1s")
	// Without the rules that exempt objects, more would be reverted than was meant.
	case hasPolicy && f.policy == "":
		return errors.New("--policy is empty: name a file, or leave the flag out")
	}
	if f.Namespaces, err = labels.Parse(f.selector); err != nil {
		return fmt.Errorf("--namespace-selector: %w", err)
	}
	f.lease.Name = controller.Name
	if !f.Namespaces.Empty() { // Each share has a leader of its own.
		sum := sha256.Sum256([]byte(f.Namespaces.String()))
		f.lease.Name += fmt.Sprintf("-%x", sum[:5])
	}
	if f.elect {
		f.Lease = &f.lease
	}
	if hasPolicy {
		f.Rules, err = fieldwarden.ReadPolicy(f.policy)
	}
	return err
}

// config never falls back to the user's current context, which may be any cluster.
func (f *flags) config() (*rest.Config, error) {
	if f.kubeconfig == "" {
		config, err := rest.InClusterConfig()
		if errors.Is(err, rest.ErrNotInCluster) {
			return nil, errors.New("outside a pod, name the cluster with --kubeconfig")
		}
		return config, err
	}
	file, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: f.kubeconfig}).Load()
	if err != nil {
		return nil, fmt.Errorf("--kubeconfig: %w", err)
	}
	config, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("--kubeconfig %s: %w", f.kubeconfig, err)
	}
	return config, nil
}
