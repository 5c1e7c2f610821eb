// Package histories holds no code, only tests. They play random histories of
// one object on a real API server: fieldwarden's runs, with random manifests and
// flags, among the writes of other managers. After each run an oracle checks the
// promises. It reads the object and its managedFields by itself, and uses none
// of the code that makes fieldwarden's decisions.
//
// A history depends only on its seed. To play more than the first few:
//
//	go test ./internal/testing/proof/histories -timeout 0 -run Promises -from 0 -histories 10000
//
// A history that fails is cut down and printed as YAML. Saved under testdata, it
// is a regression test.
//
// The histories of cascade_test.go are of several objects that own each other, and run
// beside the garbage collector:
//
//	go test ./internal/testing/proof/histories -timeout 0 -run NothingDisappears -from 0 -cascades 1000
package histories
