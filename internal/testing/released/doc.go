// Package released tests that today's code opens what earlier releases stored. The samples
// in testdata were written by those releases' own programs, and the tests use only the public API.
package released
