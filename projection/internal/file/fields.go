package file

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Fields is the mapping that a file describes: each path of the view is one path of the backing object.
type Fields []field

type field struct {
	view, backing []string
}

// ToView returns the mapped values, shared with backing.
func (fs Fields) ToView(backing *unstructured.Unstructured) (map[string]any, error) {
	content := map[string]any{}
	for _, f := range fs {
		// An error means that the path runs into a scalar, and then there is no value either.
		if value, found, _ := unstructured.NestedFieldNoCopy(backing.Object, f.backing...); found {
			if err := set(content, f.view, value); err != nil {
				return nil, err
			}
		}
	}
	return content, nil
}

// ToBacking sets or removes each mapped path of backing.
func (fs Fields) ToBacking(view, backing *unstructured.Unstructured) error {
	for _, f := range fs {
		value, found, _ := unstructured.NestedFieldNoCopy(view.Object, f.view...)
		if !found {
			unstructured.RemoveNestedField(backing.Object, f.backing...)
		} else if err := set(backing.Object, f.backing, value); err != nil {
			return err
		}
	}
	return nil
}

// ViewPaths returns the mapped paths of the view.
func (fs Fields) ViewPaths() [][]string {
	paths := make([][]string, len(fs))
	for i, f := range fs {
		paths[i] = f.view
	}
	return paths
}

// ViewPath turns a field in a server's error, such as spec.values.users[0], into the view's. Others stay as they are.
func (fs Fields) ViewPath(backingPath string) string {
	for _, f := range fs {
		if rest, ok := strings.CutPrefix(backingPath, strings.Join(f.backing, ".")); ok && (rest == "" || rest[0] == '.' || rest[0] == '[') {
			return strings.Join(f.view, ".") + rest
		}
	}
	return backingPath
}

func set(object map[string]any, path []string, value any) error {
	for i, name := range path[:len(path)-1] {
		if object[name] == nil {
			object[name] = map[string]any{}
		}
		child, ok := object[name].(map[string]any)
		if !ok {
			return fmt.Errorf("%s of the backing object is not an object", Format(path[:i+1]))
		}
		object = child
	}
	object[path[len(path)-1]] = value
	return nil
}
