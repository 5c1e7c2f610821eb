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

Each kind is a view of another resource, its backing resource: for example, a Redis
that is stored as a HelmRelease. The projector keeps each view's managedFields on the
backing object, so that server-side apply reports conflicts as it does for any kind.

The cluster authenticates and authorizes each request. The projector has no storage
of its own, so you can run several replicas.

Exit codes: 0 for success, 1 if --check finds that a switch would lose or change
something, and 2 for a bad flag, a bad file or any other error.

The flags after --kubeconfig are those of any aggregated API server.`,
		Example: `  # Check a file, with no cluster
  fieldwarden-projector --projection projection.yaml --check

  # List what would change if the projector replaced the API that serves these kinds now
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
				return errors.New("pass the projection file with --projection FILE. The command takes no other arguments")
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
				command.PrintErrf("fieldwarden-projector: the kinds with these errors will not be served:\n%v\n", file.Faults)
			}
			return o.serve(command.Context(), file)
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
	flags.StringVar(&o.file, "projection", "", "The projection `FILE`, which describes the kinds to serve. Required.")
	flags.BoolVar(&o.check, "check", false,
		"Check the projection file and exit. With --kubeconfig, also list what would change if the projector took over "+
			"these kinds in that cluster. Nothing is written.")
	flags.BoolVar(&o.keepGoing, "keep-going", false,
		"If a kind has an error or fails the check at start, log it and serve the other kinds.")
	flags.DurationVar(&o.shutdownDelay, "shutdown-delay-duration", 0,
		"How long to keep serving after SIGTERM. /readyz fails meanwhile, so that the Service stops sending requests here.")
	upstream := pflag.NewFlagSet("upstream", pflag.ContinueOnError)
	o.server.AddFlags(upstream)
	kubeconfig := upstream.Lookup("kubeconfig")
	kubeconfig.Usage = "The kubeconfig `FILE` of the cluster that holds the backing objects. In a pod, the default is its service account."
	flags.AddFlag(kubeconfig)
	flags.AddFlagSet(upstream)
}

func (o *options) serve(ctx context.Context, file projection.File) error {
	config, err := o.config()
	if err != nil {
		return err
	}
	var options []projection.ServerOption
	if o.keepGoing {
		options = append(options, projection.KeepGoing(file.FaultyVersions...))
	}
	server, err := projection.NewServer(config, file.Kinds, options...)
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
		return fmt.Errorf("reading the cluster's API discovery: %w", err)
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
			return nil, fmt.Errorf("pass --kubeconfig, or run the projector in a pod: %w", err)
		}
		return config, nil
	}
	loaded, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: kubeconfig}).Load()
	if err != nil {
		return nil, err
	}
	return clientcmd.NewDefaultClientConfig(*loaded, nil).ClientConfig()
}
