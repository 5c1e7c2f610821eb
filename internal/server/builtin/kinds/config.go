package kinds

import (
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

var dataPath = field.NewPath("data")

var configMap = Rules{
	Validate: validate(validateConfigMap),
	ValidateUpdate: validatePair(func(r *report, c, old *corev1.ConfigMap) {
		r.frozen(old.Immutable, map[string]bool{
			"immutable": ptr.Deref(c.Immutable, false), "data": same(c.Data, old.Data), "binaryData": same(c.BinaryData, old.BinaryData),
		})
	}),
	Columns: []string{"Data"},
	Cells:   read(func(c *corev1.ConfigMap) []string { return []string{number(len(c.Data) + len(c.BinaryData))} }),
}

func validateConfigMap(r *report, c *corev1.ConfigMap) {
	size := dataKeys(r, dataPath, c.Data) + dataKeys(r, field.NewPath("binaryData"), c.BinaryData)
	for key := range c.Data {
		if _, twice := c.BinaryData[key]; twice {
			r.invalid(dataPath.Key(key), key, "duplicate of key present in binaryData")
		}
	}
	if size > corev1.MaxSecretSize {
		r.add(field.TooLong(field.NewPath(""), "", corev1.MaxSecretSize))
	}
}

// dataKeys checks the keys, and returns the size of the values.
func dataKeys[V string | []byte](r *report, path *field.Path, data map[string]V) (size int) {
	for _, key := range slices.Sorted(maps.Keys(data)) {
		r.invalid(path.Key(key), key, validation.IsConfigMapKey(key)...)
		size += len(data[key])
	}
	return size
}

// frozen reports each field that an object marked immutable did not keep.
func (r *report) frozen(immutable *bool, kept map[string]bool) {
	for _, name := range slices.Sorted(maps.Keys(kept)) {
		r.forbid(field.NewPath(name), ptr.Deref(immutable, false) && !kept[name], "field is immutable when `immutable` is set")
	}
}

var secret = Rules{
	Default: edit(func(s *corev1.Secret) {
		fill(&s.Type, corev1.SecretTypeOpaque)
		for key, value := range s.StringData {
			s.Data = with(s.Data, key, []byte(value))
		}
		s.StringData = nil
	}),
	Validate:  validate(validateSecret),
	Immutable: []string{"type"},
	ValidateUpdate: validatePair(func(r *report, s, old *corev1.Secret) {
		r.frozen(old.Immutable, map[string]bool{"immutable": ptr.Deref(s.Immutable, false), "data": same(s.Data, old.Data)})
	}),
	Fields:  read(func(s *corev1.Secret) fields.Set { return fields.Set{"type": string(s.Type)} }),
	Columns: []string{"Type", "Data"},
	Cells:   read(func(s *corev1.Secret) []string { return []string{string(s.Type), number(len(s.Data))} }),
}

func validateSecret(r *report, s *corev1.Secret) {
	if dataKeys(r, dataPath, s.Data) > corev1.MaxSecretSize {
		r.add(field.TooLong(dataPath, "", corev1.MaxSecretSize))
	}
	has := func(key string) bool { _, ok := s.Data[key]; return ok }
	need := func(key string) bool { return r.require(dataPath.Key(key), has(key)) }
	needJSON := func(key string) {
		if need(key) && !json.Valid(s.Data[key]) {
			r.invalid(dataPath.Key(key), "<secret contents redacted>", "must be JSON")
		}
	}
	switch s.Type {
	case corev1.SecretTypeServiceAccountToken:
		r.require(field.NewPath("metadata", "annotations").Key(corev1.ServiceAccountNameKey), s.Annotations[corev1.ServiceAccountNameKey] != "")
	case corev1.SecretTypeDockercfg:
		needJSON(corev1.DockerConfigKey)
	case corev1.SecretTypeDockerConfigJson:
		needJSON(corev1.DockerConfigJsonKey)
	case corev1.SecretTypeBasicAuth:
		if !has(corev1.BasicAuthUsernameKey) && !has(corev1.BasicAuthPasswordKey) {
			need(corev1.BasicAuthUsernameKey)
			need(corev1.BasicAuthPasswordKey)
		}
	case corev1.SecretTypeSSHAuth:
		need(corev1.SSHAuthPrivateKey)
	case corev1.SecretTypeTLS:
		need(corev1.TLSCertKey)
		need(corev1.TLSPrivateKeyKey)
	}
}
