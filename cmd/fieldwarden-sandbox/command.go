package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/fieldwarden/fieldwarden/internal/server/admit"
	"github.com/fieldwarden/fieldwarden/internal/server/controllers"
	"github.com/fieldwarden/fieldwarden/internal/server/fakeserver"
)

type sandbox struct {
	kubeconfig      string
	crds            []string
	projection      string
	server          fakeserver.Options
	controllers     controllers.Options
	checkNamespaces bool
}

func newCommand() *cobra.Command {
	s := &sandbox{}
	command := &cobra.Command{
		Use:   "fieldwarden-sandbox --kubeconfig FILE [--crd PATH]... [--projection FILE]",
		Short: "Serve a fake Kubernetes API server on a loopback port",
		Long: `Serve a fake Kubernetes API server on a loopback port, behind a random token.

FILE appears once the server is ready, and is removed when a signal stops it.
Objects live in memory. No container runs, and controllers run only on request.`,
		Example: `  fieldwarden-sandbox --kubeconfig sandbox.kubeconfig --crd config/crd/bases &
  kubectl --kubeconfig sandbox.kubeconfig apply --server-side -f app.yaml`,
		Args:                  cobra.NoArgs,
		SilenceUsage:          true,
		SilenceErrors:         true,
		DisableFlagsInUseLine: true,
		RunE:                  func(cmd *cobra.Command, _ []string) error { return s.run(cmd.Context(), cmd.ErrOrStderr()) },
	}
	flags := command.Flags()
	flags.StringVar(&s.kubeconfig, "kubeconfig", "", "the `FILE` to write; one that the sandbox did not write is never replaced")
	flags.StringArrayVar(&s.crds, "crd", nil, "serve the CRDs in the file or folder at `PATH`; repeatable")
	flags.IntVar(&s.server.Port, "port", 0, "the `PORT` on 127.0.0.1; by default a free one")
	flags.BoolVar(&s.checkNamespaces, "namespace-check", true, "refuse a create in a namespace that does not exist")
	flags.BoolVar(&s.controllers.Lifecycle, "controllers", false,
		"collect garbage, finish deleting namespaces, add default service accounts and aggregate roles")
	flags.BoolVar(&s.controllers.ReadyWorkloads, "ready-workloads", false, "report workloads as ready, though no container runs")
	flags.StringVar(&s.projection, "projection", "", "serve the views of the projection `FILE`; a backing kind with no --crd takes any content")
	command.CompletionOptions.DisableDefaultCmd = true
	command.AddCommand(newAssetsCommand())
	return command
}

func (s *sandbox) run(ctx context.Context, progress io.Writer) error {
	if s.kubeconfig == "" {
		return errors.New("--kubeconfig FILE is required: it names the file to write")
	}
	file := &kubeconfigFile{path: s.kubeconfig}
	// A file left by a sandbox that was killed must not look like this one's sign of being ready.
	if err := file.removeStale(); err != nil {
		return err
	}
	if !s.checkNamespaces {
		s.server.DisabledPlugins = []string{admit.NamespaceLifecycle}
	}
	server, err := fakeserver.Start(s.server)
	if err != nil {
		return err
	}
	defer server.Close()
	if err := s.load(ctx, server); err != nil {
		return err
	}
	server.StartControllers(s.controllers)
	if err := file.create(server.Kubeconfig("sandbox")); err != nil {
		return err
	}
	fmt.Fprintf(progress, "Serving at %s until interrupted. The kubeconfig is %s\n", server.Config().Host, s.kubeconfig)
	<-ctx.Done()
	return file.remove()
}

func (s *sandbox) load(ctx context.Context, server *fakeserver.Server) error {
	if err := server.AddCRDFiles(ctx, s.crds...); err != nil {
		return err
	}
	if s.projection == "" {
		return nil
	}
	return serveProjection(server, s.projection)
}
