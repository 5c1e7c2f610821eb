package testserver

import (
	"bytes"
	"encoding/json"
	"net/http"
	"path"
	"testing"
)

// Store writes the JSON or protobuf of a built-in object straight to etcd. Unlike a create, this keeps the
// object's uid, generation, timestamps and status. resource is a plural, such as "configmaps".
func (s *Server) Store(t testing.TB, resource, namespace, name string, object []byte) {
	t.Helper()
	body, err := json.Marshal(map[string][]byte{"key": []byte(path.Join("/registry", resource, namespace, name)), "value": object})
	if err != nil {
		t.Fatal(err)
	}
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Post("http://"+loopback(s.etcdPort)+"/v3/kv/put", "application/json", bytes.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		t.Fatalf("store %s %s in etcd: %s", resource, name, response.Status)
	}
}
