package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/fieldwarden/fieldwarden/internal/render"
	"github.com/fieldwarden/fieldwarden/internal/shell"
	"github.com/fieldwarden/fieldwarden/protect"
)

func (a *app) protectCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "protect COMMAND",
		Short: "Make the API server refuse writes to another owner's objects",
		Long: `Install an admission policy that keeps other managers and people from changing
an object that has an owner. It covers the objects of fieldwarden, Flux, Argo CD
and Helm, with no change to a pipeline. It needs Kubernetes 1.30, and no pod.`,
		Example: `  # See who would be refused, then refuse them
  fieldwarden protect on --mode warn
  fieldwarden protect on --mode deny`,
		Args: cobra.ArbitraryArgs,
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return usagef("protect has no command %q: use on, print, status, unlock or off", args[0])
			}
			return usagef("say what to do: on, print, status, unlock or off")
		},
	}
	command.AddCommand(a.protectOn(), a.protectPrint(), a.protectStatus(), a.protectUnlock(), a.protectOff())
	for _, sub := range command.Commands() {
		sub.ValidArgsFunction = cobra.NoFileCompletions
		sub.Args = func(sub *cobra.Command, args []string) error {
			if len(args) > 0 {
				return usagef("protect %s takes no arguments, and got %q", sub.Name(), args[0])
			}
			return nil
		}
	}
	return command
}

// settingsFlags adds the flags of on and print, and returns a function that reads them.
func settingsFlags(command *cobra.Command) func() (protect.Settings, error) {
	var settings protect.Settings
	var bindings []string
	mode := &choice{choices: []string{string(protect.Warn), string(protect.Audit), string(protect.Deny)}}
	flags := command.Flags()
	flags.Var(mode, "mode", "the `MODE`: warn the client, only note it in the audit log, or deny the request (required)")
	complete(command, "mode", cobra.FixedCompletions(mode.choices, cobra.ShellCompDirectiveNoFileComp))
	flags.StringArrayVar(&bindings, "bind", nil,
		"as `MANAGER=USER` or MANAGER=group:GROUP, who alone may write under that name and delete its objects (repeatable)")
	flags.StringArrayVar(&settings.Trust, "trust", nil, "the manager `NAME` may change the fields of any owner (repeatable)")
	flags.StringSliceVar(&settings.Namespaces, "only-namespace", nil, "protect only the namespace `NS` (repeatable)")
	for _, name := range []string{"bind", "trust", "only-namespace"} {
		complete(command, name, cobra.NoFileCompletions)
	}
	return func() (protect.Settings, error) {
		switch {
		case mode.value == "":
			return settings, usagef("choose a mode: --mode warn or --mode audit let every request through, and --mode deny refuses")
		case flags.Changed("namespace"):
			return settings, usagef("the policy covers the whole cluster, whatever -n says: to limit it, use --only-namespace")
		case flags.Changed("only-namespace") && len(settings.Namespaces) == 0:
			return settings, usagef("--only-namespace needs a value")
		}
		settings.Mode = protect.Mode(mode.value)
		for _, text := range bindings {
			binding, err := protect.ParseBinding(text)
			if err != nil {
				return settings, usagef("--bind: %w", err)
			}
			settings.Bindings = append(settings.Bindings, binding)
		}
		return settings, nil
	}
}

// flagsOf returns the settings, apart from the mode, as they are typed.
func flagsOf(settings protect.Settings) (flags []string) {
	add := func(flag string, values []string) {
		for _, value := range values {
			flags = append(flags, flag+" "+shell.Quote(value))
		}
	}
	for _, binding := range settings.Bindings {
		add("--bind", binding.Pairs())
	}
	add("--trust", settings.Trust)
	add("--only-namespace", settings.Namespaces)
	return flags
}

func (a *app) protector() (*protect.Client, error) {
	config, err := a.restConfig()
	if err != nil {
		return nil, err
	}
	return protect.New(config)
}

