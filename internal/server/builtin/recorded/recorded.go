// Package recorded holds what a real kube-apiserver says about its built-in
// kinds: their discovery entries, their OpenAPI v3 schemas, and the objects that it starts with.
package recorded

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"fmt"
	"regexp"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
)

//go:generate go run ../generate -o api.json.gz

//go:embed api.json.gz
var file []byte

// API is the recording.
type API struct {
	Version version.Info `json:"version"`
	// GroupVersions are in the order of the server's discovery.
	GroupVersions []GroupVersion `json:"groupVersions"`
	// Schemas are OpenAPI v3 schemas by name, without descriptions. They stay
	// text until a kind is used, because parsing them all would slow every start.
	Schemas map[string]json.RawMessage `json:"schemas"`
}

// GroupVersion is one version of an API group.
type GroupVersion struct {
	Group     string               `json:"group"`
	Version   string               `json:"version"`
	Resources []metav1.APIResource `json:"resources"`
	// Paths is that part of its OpenAPI v3 document, which kubectl searches for kinds and parameters.
	Paths json.RawMessage `json:"paths"`
}

// Name returns the group and version.
func (g GroupVersion) Name() schema.GroupVersion {
	return schema.GroupVersion{Group: g.Group, Version: g.Version}
}

// Load returns the recording, which callers share and must not change.
var Load = sync.OnceValue(func() *API {
	api := &API{}
	text, err := gzip.NewReader(bytes.NewReader(file))
	if err == nil {
		err = json.NewDecoder(text).Decode(api)
	}
	if err != nil {
		panic(fmt.Sprintf("the embedded API recording is damaged: %v", err))
	}
	return api
})

// Digest changes whenever the recording does.
var Digest = sync.OnceValue(func() [sha256.Size]byte { return sha256.Sum256(file) })

var reference = regexp.MustCompile(`"#/components/schemas/([^"]+)"`)

// Referenced adds to found the schemas that text refers to, directly or through others.
func (a *API) Referenced(text []byte, found map[string]json.RawMessage) {
	for _, match := range reference.FindAllSubmatch(text, -1) {
		name := string(match[1])
		if definition, ok := a.Schemas[name]; ok && found[name] == nil {
			found[name] = definition
			a.Referenced(definition, found)
		}
	}
}
