package kinds

import (
	"net/netip"
	"regexp"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/apierr"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// uniqueFields match the names of fields whose value only one object of a kind may have:
// by the server's own rules, or by those that admission commonly adds.
var uniqueFields = regexp.MustCompile(
	`^(hosts?|hostnames?|domains?|fqdn|dnsNames|nodePort|healthCheckNodePort|clusterIPs?|loadBalancerIP|globalDefault)$`)

// shortestQuoted is the length below which a value may be in a message by chance.
const shortestQuoted = 4

// Contested returns the places in a manifest whose values another object of its kind holds, and
// that may be why the server rejects the manifest. Those are the fields that are known to be
// unique, and values that the server's complaint quotes as taken.
func Contested(manifest, holder tree.Map, complaint string) (places []fieldpath.Path) {
	type setting struct {
		name  string
		value any
	}
	held := map[setting]bool{}
	eachValue(holder, func(_ fieldpath.Path, name string, v any) { held[setting{name, v}] = true })
	saysTaken := apierr.Taken.In(complaint)
	eachValue(manifest, func(place fieldpath.Path, name string, v any) {
		text, _ := v.(string)
		quoted := saysTaken && len(text) >= shortestQuoted && strings.Contains(complaint, text)
		if held[setting{name, v}] && v != false && v != "None" && (quoted || uniqueFields.MatchString(name)) {
			places = append(places, place.Copy())
		}
	})
	return places
}

// eachValue visits the scalars of an object outside its type, metadata and status, each with the name of its field.
func eachValue(content tree.Map, visit func(place fieldpath.Path, name string, v any)) {
	var descend func(at fieldpath.Path, name string, v any)
	descend = func(at fieldpath.Path, name string, v any) {
		switch v := v.(type) {
		case tree.Map:
			for name, child := range v {
				descend(append(at, fieldpath.FieldNameElement(name)), name, child)
			}
		case []any:
			for i, item := range v {
				descend(append(at, fieldpath.IndexElement(i)), name, item)
			}
		case float64:
			visit(at, name, int64(v)) // A port may have been decoded as either.
		case string, bool, int64:
			visit(at, name, v)
		}
	}
	for name, v := range content {
		if name != "apiVersion" && name != "kind" && name != "metadata" && name != "status" {
			descend(tree.Path(name), name, v)
		}
	}
}

// Uncontested returns a copy of a manifest with other values in some places, for a dry run
// that shows whether anything else is wrong with it. The server chooses ports and addresses.
func Uncontested(manifest tree.Map, places []fieldpath.Path) tree.Map {
	probe := tree.Copy(manifest)
	var dropped []fieldpath.Path
	for _, place := range places {
		v, _ := tree.Get(manifest, place)
		text, isText := v.(string)
		_, notAddress := netip.ParseAddr(text)
		switch {
		case !isText || notAddress == nil:
			dropped = append(dropped, place)
		case strings.HasPrefix(text, "/"):
			tree.Set(probe, place, "/x0fw"+text)
		default:
			tree.Set(probe, place, "x0fw"+strings.TrimPrefix(text, "*"))
		}
	}
	tree.PruneAll(probe, dropped)
	return probe
}