func (a *app) protectOn() *cobra.Command {
	command := &cobra.Command{
		Use:   "on --mode warn|audit|deny",
		Short: "Install the policy, or replace its settings",
		Long: `Install the policy, or replace its settings and upgrade its rules. The flags are
the whole settings: one that is left out is no longer in force. The command
returns once a dry run proves that the policy acts.`,
		Example: `  # Try it in one namespace
  fieldwarden protect on --mode warn --only-namespace shop

  # Only Flux's own account may write as Flux, and delete its objects
  fieldwarden protect on --mode deny --bind kustomize-controller=system:serviceaccount:flux-system:kustomize-controller`,
	}
	readSettings := settingsFlags(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		settings, err := readSettings()
		if err != nil {
			return err
		}
		client, err := a.protector()
		if err != nil {
			return err
		}
		status, err := client.On(command.Context(), settings)
		if errors.Is(err, protect.ErrForeign) {
			a.printError(err)
			return exitRefused
		} else if err != nil {
			return err
		}
		if status.Replaced != nil {
			kept := flagsOf(status.Settings)
			dropped := slices.DeleteFunc(flagsOf(*status.Replaced), func(flag string) bool { return slices.Contains(kept, flag) })
			if len(dropped) > 0 {
				a.warn("these earlier settings are no longer in force: " + strings.Join(dropped, " "))
			}
		}
		a.printProtection(status)
		return nil
	}
	return command
}

func (a *app) protectPrint() *cobra.Command {
	command := &cobra.Command{
		Use:     "print --mode warn|audit|deny",
		Short:   "Write the policy as YAML, with no cluster",
		Example: "  # Let Flux or Argo CD install it\n  fieldwarden protect print --mode deny > fieldwarden-protect.yaml",
	}
	readSettings := settingsFlags(command)
	command.RunE = func(*cobra.Command, []string) error {
		settings, err := readSettings()
		if err != nil {
			return err
		}
		return protect.Print(a.stdout, settings)
	}
	return command
}

func (a *app) protectStatus() *cobra.Command {
	command := &cobra.Command{
		Use:   "status",
		Short: "Show the settings, and prove that the policy acts",
		Long: `Show the installed settings and who has unlocked, and prove with a dry run that
the policy acts. The exit code is 1 if it is off, edited, outdated or unproven.`,
		Example: "  fieldwarden protect status",
	}
	output := outputFlag(command, "json")
	command.RunE = func(command *cobra.Command, _ []string) error {
		client, err := a.protector()
		if err != nil {
			return err
		}
		status, err := client.Status(command.Context())
		if err != nil {
			return err
		}
		if output.value == "json" {
			encoder := json.NewEncoder(a.stdout)
			encoder.SetIndent("", "  ")
			err = encoder.Encode(status)
		} else {
			a.printProtection(status)
		}
		if err == nil && (!status.Proven || len(status.Problems) > 0) {
			return exitFound
		}
		return err
	}
	return command
}

func (a *app) printProtection(status protect.Status) {
	line := func(format string, args ...any) {
		fmt.Fprintln(a.stdout, strings.Join(render.SafeLines(fmt.Sprintf(format, args...)), " "))
	}
	effects := map[protect.Mode]string{
		protect.Deny:  "the server refuses what the policy objects to",
		protect.Warn:  "the server warns, and refuses nothing",
		protect.Audit: "the server writes to its audit log, and refuses nothing",
	}
	switch {
	case !status.Installed:
		line("protect is off")
	case status.Proven:
		line("protect is on, and a dry run proves it: %s", effects[status.Settings.Mode])
	default:
		line("protect is installed, but not proven to act")
	}
	if status.Version > 0 {
		line("settings (version %d): %s", status.Version,
			strings.Join(append([]string{"--mode", string(status.Settings.Mode)}, flagsOf(status.Settings)...), " "))
	}
	for _, name := range status.MissingNamespaces {
		a.warn(fmt.Sprintf("there is no namespace %q. If it is created, it will be protected", name))
	}
	for _, problem := range status.Problems {
		line("problem: %s", problem)
	}
	for _, unlock := range status.Unlocks {
		line("unlocked by %q until %s: %q (%s)", unlock.User, unlock.Until.Format(time.RFC3339), unlock.Reason, unlock.Secret)
	}
}

