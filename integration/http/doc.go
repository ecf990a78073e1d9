// Package http tests the HTTP hook of the built binary, against nginx and
// against origins that misbehave on purpose.
package http
