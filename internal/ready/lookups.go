package ready

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
)

var storageClasses = cluster.Resource{
	GroupVersionKind: schema.GroupVersionKind{Group: "storage.k8s.io", Version: "v1", Kind: "StorageClass"},
	Plural:           "storageclasses",
}

// lookups ask the server for what the rules need besides the object, and remember it for one wait.
type lookups struct {
	server *cluster.Cluster
	// bindingModes holds the volumeBindingMode of each StorageClass, by name.
	bindingModes sync.Map
	// withoutColumn holds the resources that have no Ready column.
	withoutColumn sync.Map
}

func (l *lookups) bindsOnFirstUse(ctx context.Context, class string) (bool, error) {
	mode, known := l.bindingModes.Load(class)
	if !known {
		raw, err := l.server.Get(ctx, cluster.Key{Resource: storageClasses, Name: class})
		if err != nil {
			return false, err
		}
		if raw == nil {
			return false, fmt.Errorf("there is no StorageClass %q", class)
		}
		object, err := raw.Unstructured(storageClasses)
		if err != nil {
			return false, err
		}
		mode = text(object.Object["volumeBindingMode"])
		l.bindingModes.Store(class, mode)
	}
	return mode == "WaitForFirstConsumer", nil
}

// readyColumn asks for the object as a table. Reading the column from the CRD would take
// a right that the user of one namespace seldom has.
func (l *lookups) readyColumn(ctx context.Context, key cluster.Key) (column, error) {
	if _, without := l.withoutColumn.Load(key.Resource); without {
		return column{}, nil
	}
	table, err := l.server.Table(ctx, key)
	if err != nil {
		return column{}, err
	}
	i := slices.IndexFunc(table.ColumnDefinitions, func(c metav1.TableColumnDefinition) bool { return strings.EqualFold(c.Name, "Ready") })
	switch {
	case i < 0:
		l.withoutColumn.Store(key.Resource, true)
		return column{}, nil
	case len(table.Rows) == 0 || i >= len(table.Rows[0].Cells):
		return column{exists: true}, nil
	}
	return column{exists: true, cell: text(table.Rows[0].Cells[i])}, nil
}
