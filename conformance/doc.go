// Package conformance checks that a Kubernetes API server, or a stand-in for one,
// treats server-side apply, field ownership, subresources and resourceVersions as
// kube-apiserver does. Every scenario passes on kube-apiserver.
//
// # Check a whole server
//
//	func TestConformance(t *testing.T) {
//		conformance.Run(t, config)
//	}
//
// This creates a namespace and the suite's [CRD], and plays each scenario as a
// subtest named KIND/AREA/SCENARIO, which go test's -run flag can choose. The
// objects and the namespace are deleted afterwards. The CRD stays.
//
// # Check one kind
//
// An aggregated API server has a few kinds and no CRDs. [ForKind] aims the suite
// at one, and a [Kind] says what the suite may write and which subresources exist:
//
//	conformance.Run(t, config, conformance.InNamespace("default"), conformance.ForKind(conformance.Kind{
//		GroupVersionKind: schema.GroupVersionKind{Group: "apps.example.com", Version: "v1", Kind: "Redis"},
//		Resource:         "redises",
//		Field:            conformance.Field{Path: ".spec.replicas", Values: [3]any{1, 2, 3}},
//	}))
//
// [Check] returns the same results as data, for a program that keeps score.
package conformance
