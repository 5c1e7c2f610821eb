package cluster

import (
	"bytes"
	"fmt"
	"strconv"
	"sync"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// Raw is an object as the server sent it. It takes a tenth of the memory of a
// decoded one, so objects stay in this form until they are looked at.
type Raw []byte

// lenient skips checks that the server's own encoder has made needless.
var lenient = jsonv2.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

var decoders = sync.Pool{New: func() any { return new(objectDecoder) }}

// Object decodes an object of a resource and parses its owners. It fills in
// the kind, which the items of a list lack.
func (r Raw) Object(resource Resource) (*ownership.Object, error) {
	d := r.decoder()
	defer d.release()
	v, err := d.value(false)
	content, isObject := v.(tree.Map)
	if err != nil || !isObject {
		return nil, fmt.Errorf("the server's answer is not a %s", resource.Kind)
	}
	content["apiVersion"], content["kind"] = resource.GroupVersion().String(), resource.Kind
	return d.owners.Object(content, d.managedFields)
}

// Unstructured decodes an object of a resource whole, managedFields included.
func (r Raw) Unstructured(resource Resource) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	if err := utiljson.Unmarshal(r, &object.Object); err != nil || object.Object == nil {
		return nil, fmt.Errorf("the server's answer is not a %s", resource.Kind)
	}
	object.SetGroupVersionKind(resource.GroupVersionKind)
	return object, nil
}

// An objectDecoder sets managedFields aside, rather than building maps of them
// that would only be parsed again.
type objectDecoder struct {
	jsontext.Decoder
	managedFields []metav1.ManagedFieldsEntry
	owners        ownership.Parser
}

func (r Raw) decoder() *objectDecoder {
	d, _ := decoders.Get().(*objectDecoder)
	d.Reset(bytes.NewBuffer(r), lenient)
	return d
}

func (d *objectDecoder) release() {
	d.managedFields = nil
	decoders.Put(d)
}

func (d *objectDecoder) value(isMetadata bool) (any, error) {
	token, err := d.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case '{':
		return d.fields(isMetadata)
	case '[':
		list := []any{}
		for d.PeekKind() != ']' {
			item, err := d.value(false)
			if err != nil {
				return nil, err
			}
			list = append(list, item)
		}
		_, err = d.ReadToken()
		return list, err
	case '"':
		return token.String(), nil
	case '0':
		text := token.String()
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return n, nil
		}
		return strconv.ParseFloat(text, 64)
	case 't', 'f':
		return token.Bool(), nil
	}
	return nil, nil
}

func (d *objectDecoder) fields(isMetadata bool) (tree.Map, error) {
	fields := tree.Map{}
	for {
		token, err := d.ReadToken()
		if err != nil || token.Kind() == '}' {
			return fields, err
		}
		name := token.String()
		if isMetadata && name == "managedFields" {
			err = jsonv2.UnmarshalDecode(&d.Decoder, &d.managedFields)
		} else {
			fields[name], err = d.value(name == "metadata" && d.StackDepth() == 1)
		}
		if err != nil {
			return nil, err
		}
	}
}

// Name returns an object's namespace and name.
func (r Raw) Name() (namespace, name string) {
	return r.metadata("namespace", "name")
}

// Version returns an object's Version, and for no object the zero one.
func (r Raw) Version() (version Version) {
	version.UID, version.ResourceVersion = r.metadata("uid", "resourceVersion")
	return version
}

// metadata returns two strings of the metadata, reading no further than it must.
func (r Raw) metadata(first, second string) (a, b string) {
	decoder := r.decoder()
	defer decoder.release()
	for a == "" || b == "" {
		token, err := decoder.ReadToken()
		depth := decoder.StackDepth()
		if err != nil || token.Kind() == '}' {
			break
		}
		if token.Kind() != '"' {
			continue
		}
		switch key := token.String(); {
		case depth == 1 && key == "metadata":
		case depth == 2 && (key == first || key == second):
			if token, err = decoder.ReadToken(); err != nil {
				return a, b
			} else if key == first {
				a = token.String()
			} else {
				b = token.String()
			}
		case decoder.SkipValue() != nil:
			return a, b
		}
	}
	return a, b
}
