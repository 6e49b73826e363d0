// Package ctxkey holds the context key that package retry writes and package
// attempt reads, so that neither has to export a way to set it.
package ctxkey

// Info is the key of an attempt.Info.
type Info struct{}
