package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // Kubeconfigs may name an auth provider.
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// connection holds kubectl's connection flags. It binds them with clientcmd:
// cli-runtime's loader would fall back to localhost:8080, and would prompt for
// a password on the stdin that holds the manifests.
type connection struct {
	kubeconfig string
	cacheRoot  string
	overrides  clientcmd.ConfigOverrides
	loaded     clientcmd.ClientConfig
}

func (c *connection) addConnectionFlags(flags *pflag.FlagSet) {
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.ClusterOverrideFlags.APIServer.ShortName = "s"
	clientcmd.BindOverrideFlags(&c.overrides, flags, names)
	flags.StringVar(&c.kubeconfig, "kubeconfig", "", "Path to the kubeconfig file to use")
	flags.StringVar(&c.cacheRoot, "cache-dir", "", "Folder for cached schemas (default $KUBECACHEDIR, else ~/.kube/cache)")
}

func (c *connection) loader() clientcmd.ClientConfig {
	if c.loaded == nil {
		rules := clientcmd.NewDefaultClientConfigLoadingRules()
		rules.ExplicitPath = c.kubeconfig
		rules.MigrationRules, rules.WarnIfAllMissing = nil, false
		c.loaded = clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &c.overrides)
	}
	return c.loaded
}

// restConfig returns the connection that the flags and the kubeconfig describe.
// It makes no request.
func (a *app) restConfig() (*rest.Config, error) {
	config, err := a.loader().ClientConfig()
	if err != nil {
		return nil, a.kubeconfigError(err)
	}
	config.UserAgent = programName + "/" + a.buildVersion()
	return config, nil
}

// namespace returns the namespace to work in, and whether -n gave it.
func (c *connection) namespace() (name string, explicit bool, err error) {
	name, explicit, err = c.loader().Namespace()
	if err != nil {
		return "", false, c.kubeconfigError(err)
	}
	return name, explicit, nil
}

func (c *connection) kubeconfigError(err error) error {
	if !clientcmd.IsEmptyConfig(err) {
		return fmt.Errorf("reading the kubeconfig: %w", err)
	}
	if raw, err := c.loader().RawConfig(); err == nil && len(raw.Contexts) > 0 {
		return errors.New("no cluster to talk to: the kubeconfig selects no context that has a server\nname one with --context")
	}
	where := cmp.Or(c.kubeconfig, os.Getenv(clientcmd.RecommendedConfigPathEnvVar), clientcmd.RecommendedHomeFile)
	return fmt.Errorf("no cluster to talk to: found no kubeconfig in %s\nname one with --kubeconfig or KUBECONFIG", where)
}

// cacheDir returns our folder in kubectl's cache, or "" for a user with no home.
func (c *connection) cacheDir() string {
	root := cmp.Or(c.cacheRoot, os.Getenv("KUBECACHEDIR"))
	if root == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return ""
		}
		root = filepath.Join(home, clientcmd.RecommendedHomeDir, "cache")
	}
	return filepath.Join(root, programName)
}
