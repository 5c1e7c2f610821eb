// Package tools is the table of the deploy tools that fieldwarden recognises.
// A new tool is one row of [All]. The package is pure.
package tools

import (
	"slices"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// A Tool is a program that deploys objects.
type Tool struct {
	// Name is what messages and --adopt call the tool. A tool that consists of
	// several controllers has a row for each, under one name.
	Name string
	// Managers are the field managers that it writes under. A name that ends in
	// a star matches by its prefix.
	Managers []string
	// Drives names another tool that this one runs, and whose marks it also leaves.
	Drives string
	// Marks say that an object is the tool's.
	Marks []Mark
	// Keeps tell the tool never to delete an object. They still count after the
	// manifest has moved to fieldwarden.
	Keeps []Keep
}

// A Place is the map in an object's metadata that holds a key.
type Place string

// The places.
const (
	Labels      Place = "labels"
	Annotations Place = "annotations"
)

// A Mark is a label or annotation that a tool puts on its objects.
type Mark struct {
	In Place
	// Key holds the name of the unit that the object is part of.
	Key string
	// NamespaceKey, if set, is in the same place and holds the unit's namespace.
	NamespaceKey string
	// Unit is what the tool calls a group of objects that it deploys together.
	Unit string
	// TrackingID says that the value has the form UNIT:GROUP/KIND:NAMESPACE/NAME,
	// and counts only on the object that it names.
	TrackingID bool
}

// A Keep is a label or annotation whose value, a list with commas, holds a word.
type Keep struct {
	In         Place
	Key, Value string
}

// String returns "the annotation KEY: VALUE".
func (k Keep) String() string {
	return "the " + strings.TrimSuffix(string(k.In), "s") + " " + k.Key + ": " + k.Value
}

const argoOptions = "argocd.argoproj.io/sync-options"

// Helm is the name of the one tool whose records and hooks fieldwarden knows.
const Helm = "helm"

// All is the table. If an object has several marks, the earliest row names its
// owner, so a tool stands before the one that it drives.
//
// app.kubernetes.io/managed-by is no mark, because helm template prints it too.
var All = []Tool{
	{
		Name: "flux", Managers: []string{"helm-controller"}, Drives: "helm",
		Marks: []Mark{{
			In: Labels, Key: "helm.toolkit.fluxcd.io/name", NamespaceKey: "helm.toolkit.fluxcd.io/namespace", Unit: "HelmRelease",
		}},
	},
	{
		Name: Helm, Managers: []string{"helm", "terraform-provider-helm*"},
		Marks: []Mark{{
			In: Annotations, Key: "meta.helm.sh/release-name", NamespaceKey: "meta.helm.sh/release-namespace", Unit: "release",
		}},
		Keeps: []Keep{{Annotations, "helm.sh/resource-policy", "keep"}},
	},
	{
		Name: "flux", Managers: []string{"kustomize-controller"},
		Marks: []Mark{{
			In: Labels, Key: "kustomize.toolkit.fluxcd.io/name", NamespaceKey: "kustomize.toolkit.fluxcd.io/namespace",
			Unit: "Kustomization",
		}},
		Keeps: []Keep{
			{Annotations, "kustomize.toolkit.fluxcd.io/prune", "disabled"}, {Labels, "kustomize.toolkit.fluxcd.io/prune", "disabled"},
		},
	},
	{
		Name: "argocd", Managers: []string{"argocd-controller", "argocd-application-controller"},
		Marks: []Mark{{In: Annotations, Key: "argocd.argoproj.io/tracking-id", Unit: "Application", TrackingID: true}},
		Keeps: []Keep{
			{Annotations, argoOptions, "Prune=false"}, {Annotations, argoOptions, "Prune=confirm"},
			{Annotations, argoOptions, "Delete=false"}, {Annotations, argoOptions, "Delete=confirm"},
		},
	},
	{
		Name: "kapp", Managers: []string{"kapp"},
		Marks: []Mark{{In: Labels, Key: "kapp.k14s.io/app", Unit: "app"}},
		Keeps: []Keep{{Annotations, "kapp.k14s.io/delete-strategy", "orphan"}},
	},
	{
		Name:  "kpt",
		Marks: []Mark{{In: Annotations, Key: "config.k8s.io/owning-inventory", Unit: "inventory"}},
		Keeps: []Keep{
			{Annotations, "cli-utils.sigs.k8s.io/on-remove", "keep"}, {Annotations, "client.lifecycle.config.k8s.io/deletion", "detach"},
		},
	},
	{Name: "terraform", Managers: []string{"Terraform", "HashiCorp", "terraform-provider-*"}},
	{Name: "pulumi", Managers: []string{"pulumi-kubernetes-*", "pulumi-resource-kubernetes"}},
}

// Program returns a manager's name without the ".exe" that it has on Windows, where
// client-go names a manager after the program's file.
func Program(manager string) string { return strings.TrimSuffix(manager, ".exe") }

// Matches reports whether a manager has a name, which may end in a star.
func Matches(name, manager string) bool {
	prefix, star := strings.CutSuffix(name, "*")
	return Program(manager) == name || star && strings.HasPrefix(manager, prefix)
}

// IsManager reports whether a field manager is a deploy tool's.
func IsManager(manager string) bool {
	return slices.ContainsFunc(All, func(tool Tool) bool {
		return slices.ContainsFunc(tool.Managers, func(name string) bool { return Matches(name, manager) })
	})
}

// IsMark reports whether a field is a label or annotation that a tool adds to the manifests
// that it deploys, so that a manifest may lack it.
func IsMark(field fieldpath.Path) bool {
	if len(field) != 3 || !tree.Within(field, tree.Path("metadata")) || field[1].FieldName == nil || field[2].FieldName == nil {
		return false
	}
	in, key := Place(*field[1].FieldName), *field[2].FieldName
	return in == Labels && slices.Contains(sharedLabels, key) || slices.ContainsFunc(All, func(tool Tool) bool {
		return slices.ContainsFunc(tool.Marks, func(mark Mark) bool { return mark.In == in && (mark.Key == key || mark.NamespaceKey == key) })
	})
}

// sharedLabels are added by tools too, but do not say whose an object is.
var sharedLabels = []string{"app.kubernetes.io/managed-by", "app.kubernetes.io/instance", "applyset.kubernetes.io/part-of"}

// Exists reports whether a tool has a name.
func Exists(name string) bool {
	return slices.ContainsFunc(All, func(tool Tool) bool { return tool.Name == name })
}

// WritesAs reports whether a field manager is that of the tool with a name.
func WritesAs(name, manager string) bool {
	return slices.ContainsFunc(All, func(tool Tool) bool {
		return tool.Name == name && slices.ContainsFunc(tool.Managers, func(pattern string) bool { return Matches(pattern, manager) })
	})
}

// LikelyManager returns the manager that deploys an object, or "", given the
// names of the tools whose marks the object has.
func LikelyManager(marked []string) string {
	for _, name := range marked {
		for _, tool := range All {
			if tool.Name == name && len(tool.Managers) > 0 && (tool.Drives == "" || slices.Contains(marked, tool.Drives)) {
				return tool.Managers[0]
			}
		}
	}
	return ""
}

// KeepMark returns a label or annotation that tells a deploy tool not to delete an
// object, or nil if the object has none.
func KeepMark(content tree.Map) *Keep {
	for _, tool := range All {
		for i, keep := range tool.Keeps {
			for word := range strings.SplitSeq(tree.Field[string](content, "metadata", string(keep.In), keep.Key), ",") {
				if strings.EqualFold(strings.TrimSpace(word), keep.Value) {
					return &tool.Keeps[i]
				}
			}
		}
	}
	return nil
}
