package projection

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/fieldwarden/fieldwarden/internal/yamlfile"
	"github.com/fieldwarden/fieldwarden/projection/internal/file"
)

// pathMapping is the [Mapping] of a projection file.
type pathMapping = file.Fields

// File is what [Load] found in a projection file.
type File struct {
	// Kinds are those that have no fault.
	Kinds []Kind
	// Faults has a line for each fault of the other kinds. It is nil if there is none.
	Faults error
	// FaultyVersions are the API versions of those kinds, for [KeepGoing].
	FaultyVersions []schema.GroupVersion
	// Notes name the rules of a JSON Schema that a view cannot check.
	Notes []string
}

// ReadFile returns the kinds of a projection file. The error lists every fault, each with its line.
func ReadFile(path string) ([]Kind, error) {
	loaded, err := Load(path)
	if err = cmp.Or(err, loaded.Faults); err != nil {
		return nil, err
	}
	return loaded.Kinds, nil
}

// Load is [ReadFile] for a caller who goes on without the bad kinds. Its error is about the file as a whole.
func Load(path string) (File, error) {
	data, err := yamlfile.ReadFile(path)
	if err != nil {
		return File{}, err
	}
	parsed, err := file.Parse(path, data)
	if err != nil {
		return File{}, err
	}
	var loaded File
	var faults yamlfile.Errors
	var earlier []Kind
	for _, k := range parsed {
		kind := Kind{
			View: k.View, Mapping: k.Fields, WritableStatus: k.WritableStatus, ReserveTopKeysOnly: k.ReserveTopKeysOnly,
			Backing: Backing{
				Resource: k.Resource, Kind: k.Backing.Kind, NamePrefix: k.Backing.NamePrefix, KeyPrefix: k.Backing.KeyPrefix,
				SameUID: k.Backing.SameUID, Labels: k.Backing.Labels, Template: k.Backing.Template,
			},
		}
		own := k.Faults
		if k.Complete {
			for _, problem := range kind.validateAfter(earlier) {
				own = append(own, k.ErrorAt(problem.Field, describe(problem)))
			}
			earlier = append(earlier, kind)
		}
		if len(own) == 0 {
			loaded.Kinds = append(loaded.Kinds, kind)
		} else if k.Version.Group != "" && !slices.Contains(loaded.FaultyVersions, k.Version) {
			loaded.FaultyVersions = append(loaded.FaultyVersions, k.Version)
		}
		slices.SortStableFunc(own, func(a, b *yamlfile.Error) int { return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line) })
		faults = append(faults, own...)
		for _, note := range k.Notes {
			loaded.Notes = append(loaded.Notes, note.Error())
		}
	}
	loaded.Faults = faults.Err()
	return loaded, nil
}

// describe rewords upstream's message for a bad default, which speaks of the body of a request.
func describe(problem *field.Error) string {
	_, rule, ok := strings.Cut(problem.Detail, " in body ")
	if !ok {
		return problem.ErrorBody()
	}
	return "the default " + strings.Replace(rule, `: "`, `, but it is "`, 1)
}
