package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// lackedFlags says what to use in place of each flag of kubectl's apply, diff
// and delete that one of our commands lacks.
var lackedFlags = map[string]string{
	"all":              "--prune deletes the members of --set NAME that are not in the manifests, and \"delete --set NAME\" deletes all of them",
	"all-namespaces":   "the manifests, or --set NAME, say which namespaces to work in",
	"applyset":         "use --set NAME",
	"cascade":          "deletes always run in the background; use --wait to wait for them",
	"force":            "use --force-conflicts to win conflicting fields, or --recreate to replace an object whose immutable fields change",
	"grace-period":     "each object's own grace period is used; \"kubectl delete\" can shorten it",
	"ignore-not-found": "leave it out: an object that is already gone is never an error",
	"interactive":      "use --dry-run to see first what would happen",
	"now":              "each object's own grace period is used; \"kubectl delete\" can shorten it",
	"openapi-patch":    "leave it out: every apply is server-side",
	"overwrite":        "use --force-conflicts to win conflicting fields, or --revert to undo hand edits",
	"prune-allowlist":  "--set NAME records the kinds to prune, and neverPrune in a --policy file exempts objects",
	"prune-whitelist":  "--set NAME records the kinds to prune, and neverPrune in a --policy file exempts objects",
	"raw":              "use \"kubectl delete --raw\"",
	"record":           "put the annotation kubernetes.io/change-cause in the manifest",
	"save-config":      "leave it out: managedFields records what was applied",
	"subresource":      "use \"kubectl apply --subresource\": only main resources are applied",
	"validate":         "leave it out: the server always validates, and an unknown field is an error",
}

// lackedEverywhere is lackedFlags for advice that also suits the commands that take
// no manifests.
var lackedEverywhere = map[string]string{
	"allow-missing-template-keys": "use -o json, and a tool such as jq",
	"field-selector":              "use -l to select by label",
	"show-managed-fields":         "diff lists the changes of ownership, and \"blame\" shows who owns each field",
	"show-secrets":                "the values of Secrets are always masked; \"kubectl get secret -o yaml\" shows them",
	"template":                    "use -o json, and a tool such as jq",
	"v":                           "use -o json to see the reasons for each step",
	"warnings-as-errors":          "use -o json, which lists the warnings",
}

var lackedShorthands = map[string]string{"A": "all-namespaces", "i": "interactive", "v": "v"}

// flagError adds to the error for an unknown flag what to use instead.
func flagError(command *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return usageError{err}
	}
	name, short := unknown.GetSpecifiedName(), unknown.GetSpecifiedShortnames() != ""
	long := name
	if short {
		long = lackedShorthands[name]
	}
	advice := lackedEverywhere[long]
	if takesManifests := command.Flags().Lookup("kustomize") != nil; takesManifests && advice == "" {
		advice = lackedFlags[long]
	}
	if advice != "" {
		return usagef("%w\n%s", err, advice)
	}
	if others := commandsWithFlag(command.Root(), name, short); len(others) > 0 {
		return usagef("%w\nit is a flag of: %s", err, strings.Join(others, ", "))
	}
	return usageError{err}
}

func commandsWithFlag(root *cobra.Command, name string, short bool) (names []string) {
	for _, command := range root.Commands() {
		has := false
		command.Flags().VisitAll(func(flag *pflag.Flag) { has = has || !short && flag.Name == name || short && flag.Shorthand == name })
		if has {
			names = append(names, command.Name())
		}
	}
	return names
}