func (a *app) protectOff() *cobra.Command {
	return &cobra.Command{
		Use:     "off",
		Short:   "Remove the policy, with the accounts and the records of unlock",
		Example: "  fieldwarden protect off",
		RunE: func(command *cobra.Command, _ []string) error {
			if command.Flags().Changed("namespace") {
				return usagef("protect off is for the whole cluster: to leave a namespace out, use protect on with --only-namespace")
			}
			client, err := a.protector()
			if err != nil {
				return err
			}
			deleted, err := client.Off(command.Context())
			for _, object := range deleted {
				fmt.Fprintln(a.stdout, object, "deleted")
			}
			if err == nil {
				a.printProtection(protect.Status{})
			}
			return err
		},
	}
}

func (a *app) protectUnlock() *cobra.Command {
	command := &cobra.Command{
		Use:   "unlock --for 10m --reason TEXT",
		Short: "Get short-lived credentials that pass the policy",
		Long: `Record who asks and why, save short-lived credentials in a new kubeconfig file,
and print its path. They pass the policy. A cluster administrator's may change
any object. Anybody else needs the Role fieldwarden-unlock in kube-system, and
gets the rights that the service account fieldwarden-unlocked has been given.`,
		Example: `  fieldwarden protect unlock --for 10m --reason 'checkout is down'
  kubectl --kubeconfig /tmp/fieldwarden-unlocked-123.yaml edit deploy/checkout`,
	}
	var options protect.UnlockOptions
	command.Flags().DurationVar(&options.For, "for", 10*time.Minute, "how long the credentials last, from 10m to 24h")
	command.Flags().StringVar(&options.Reason, "reason", "", "the `TEXT` to record (required)")
	complete(command, "for", cobra.NoFileCompletions)
	complete(command, "reason", cobra.NoFileCompletions)
	command.RunE = func(command *cobra.Command, _ []string) error {
		if options.Reason == "" {
			return usagef("say why, with --reason TEXT")
		}
		client, err := a.protector()
		if err != nil {
			return err
		}
		namespace, _, err := a.namespace()
		if err != nil {
			return err
		}
		config, unlock, err := client.Unlock(command.Context(), options)
		if err != nil {
			return err
		}
		path, err := saveKubeconfig(config, namespace)
		if err != nil {
			return fmt.Errorf("saving the credentials: %w", err)
		}
		fmt.Fprintf(a.stderr, "This kubeconfig passes the policy until %s, with the rights of the service account kube-system:%s.\n"+
			"An administrator can revoke it with: kubectl -n kube-system delete secret %s\n",
			unlock.Until.Format(time.RFC3339), unlock.Account, unlock.Secret)
		fmt.Fprintln(a.stdout, path)
		return nil
	}
	return command
}

// saveKubeconfig writes a connection with a token to a new file that only the user can read.
func saveKubeconfig(config *rest.Config, namespace string) (path string, err error) {
	if err := rest.LoadTLSFiles(config); err != nil {
		return "", err
	}
	cluster := &clientcmdapi.Cluster{
		Server: config.Host, CertificateAuthorityData: config.CAData, TLSServerName: config.ServerName, InsecureSkipTLSVerify: config.Insecure,
	}
	if config.Proxy != nil { // A kubeconfig's proxy is the same for every request.
		proxy, err := config.Proxy(&http.Request{})
		if err != nil {
			return "", err
		}
		cluster.ProxyURL = proxy.String()
	}
	const name = "unlocked"
	text, err := clientcmd.Write(clientcmdapi.Config{
		CurrentContext: name,
		Clusters:       map[string]*clientcmdapi.Cluster{name: cluster},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: config.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: namespace}},
	})
	if err != nil {
		return "", err
	}
	file, err := os.CreateTemp("", "fieldwarden-unlocked-*.yaml")
	if err != nil {
		return "", err
	}
	_, err = file.Write(text)
	return file.Name(), cmp.Or(err, file.Close())
}
