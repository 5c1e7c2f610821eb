// Package load reads manifests for a [fieldwarden.Client], as the command line's -f,
// -R and -k do.
//
// [Files] reads files and folders, [Tree] also the folders within them, [Stream]
// anything else, and [Kustomize] builds a kustomization:
//
//	manifests, err := load.Files("deploy/")
//	if err != nil {
//		return err
//	}
//	objects := fieldwarden.Objects(manifests) // what Plan and Apply take
//
// The text may be YAML or JSON, in several documents or Lists, and values mean what
// they mean to kubectl. Each manifest knows its file and line, so that the client's
// errors can name them.
//
// If anything is wrong, no manifest is returned, and the error has one line for each
// problem, each an [Error]. Input with no object is an error too, so that an empty
// folder cannot be mistaken for a wish to prune everything.
//
// [Dump] reads live objects that were saved from a cluster, such as a support bundle,
// for the offline functions of package inspect.
//
// This package is separate from the root package so that an operator, which builds its
// objects in code, does not link kustomize.
package load
