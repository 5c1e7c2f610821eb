package builtin

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metatable "k8s.io/apimachinery/pkg/api/meta/table"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fieldwarden/fieldwarden/internal/server/builtin/kinds"
)

// table is what `kubectl get` prints: the name, the kind's columns and the age.
type table struct{ rules kinds.Rules }

func (t table) ConvertToTable(_ context.Context, obj, options runtime.Object) (*metav1.Table, error) {
	rows, err := metatable.MetaToTableRow(obj, t.row)
	if err != nil {
		return nil, err
	}
	result := &metav1.Table{Rows: rows}
	if list, err := meta.ListAccessor(obj); err == nil {
		result.ResourceVersion, result.Continue, result.RemainingItemCount = list.GetResourceVersion(), list.GetContinue(), list.GetRemainingItemCount()
	} else {
		result.ResourceVersion = obj.(metav1.Object).GetResourceVersion()
	}
	if options, ok := options.(*metav1.TableOptions); ok && options != nil && options.NoHeaders {
		return result, nil
	}
	result.ColumnDefinitions = []metav1.TableColumnDefinition{{Name: "Name", Type: "string", Format: "name"}}
	for _, name := range t.rules.Columns {
		result.ColumnDefinitions = append(result.ColumnDefinitions, metav1.TableColumnDefinition{Name: name, Type: "string"})
	}
	result.ColumnDefinitions = append(result.ColumnDefinitions, metav1.TableColumnDefinition{Name: "Age", Type: "string"})
	return result, nil
}

func (t table) row(obj runtime.Object, _ metav1.Object, name, age string) ([]any, error) {
	cells := []any{name}
	if t.rules.Cells != nil {
		if t.rules.Default != nil {
			t.rules.Default(obj) // a bookmark is an empty object
		}
		for _, cell := range t.rules.Cells(obj) {
			cells = append(cells, cell)
		}
	}
	return append(cells, age), nil
}
