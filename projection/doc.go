// Package projection serves an API that is a view of another resource, and keeps the
// view's field owners, so that server-side apply conflicts as it does on any other kind.
//
// A [Kind] has three parts. Its View is written like the spec of a CRD. Its [Backing]
// says which objects stand behind the view. Its [Mapping] moves content between the two.
// [ReadFile] builds kinds from a projection file, with a mapping of paths.
//
// [NewServer] makes an aggregated API server of them; that is fieldwarden-projector.
// [NewHandler] makes an [net/http.Handler], for a server of your own or a test. Either
// way the requests are answered by upstream's handlers for custom resources, so a view
// has their verbs, validation, defaults, subresources, tables, discovery and OpenAPI.
//
// No object is kept in the process. A read is one request to the backing server. A write
// is a read and then an update, conditional on that read, which carries the values and
// their owners together. So any number of replicas can run side by side.
//
// A write changes only what the mapping covers. The view's labels, annotations and
// finalizers sit on the backing object under keys of their own, and the backing object's
// are never shown. A change made directly to a backing object shows in the view as the
// work of the manager "backing-edit".
//
// [Compare] is a dry run of the switch from an API that serves the same kinds today.
//
// If you have a storage of your own and lack only the owners, use
// [github.com/fieldwarden/fieldwarden/projection/owners], on which this package is built.
package projection
