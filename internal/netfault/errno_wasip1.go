package netfault

import "syscall"

// WASI has no EHOSTDOWN.
var transientErrnos = []error{
	syscall.ECONNREFUSED, syscall.ECONNRESET, syscall.ECONNABORTED, syscall.EPIPE, syscall.ENOTCONN,
	syscall.ENETUNREACH, syscall.ENETDOWN, syscall.ENETRESET, syscall.EHOSTUNREACH,
	syscall.ETIMEDOUT, syscall.EADDRNOTAVAIL, syscall.ENOBUFS,
}

var refusedErrnos = []error{syscall.ECONNREFUSED}
