// Package repotest holds the tests of the repository as a whole: the order of imports,
// what the programs link, and the exported Go API.
package repotest
