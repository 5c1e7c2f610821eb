package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/admission/plugin/policy/mutating"
	genericapiserver "k8s.io/apiserver/pkg/server"
	serveroptions "k8s.io/apiserver/pkg/server/options"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/fieldwarden/fieldwarden/projection"
)

const (
	defaultPort      = 8443
	discoveryTimeout = 30 * time.Second
)

type options struct {
	file          string
	check         bool
	keepGoing     bool
	shutdownDelay time.Duration
	server        *serveroptions.RecommendedOptions
}

func newCommand() *cobra.Command {
	o := newOptions()
	command := &cobra.Command{
		Use:   "fieldwarden-projector --projection FILE",
		Short: "Serve the kinds of a projection file as an aggregated API",
		Long: `Serve the kinds of a projection file as an aggregated API.

The cluster that holds the backing objects also authenticates and authorizes each
request. Nothing is stored here, so replicas can run side by side.`,
		Example: `  # Check a file, with no cluster
  fieldwarden-projector --projection projection.yaml --check

  # List what a switch from the API that runs now would change
  fieldwarden-projector --projection projection.yaml --check --kubeconfig cluster.kubeconfig

  # In a pod
  fieldwarden-projector --projection projection.yaml --tls-cert-file tls.crt --tls-private-key-file tls.key

  # Outside the cluster, with a self-signed certificate
  fieldwarden-projector --projection projection.yaml --kubeconfig cluster.kubeconfig --bind-address 127.0.0.1`,
		Args:          cobra.ArbitraryArgs,
		SilenceUsage:  true,
		SilenceErrors: true,
		RunE: func(command *cobra.Command, args []string) error {
			if o.file == "" || len(args) > 0 {
				return errors.New("name one file, with --projection FILE")
			}
			file, err := projection.Load(o.file)
			switch {
			case err != nil:
				return err
			case o.check:
				return o.checkFile(command.Context(), command.OutOrStdout(), file)
			case file.Faults != nil && (!o.keepGoing || len(file.Kinds) == 0):
				return file.Faults
			case file.Faults != nil:
				command.PrintErrf("fieldwarden-projector: not serving the kinds that have these faults:\n%v\n", file.Faults)
			}
			return o.serve(command.Context(), file.Kinds)
		},
	}
	o.addFlags(command.Flags())
	return command
}

func newOptions() *options {
	server := serveroptions.NewRecommendedOptions("", nil)
	server.Etcd, server.EgressSelector = nil, nil
	server.SecureServing.BindPort = defaultPort
	server.SecureServing.ServerCert.CertDirectory = "" // A certificate that we make stays in memory.
	server.Features.EnableProfiling = false
	server.Features.EnablePriorityAndFairness = false // The kube-apiserver in front has done it.
	return &options{server: server}
}

func (o *options) addFlags(flags *pflag.FlagSet) {
	flags.SortFlags = false // Ours come before the many of upstream.
	flags.StringVar(&o.file, "projection", "", "The projection `FILE`.")
	flags.BoolVar(&o.check, "check", false,
		"Check the projection file and exit. With --kubeconfig, also list what a switch to it would change in that cluster.")
	flags.BoolVar(&o.keepGoing, "keep-going", false, "Report a kind that cannot be served, and serve the others.")
	flags.DurationVar(&o.shutdownDelay, "shutdown-delay-duration", 0,
		"How long to go on serving after a signal, with /readyz failing, so that the Service can drop this replica.")
	o.server.AddFlags(flags)
}

func (o *options) serve(ctx context.Context, kinds []projection.Kind) error {
	config, err := o.config()
	if err != nil {
		return err
	}
	var options []projection.ServerOption
	if o.keepGoing {
		options = append(options, projection.KeepGoing())
	}
	server, err := projection.NewServer(config, kinds, options...)
	if err != nil {
		return err
	}
	return server.PrepareRun().RunWithContext(ctx)
}

func (o *options) config() (*genericapiserver.RecommendedConfig, error) {
	server := o.server
	kubeconfig := server.CoreAPI.CoreAPIKubeconfigPath
	server.Authentication.RemoteKubeConfigFile = cmp.Or(server.Authentication.RemoteKubeConfigFile, kubeconfig)
	server.Authorization.RemoteKubeConfigFile = cmp.Or(server.Authorization.RemoteKubeConfigFile, kubeconfig)
	if err := errors.Join(server.Validate()...); err != nil {
		return nil, err
	}
	if err := o.fitAdmission(kubeconfig); err != nil {
		return nil, err
	}
	if err := server.SecureServing.MaybeDefaultWithSelfSignedCerts("localhost", nil, nil); err != nil {
		return nil, fmt.Errorf("making a certificate: %w", err)
	}
	config := projection.NewServerConfig()
	config.ShutdownDelayDuration = o.shutdownDelay
	return config, server.ApplyTo(config)
}

// fitAdmission switches mutating policies off in a cluster that has none. Their plugin would wait for them for ever.
func (o *options) fitAdmission(kubeconfig string) error {
	cluster, err := clusterConfig(kubeconfig)
	if err != nil {
		return err
	}
	cluster.Timeout = discoveryTimeout
	client, err := discovery.NewDiscoveryClientForConfig(cluster)
	if err != nil {
		return err
	}
	served, err := client.ServerResourcesForGroupVersion("admissionregistration.k8s.io/v1")
	if err != nil {
		return fmt.Errorf("asking the cluster which admission it has: %w", err)
	}
	if !slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == "mutatingadmissionpolicies" }) {
		o.server.Admission.DefaultOffPlugins.Insert(mutating.PluginName)
	}
	return nil
}

func clusterConfig(kubeconfig string) (*rest.Config, error) {
	if kubeconfig == "" {
		config, err := rest.InClusterConfig()
		if err != nil {
			return nil, fmt.Errorf("outside a pod, pass --kubeconfig: %w", err)
		}
		return config, nil
	}
	loaded, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: kubeconfig}).Load()
	if err != nil {
		return nil, err
	}
	return clientcmd.NewDefaultClientConfig(*loaded, nil).ClientConfig()
}
