package main

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
)

// appText is one app: a Deployment, a Service, a ConfigMap, a Secret and a
// ServiceAccount. It has defaults inside atomic values and quantities that the server
// respells, because those keep a tool from seeing that nothing changed.
//
//go:embed app.yaml.in
var appText string

const (
	objectsPerApp = 5
	// One app in changeEvery carries the revision, in one value of each of its objects.
	changeEvery = 20
)

// workload returns the manifests of a number of objects. Two revisions differ in 5%.
func workload(objects, revision int) []byte {
	documents := strings.Split(appText, "---\n")
	var text bytes.Buffer
	for i := range objects {
		app, carried := i/objectsPerApp, 0
		if (app+1)%changeEvery == 0 {
			carried = revision
		}
		name := fmt.Sprintf("app-%05d", app)
		sum := sha256.Sum256(fmt.Appendf(nil, "%s/%d", name, carried))
		text.WriteString("---\n")
		text.WriteString(strings.NewReplacer(
			"$APP", name,
			"$REVISION", strconv.Itoa(carried),
			"$PORT", strconv.Itoa(9090+carried%50000),
			"$USERNAME", base64.StdEncoding.EncodeToString([]byte(name)),
			"$PASSWORD", base64.StdEncoding.EncodeToString([]byte(hex.EncodeToString(sum[:12]))),
		).Replace(documents[i%objectsPerApp]))
	}
	return text.Bytes()
}
