package model

import (
	"cmp"
	"regexp"
	"strings"

	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// resolve follows a reference, which the server may wrap in an allOf.
func (m *Model) resolve(s *spec.Schema) *spec.Schema {
	if s != nil && len(s.AllOf) == 1 && s.AllOf[0].Ref.String() != "" {
		s = &s.AllOf[0]
	}
	if s != nil && s.Ref.String() != "" {
		return m.schemas[strings.TrimPrefix(s.Ref.String(), referencePrefix)]
	}
	return s
}

// DropNulls removes from a manifest each null that stands for "not set". A null
// stays where it is a value: in a nullable field, and where the schema takes
// anything, as in a chart's values.
func (m *Model) DropNulls(manifest tree.Map) { m.dropNulls(manifest, m.schemas[m.root]) }

func (m *Model) dropNulls(v any, s *spec.Schema) {
	s = m.resolve(s)
	if s == nil {
		return
	}
	switch v := v.(type) {
	case []any:
		for _, item := range v {
			if s.Items != nil {
				m.dropNulls(item, s.Items.Schema)
			}
		}
	case tree.Map:
		for name, child := range v {
			var childSchema *spec.Schema
			if property, ok := s.Properties[name]; ok {
				childSchema = &property
			} else if s.AdditionalProperties != nil {
				childSchema = s.AdditionalProperties.Schema
			}
			if child == nil && childSchema != nil && !childSchema.Nullable {
				delete(v, name)
			}
			m.dropNulls(child, childSchema)
		}
	}
}

var comparesWithOld = regexp.MustCompile(`==\s*(has\()?oldSelf|oldSelf[\w.]*\)?\s*==`)

// ImmutableMessages returns what the server says when one of the kind's CEL
// rules finds that a value differs from the stored one.
func (m *Model) ImmutableMessages() []string {
	var messages []string
	var visit func(s *spec.Schema)
	visit = func(s *spec.Schema) {
		if s == nil {
			return
		}
		rules, _ := s.Extensions["x-kubernetes-validations"].([]any)
		for _, item := range rules {
			rule, _ := item.(tree.Map)
			if text := tree.Field[string](rule, "rule"); comparesWithOld.MatchString(text) {
				messages = append(messages, cmp.Or(tree.Field[string](rule, "message"), "failed rule: "+strings.TrimSpace(text)))
			}
		}
		for _, property := range s.Properties {
			visit(&property)
		}
		if s.Items != nil {
			visit(s.Items.Schema)
		}
		if s.AdditionalProperties != nil {
			visit(s.AdditionalProperties.Schema)
		}
	}
	visit(m.schemas[m.root])
	return messages
}
