package cli

import (
	"context"
	"encoding/json"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/render"
)

const (
	// completionTimeout is how long a shell is kept waiting for a server.
	completionTimeout = 3 * time.Second
	// completionLimit bounds the objects that are read of one kind.
	completionLimit = 2000
	// setParentLabel is on the parent of every ApplySet, by that specification.
	setParentLabel = "applyset.kubernetes.io/id"
)

// managedKinds are searched for managers' names when the command line names no kind.
var managedKinds = []string{"deployments.apps", "statefulsets.apps", "daemonsets.apps", "services", "configmaps"}

// A completer asks the server for words. It keeps quiet about errors, which a
// shell would print in the middle of the line.
type completer struct {
	server    *cluster.Cluster
	catalog   *cluster.Catalog
	namespace string
}

// completeWith offers those of find's words that start with prefix.
func (a *app) completeWith(
	command *cobra.Command, prefix string, find func(context.Context, completer) []string,
) ([]string, cobra.ShellCompDirective) {
	// Where -f stands in for the cluster, its words would be wrong.
	if flags := command.Flags(); flags.Changed("filename") && flags.Lookup("all-namespaces") != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
	defer cancel()
	c, err := a.completer(ctx)
	if err != nil {
		cobra.CompDebugln(err.Error(), false)
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	if all, _ := command.Flags().GetBool("all-namespaces"); all {
		c.namespace = ""
	}
	return plainWords(find(ctx, c), prefix), cobra.ShellCompDirectiveNoFileComp
}

// plainWords sorts the words that start with prefix. Completion scripts pass words
// through the shell, so only plain ones are offered.
func plainWords(words []string, prefix string) []string {
	words = slices.DeleteFunc(words, func(word string) bool {
		return !strings.HasPrefix(word, prefix) || render.Safe(word) != word || strings.ContainsAny(word, "$`\\\"';&|<>(){}*?[]!")
	})
	slices.Sort(words)
	return slices.Compact(words)
}

func (a *app) completer(ctx context.Context) (c completer, err error) {
	config, err := a.restConfig()
	if err != nil {
		return c, err
	}
	if c.namespace, _, err = a.namespace(); err != nil {
		return c, err
	}
	if c.server, err = cluster.New(config, cluster.Options{}); err != nil {
		return c, err
	}
	c.catalog, err = c.server.Catalog(ctx)
	return c, err
}

// list returns the metadata of the objects of some kinds, as the user spells them.
func (c completer) list(ctx context.Context, selector string, kinds ...string) []metav1.ObjectMeta {
	var all []metav1.ObjectMeta
	var mu sync.Mutex
	var lists sync.WaitGroup
	options := cluster.ListOptions{Namespace: c.namespace, LabelSelector: selector, MetadataOnly: true}
	for _, kind := range kinds {
		resources, _ := c.catalog.Resolve(kind)
		for _, served := range resources {
			lists.Go(func() {
				read := 0
				_ = c.server.List(ctx, served.Resource, options, func(page cluster.Page) bool {
					mu.Lock()
					defer mu.Unlock()
					for _, item := range page.Items {
						var object metav1.PartialObjectMetadata
						if json.Unmarshal(item, &object) == nil {
							all = append(all, object.ObjectMeta)
						}
					}
					read += len(page.Items)
					return read < completionLimit
				})
			})
		}
	}
	lists.Wait()
	return all
}

func (c completer) names(ctx context.Context, kinds, prefix string) (names []string) {
	for _, object := range c.list(ctx, "", strings.Split(kinds, ",")...) {
		names = append(names, prefix+object.Name)
	}
	return names
}

// completeObjects completes arguments of the forms TYPE[,TYPE], TYPE NAME... and TYPE/NAME.
func (a *app) completeObjects(command *cobra.Command, args []string, word string) ([]string, cobra.ShellCompDirective) {
	args = slices.DeleteFunc(slices.Clone(args), isPath)
	kind, _, slashed := strings.Cut(word, "/")
	afterSlashed := len(args) > 0 && strings.Contains(args[0], "/")
	words, directive := a.completeWith(command, word, func(ctx context.Context, c completer) (words []string) {
		switch {
		case slashed:
			return c.names(ctx, kind, kind+"/")
		case len(args) > 0 && !afterSlashed:
			return c.names(ctx, args[0], "")
		}
		earlier := word[:strings.LastIndexByte(word, ',')+1]
		for _, served := range c.catalog.Kinds() {
			if served.Can("get") && afterSlashed {
				words = append(words, served.Name()+"/")
			} else if served.Can("get") {
				words = append(words, earlier+served.Name())
			}
		}
		return words
	})
	if afterSlashed && !slashed {
		directive |= cobra.ShellCompDirectiveNoSpace
	}
	return slices.DeleteFunc(words, func(word string) bool { return slices.Contains(args, word) }), directive
}

// completeManagers completes the names of the managers of the objects that the
// arguments name, or else of the usual kinds.
func (a *app) completeManagers(command *cobra.Command, args []string, word string) ([]string, cobra.ShellCompDirective) {
	wanted, _ := targets(slices.DeleteFunc(slices.Clone(args), isPath)) // Wrong arguments name none.
	if len(wanted) == 0 {
		wanted = managedKinds
	}
	return a.completeWith(command, word, func(ctx context.Context, c completer) (names []string) {
		for _, target := range wanted {
			kind, name, named := strings.Cut(target, "/")
			for _, object := range c.list(ctx, "", kind) {
				if named && object.Name != name {
					continue
				}
				for _, entry := range object.ManagedFields {
					names = append(names, entry.Manager)
				}
			}
		}
		return names
	})
}

func (a *app) completeSets(command *cobra.Command, _ []string, word string) ([]string, cobra.ShellCompDirective) {
	return a.completeWith(command, word, func(ctx context.Context, c completer) (names []string) {
		for kind, prefix := range map[string]string{"secrets": "", "configmaps": "configmap/"} {
			for _, parent := range c.list(ctx, setParentLabel, kind) {
				names = append(names, prefix+parent.Name)
			}
		}
		return names
	})
}

func (a *app) completeConnection(root *cobra.Command) {
	complete(root, "namespace", func(command *cobra.Command, _ []string, word string) ([]string, cobra.ShellCompDirective) {
		return a.completeWith(command, word, func(ctx context.Context, c completer) []string { return c.names(ctx, "namespaces", "") })
	})
	for _, flag := range []string{"context", "cluster", "user"} {
		complete(root, flag, func(_ *cobra.Command, _ []string, word string) ([]string, cobra.ShellCompDirective) {
			raw, _ := a.loader().RawConfig() // A broken kubeconfig has no names to offer.
			names := map[string]iter.Seq[string]{
				"context": maps.Keys(raw.Contexts), "cluster": maps.Keys(raw.Clusters), "user": maps.Keys(raw.AuthInfos),
			}
			return plainWords(slices.Collect(names[flag]), word), cobra.ShellCompDirectiveNoFileComp
		})
	}
}

func (a *app) completionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "completion bash|zsh|fish|powershell",
		Short: "Print the script that completes commands, kinds, objects and managers",
		Long: `Print the completion script for a shell. In bash it needs the package
bash-completion, as kubectl's does.

For "kubectl fieldwarden", kubectl's own completion does the work. For that, also
put the program on your PATH under the name kubectl_complete-fieldwarden.`,
		Example: `  # In this shell; put the line in ~/.bashrc to keep it
  source <(fieldwarden completion bash)

  # For zsh, after compinit
  source <(fieldwarden completion zsh)

  # For fish
  fieldwarden completion fish > ~/.config/fish/completions/fieldwarden.fish

  # For the kubectl plugin
  ln -s "$(command -v kubectl-fieldwarden)" ~/.local/bin/kubectl_complete-fieldwarden`,
		ValidArgs: []string{"bash", "zsh", "fish", "powershell"},
		RunE: func(command *cobra.Command, args []string) error {
			switch root := command.Root(); strings.Join(args, " ") {
			case "bash":
				return root.GenBashCompletionV2(a.stdout, true)
			case "zsh":
				return root.GenZshCompletion(a.stdout)
			case "fish":
				return root.GenFishCompletion(a.stdout, true)
			case "powershell":
				return root.GenPowerShellCompletionWithDesc(a.stdout)
			}
			return usagef("name one shell: %s", oneOf(command.ValidArgs))
		},
	}
}
