package recorded

import (
	"embed"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

//go:embed objects
var objects embed.FS

// These stand in the objects for what depends on a server's flags.
const (
	ServiceRange = `"10.0.0.0/16"`
	ServiceIP    = `"10.0.0.1"`
	TargetPort   = `"targetPort":6443`
)

// Objects returns the objects of a resource that a server starts with, such as the
// default roles. Each line is one object in JSON, with no uid and no times.
func Objects(resource schema.GroupResource) string {
	lines, _ := objects.ReadFile("objects/" + resource.String() + ".jsonl") // most resources have none
	return string(lines)
}
