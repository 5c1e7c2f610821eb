package histories

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"pgregory.net/rapid"
)

// A kind is a resource that histories are played on.
type kind struct {
	apiVersion, name string
	*shape
	custom, scales bool
	// status is what a controller may write there.
	status object
	// tidy makes a drawn object valid where its shape cannot.
	tidy func(object)
}

func (k *kind) plural() string { return strings.ToLower(k.name) + "s" }

type fields = map[string]*shape

func oneOf(values ...any) *shape { return &shape{values: values} }
func recordOf(f fields) *shape   { return &shape{form: record, fields: f} }
func setOf(item *shape) *shape   { return &shape{form: set, item: item} }
func listOf(item *shape) *shape  { return &shape{form: list, item: item} }

func tableOf(item *shape, keys ...string) *shape { return &shape{form: table, item: item, keys: keys} }

func keyedBy(f fields, keys ...string) *shape {
	for _, name := range keys {
		f[name].required = f[name].preset == nil
	}
	return &shape{form: keyed, item: recordOf(f), keys: keys}
}

func required(s *shape) *shape  { s.required = true; return s }
func atomic(s *shape) *shape    { s.atomic = true; return s }
func nullable(s *shape) *shape  { s.nullable = true; return s }
func immutable(s *shape) *shape { s.immutable = true; return s }
func union(s *shape) *shape     { s.union = true; return s }
func rare(s *shape) *shape      { s.rare = true; return s }
func computed(s *shape) *shape  { s.computed = true; return s }

// preset makes a scalar's first value its default.
func preset(s *shape) *shape { s.preset = s.values[0]; return s }

func word() *shape     { return oneOf("red", "green", "blue") }
func number() *shape   { return oneOf(1, 2, 3) }
func itemName() *shape { return oneOf("a", "b", "c") }
func words() *shape    { return tableOf(word(), "x", "y", "z.z") }
func protocol() *shape { return preset(oneOf("TCP", "TCP", "UDP")) }

func withMetadata(f fields) *shape {
	f["metadata"] = required(recordOf(fields{
		"labels":      tableOf(word(), "tier", "example.com/team"),
		"annotations": rare(tableOf(word(), "note", "example.com/link")),
		"finalizers":  rare(setOf(oneOf("example.com/hold", "example.com/clean"))),
	}))
	return recordOf(f)
}

func configMap() *kind {
	return &kind{apiVersion: "v1", name: "ConfigMap", shape: withMetadata(fields{"data": words(), "immutable": rare(oneOf(true))})}
}

func secret() *kind {
	return &kind{apiVersion: "v1", name: "Secret", shape: withMetadata(fields{
		"data":       tableOf(oneOf("cmVk", "Z3JlZW4=", "Ymx1ZQ=="), "x", "y", "z.z"),
		"stringData": words(),
		"type":       rare(preset(oneOf("Opaque", "example.com/token"))),
	})}
}

func service() *kind {
	k := &kind{apiVersion: "v1", name: "Service", shape: withMetadata(fields{"spec": required(recordOf(fields{
		"type":            preset(oneOf("ClusterIP", "NodePort")),
		"clusterIP":       rare(computed(oneOf("None"))),
		"sessionAffinity": preset(oneOf("None", "ClientIP")),
		"selector":        atomic(words()),
		"ports": required(keyedBy(fields{
			"port": oneOf(80, 443, 53), "protocol": protocol(), "name": required(oneOf("web", "", "", "", "")),
			"targetPort": computed(oneOf(8080, "http")), "appProtocol": rare(word()),
		}, "port", "protocol")),
	}))})}
	k.status = object{"conditions": []any{object{
		"type": "Ready", "status": "True", "reason": "Seen", "message": "", "lastTransitionTime": "2020-01-01T00:00:00Z",
	}}}
	k.tidy = func(content object) {
		for path, n := range k.nodes(content) {
			if port, ok := n.value.(object); ok && port["name"] == "" {
				port["name"] = fmt.Sprintf("p%v%s", port["port"], strings.ToLower(path[len(path)-4:len(path)-3]))
			}
		}
	}
	return k
}

