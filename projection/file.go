package projection

import (
	"errors"

	"github.com/fieldwarden/fieldwarden/internal/yamlfile"
	"github.com/fieldwarden/fieldwarden/projection/internal/file"
)

// pathMapping is the [Mapping] of a projection file.
type pathMapping = file.Fields

// ReadFile returns the kinds of a projection file. Each error in it names its line.
func ReadFile(path string) ([]Kind, error) {
	data, err := yamlfile.ReadFile(path)
	if err != nil {
		return nil, err
	}
	parsed, err := file.Parse(path, data)
	if err != nil {
		return nil, err
	}
	kinds := make([]Kind, len(parsed.Kinds))
	for i, k := range parsed.Kinds {
		kinds[i] = Kind{View: k.View, Mapping: k.Fields, Backing: Backing{
			Resource: k.Resource, Kind: k.Backing.Kind,
			NamePrefix: k.Backing.NamePrefix, Labels: k.Backing.Labels, Template: k.Backing.Template,
		}}
	}
	if fault, ok := errors.AsType[*kindError](validateKinds(kinds)); ok {
		return nil, parsed.ErrorAt(fault.index, fault.cause.Field, fault.cause.ErrorBody())
	}
	return kinds, nil
}
