package predicate

import "syscall"

// wsaConnRefused is WSAECONNREFUSED, which package syscall does not name.
const wsaConnRefused syscall.Errno = 10061

// Sockets on Windows report Winsock numbers, which the portable names do not match.
var connectionErrors = []error{
	wsaConnRefused, syscall.WSAECONNRESET, syscall.WSAECONNABORTED,
	syscall.ERROR_BROKEN_PIPE, syscall.ERROR_NETNAME_DELETED,
	syscall.ECONNREFUSED, syscall.ECONNRESET, syscall.ECONNABORTED, syscall.EPIPE,
}