func deployment() *kind {
	container := fields{
		"name": oneOf("app", "side"), "image": required(oneOf("app:1", "app:2")),
		"imagePullPolicy": rare(preset(oneOf("IfNotPresent", "Always"))),
		"args":            rare(listOf(word())),
		"ports":           rare(keyedBy(fields{"containerPort": oneOf(80, 53), "protocol": protocol()}, "containerPort", "protocol")),
		"resources":       rare(recordOf(fields{"limits": tableOf(oneOf("0.5", "500m", "2"), "cpu")})),
		"env": keyedBy(fields{"name": itemName(), "value": word(), "valueFrom": rare(recordOf(fields{
			"fieldRef": required(atomic(recordOf(fields{"fieldPath": required(oneOf("metadata.name", "spec.nodeName"))}))),
		}))}, "name"),
	}
	k := &kind{apiVersion: "apps/v1", name: "Deployment", scales: true, status: object{"replicas": 1}}
	k.shape = withMetadata(fields{"spec": required(recordOf(fields{
		"replicas": preset(number()),
		"selector": required(atomic(recordOf(fields{"matchLabels": required(recordOf(fields{"app": required(oneOf("shop")), "part": rare(oneOf("web"))}))}))),
		"strategy": recordOf(fields{
			"type":          preset(oneOf("RollingUpdate", "Recreate")),
			"rollingUpdate": rare(recordOf(fields{"maxSurge": preset(oneOf("25%", 2))})),
		}),
		"template": required(recordOf(fields{
			"metadata": required(recordOf(fields{
				"labels":      required(recordOf(fields{"app": required(oneOf("shop")), "part": required(oneOf("web"))})),
				"annotations": rare(tableOf(word(), "note", "kubectl.kubernetes.io/restartedAt")),
			})),
			"spec": required(recordOf(fields{
				"containers":         required(keyedBy(container, "name")),
				"serviceAccountName": rare(word()),
				"nodeSelector":       rare(atomic(words())),
			})),
		})),
	}))})
	k.tidy = func(content object) {
		for _, n := range k.nodes(content) {
			if v, ok := n.value.(object); ok && v["valueFrom"] != nil {
				delete(v, "value")
			} else if ok && v["type"] == "Recreate" {
				delete(v, "rollingUpdate")
			}
		}
	}
	return k
}

const group = "histories.example.com"

func customKind(name string, spec fields) *kind {
	spec["replicas"] = rare(number())
	return &kind{
		apiVersion: group + "/v1", name: name, custom: true, scales: true, status: object{"replicas": 1},
		shape: withMetadata(fields{"spec": required(recordOf(spec))}),
	}
}

// widget has one field of each sort, for the histories under testdata.
func widget() *kind {
	return customKind("Widget", fields{
		"color": word(), "size": preset(number()), "owner": required(word()), "note": nullable(word()), "serial": rare(immutable(word())),
		"tags": setOf(word()), "params": words(), "selector": rare(atomic(words())),
		"rules":  rare(listOf(recordOf(fields{"verb": required(word()), "weight": preset(number())}))),
		"source": union(recordOf(fields{"url": word(), "git": recordOf(fields{"repo": required(word()), "branch": word(), "depth": preset(number())})})),
		"limits": recordOf(fields{"low": number(), "high": number()}),
		"zones":  rare(tableOf(recordOf(fields{"color": word()}), "x", "y")),
		"quota":  rare(recordOf(fields{"color": word(), "hard": required(words())})),
		"retry":  rare(recordOf(fields{"times": preset(number())})),
		"parts": keyedBy(fields{
			"name": itemName(), "image": required(word()), "size": preset(number()), "color": word(), "tags": rare(setOf(word())),
		}, "name"),
	})
}

func drawFields(d dice, depth, most int) fields {
	f := fields{}
	for i := range 2 + d.below(most-1) {
		s := drawShape(d, depth)
		switch d.below(10) {
		case 0, 1:
			s.required = true
		case 2:
			s.nullable = true
		case 3, 4, 5:
			if s.form == scalar {
				preset(s)
			}
		}
		f[fmt.Sprintf("%s%d", [...]string{"scalar", "record", "table", "keyed", "set", "list"}[s.form], i)] = s
	}
	return f
}

