//go:build !race

package testkit

// Race reports whether the race detector is on, which makes code about ten times slower.
const Race = false
