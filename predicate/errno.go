//go:build !windows && !plan9

package predicate

import "syscall"

var connectionErrors = []error{syscall.ECONNREFUSED, syscall.ECONNRESET, syscall.ECONNABORTED, syscall.EPIPE}