func drawShape(d dice, depth int) *shape {
	if depth == 0 || d.chance(30) {
		return pick(d, word, number)()
	}
	switch d.below(11) {
	case 0:
		return setOf(word())
	case 1:
		return listOf(recordOf(drawFields(d, 0, 2)))
	case 2:
		return atomic(pick(d, words(), recordOf(drawFields(d, 0, 3))))
	case 3:
		return words()
	case 4:
		return tableOf(recordOf(drawFields(d, 0, 2)), "x", "y")
	case 5:
		return union(recordOf(fields{"left": drawShape(d, depth-1), "right": drawShape(d, depth-1)}))
	case 6, 7:
		return recordOf(drawFields(d, depth-1, 3))
	}
	f := drawFields(d, depth-1, 3)
	if f["name"] = itemName(); d.chance(30) {
		f["protocol"] = protocol()
		return keyedBy(f, "name", "protocol")
	}
	return keyedBy(f, "name")
}

// randomKinds is the size of the pool of generated CRDs.
const randomKinds = 12

func allKinds() []*kind {
	all := []*kind{configMap(), secret(), service(), deployment(), widget()}
	specs := rapid.Custom(func(t *rapid.T) fields { return drawFields(dice{t}, 2, 5) })
	for seed := range randomKinds {
		spec := specs.Example(seed)
		if seed%3 == 0 {
			spec["serial"] = immutable(word())
		}
		all = append(all, customKind(fmt.Sprintf("Random%d", seed), spec))
	}
	return append(all, customKind("Blank", fields{"color": word()}))
}

// schema returns the shape as OpenAPI.
func (s *shape) schema() object {
	schema := object{}
	switch s.form {
	case scalar:
		if schema["type"] = "integer"; strings.HasPrefix(text(s.values[0]), `"`) {
			schema["type"], schema["maxLength"] = "string", 16
		}
	case record:
		properties, needed := object{}, []string{}
		for _, name := range slices.Sorted(maps.Keys(s.fields)) {
			if properties[name] = s.fields[name].schema(); s.fields[name].required {
				needed = append(needed, name)
			}
		}
		schema = object{"type": "object", "properties": properties, "required": needed}
	case table:
		schema = object{"type": "object", "additionalProperties": s.item.schema(), "maxProperties": 16}
	default:
		schema = object{"type": "array", "items": s.item.schema(), "maxItems": 16}
		schema["x-kubernetes-list-type"] = map[form]string{keyed: "map", set: "set", list: "atomic"}[s.form]
	}
	if s.form == keyed {
		schema["x-kubernetes-list-map-keys"] = s.keys
	}
	if s.atomic {
		schema["x-kubernetes-map-type"] = "atomic"
	}
	if s.nullable {
		schema["nullable"] = true
	}
	if s.preset != nil {
		schema["default"] = s.preset
	}
	if s.immutable {
		schema["x-kubernetes-validations"] = []object{{"rule": "self == oldSelf", "message": "is immutable"}}
	}
	if s.union {
		arms := slices.Sorted(maps.Keys(s.fields))
		schema["x-kubernetes-validations"] = []object{{"rule": fmt.Sprintf("!has(self.%s) || !has(self.%s)", arms[0], arms[1])}}
	}
	return schema
}

func (k *kind) definition() object {
	return object{
		"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
		"metadata": object{"name": k.plural() + "." + group},
		"spec": object{
			"group": group, "scope": "Namespaced", "names": object{"kind": k.name, "plural": k.plural()},
			"versions": []object{{
				"name": "v1", "served": true, "storage": true,
				"subresources": object{"status": object{}, "scale": object{"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}},
				"schema": object{"openAPIV3Schema": object{"type": "object", "properties": object{
					"spec": k.fields["spec"].schema(), "status": recordOf(fields{"replicas": number()}).schema(),
				}}},
			}},
		},
	}
}
