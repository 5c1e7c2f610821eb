package projection

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/json"
)

// firstMissing returns the path of a value that is in these and not in those, or "".
func firstMissing(these, those map[string]any, path string) string {
	for _, key := range slices.Sorted(maps.Keys(these)) {
		other, found := those[key]
		if members, ok := these[key].(map[string]any); ok {
			others, _ := other.(map[string]any)
			if missing := firstMissing(members, others, path+"."+key); missing != "" {
				return missing
			}
		} else if !found {
			return path + "." + key
		}
	}
	return ""
}

// jsonCopy copies value into the types that decoded JSON has. A Go mapping may return an int or a struct.
func jsonCopy(value any) (any, error) {
	var err error
	switch value := value.(type) {
	case nil, string, bool, int64, float64:
		return value, nil
	case map[string]any:
		out := make(map[string]any, len(value))
		for key, member := range value {
			if out[key], err = jsonCopy(member); err != nil {
				return nil, err
			}
		}
		return out, nil
	case []any:
		out := make([]any, len(value))
		for i, item := range value {
			if out[i], err = jsonCopy(item); err != nil {
				return nil, err
			}
		}
		return out, nil
	}
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	var out any
	err = json.Unmarshal(data, &out)
	return out, err
}

func jsonCopyMap(values map[string]any) (map[string]any, error) {
	copied, err := jsonCopy(values)
	out, _ := copied.(map[string]any)
	return out, err
}
