// Package repotest holds the tests of the repository as a whole: what each package may import
// and call, what the programs link, and that the Go code in the user docs compiles.
package repotest
