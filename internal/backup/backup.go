// Package backup writes and reads backup files.
//
// A backup has one JSON value a line, and is only ever appended to. The first is
// a [Header]. Each other line holds an object as it was before a write, or as
// that write left it. A crash can tear only the last line, and the write that
// such a line announces was never sent.
package backup

import (
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fieldwarden/fieldwarden/plan"
)

const (
	apiVersion = "fieldwarden.io/v1"
	kind       = "Backup"
)

// A Header describes the run that made a backup.
type Header struct {
	APIVersion string    `json:"apiVersion"`
	Kind       string    `json:"kind"`
	Time       time.Time `json:"time"`
	Server     string    `json:"server"`
	// Cluster is the uid of the namespace kube-system, if the run could read that.
	Cluster string `json:"cluster,omitempty"`
	Manager string `json:"manager"`
	// Set is the parent of the run's set, if it had one.
	Set *plan.Ref `json:"set,omitempty"`
}

// A record is a line after the header: Action, Before and perhaps Expected, or
// else After. With the Action "create", After is an object that the run created.
type record struct {
	Action plan.Action                `json:"action,omitempty"`
	Before *unstructured.Unstructured `json:"before,omitempty"`
	// Expected is what a dry run of the write gave. It stands in for After if the
	// run ends between the write and that line.
	Expected *unstructured.Unstructured `json:"expected,omitempty"`
	After    *unstructured.Unstructured `json:"after,omitempty"`
}
