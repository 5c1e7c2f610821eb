package ownership_test

import (
	"fmt"
	"log"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fieldwarden/fieldwarden/ownership"
)

func ExampleObject_Owner() {
	var live unstructured.Unstructured
	err := live.UnmarshalJSON([]byte(`{
		"apiVersion": "v1", "kind": "ConfigMap", "data": {"mode": "fast"},
		"metadata": {"name": "settings", "managedFields": [
			{"manager": "marketplace", "operation": "Apply", "fieldsV1": {"f:data": {"f:mode": {}}}}
		]}
	}`))
	if err != nil {
		log.Fatal(err)
	}
	object, err := ownership.Read(&live)
	if err != nil {
		log.Fatal(err)
	}
	owner, ours := object.Owner(ownership.Claim{Manager: "platform"})
	fmt.Println(ours, owner.Name, owner.Evidence)
	// Output: false marketplace applied 1 of its fields
}

func ExampleParsePath() {
	_, err := ownership.ParsePath(".spec.containers[name=app.image")
	fmt.Println(err)
	// Output:
	// bad path at column 32: expected "]"
	//   .spec.containers[name=app.image
	//                                  ^
}
