// Package faults holds only tests. They run the library and the program against a
// real API server while things go wrong around them: other writers, broken
// requests, signals, webhooks and missing rights.
//
// By default they take a sample. The flag -long makes them take every case.
package faults
