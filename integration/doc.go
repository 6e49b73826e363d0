// Package integration tests retrying against real servers and other projects'
// libraries. It is a module of its own, so that they stay out of the library's go.mod.
//
// The tests start their own servers, in temporary folders and on free loopback
// ports. Where a program is missing they skip, unless RETRYING_REQUIRE_SERVERS is set.
package integration
