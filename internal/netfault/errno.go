//go:build !windows && !plan9 && !wasip1

package netfault

import "syscall"

var transientErrnos = []error{
	syscall.ECONNREFUSED, syscall.ECONNRESET, syscall.ECONNABORTED, syscall.EPIPE, syscall.ENOTCONN,
	syscall.ENETUNREACH, syscall.ENETDOWN, syscall.ENETRESET, syscall.EHOSTUNREACH, syscall.EHOSTDOWN,
	syscall.ETIMEDOUT, syscall.EADDRNOTAVAIL, syscall.ENOBUFS,
}

var refusedErrnos = []error{syscall.ECONNREFUSED}
