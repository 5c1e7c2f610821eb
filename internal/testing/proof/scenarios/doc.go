// Package scenarios holds only tests. Each builds the history of some objects on
// a real API server, runs the library on them, and checks what comes of it.
package scenarios
