package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/inspect"
	"github.com/fieldwarden/fieldwarden/internal/phrase"
	"github.com/fieldwarden/fieldwarden/internal/render"
)

// selecting holds the flags that, with the arguments, choose live objects.
type selecting struct {
	allNamespaces bool
	selector      selectorValue
}

func (a *app) liveFlags(command *cobra.Command, s *selecting) {
	command.ValidArgsFunction = a.completeObjects
	command.Flags().BoolVarP(&s.allNamespaces, "all-namespaces", "A", false, "work in every namespace, and on cluster-scoped objects")
	selectorFlag(command, &s.selector)
}

// managerFlag adds a repeatable flag whose values are names of managers.
func (a *app) managerFlag(command *cobra.Command, names *[]string, flag, usage string) {
	command.Flags().StringArrayVar(names, flag, nil, usage+" (repeatable)")
	complete(command, flag, a.completeManagers)
}

// targets reads kubectl's three forms: TYPE/NAME..., TYPE[,TYPE] and TYPE NAME...
func targets(args []string) (found []string, err error) {
	slashed := func(arg string) bool { return strings.Contains(arg, "/") }
	if slices.ContainsFunc(args, slashed) {
		if i := slices.IndexFunc(args, func(arg string) bool { return !slashed(arg) }); i >= 0 {
			return nil, usagef("%q is not of the form TYPE/NAME, as the other arguments are", args[i])
		}
		return args, nil
	}
	if len(args) == 0 {
		return nil, nil
	}
	for kind := range strings.SplitSeq(args[0], ",") {
		if len(args) == 1 {
			found = append(found, kind)
		}
		for _, name := range args[1:] {
			found = append(found, kind+"/"+name)
		}
	}
	return found, nil
}

// selection leaves the namespace to the caller.
func (s selecting) selection(args []string) (inspect.Selection, error) {
	named, err := targets(args)
	return inspect.Selection{Targets: named, AllNamespaces: s.allNamespaces, Selector: s.selector.Selector}, err
}

// inspector returns a client and the selection for it. It makes no request.
func (a *app) inspector(s selecting, args []string, progress *render.Progress) (*inspect.Client, inspect.Selection, error) {
	selection, err := s.selection(args)
	if err != nil {
		return nil, selection, err
	}
	config, err := a.restConfig()
	if err != nil {
		return nil, selection, err
	}
	if selection.Namespace, _, err = a.namespace(); err != nil {
		return nil, selection, err
	}
	options := inspect.Options{CacheDir: a.cacheDir()}
	if progress != nil {
		options.Progress = func(p inspect.Progress) {
			if p.Phase == fieldwarden.Writing {
				progress.Update("writing", p.Done, p.Total)
			} else {
				progress.Update("read "+phrase.Count(p.Read, "object")+", kinds", p.Done, p.Total)
			}
		}
	}
	client, err := inspect.New(config, options)
	return client, selection, err
}
