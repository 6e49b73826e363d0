package netfault

import "syscall"

// Sockets on Windows report numbers of their own, which the portable names do
// not match, and most of which package syscall does not name.
var transientErrnos = []error{
	syscall.Errno(10049), // WSAEADDRNOTAVAIL
	syscall.Errno(10050), // WSAENETDOWN
	syscall.Errno(10051), // WSAENETUNREACH
	syscall.Errno(10052), // WSAENETRESET
	syscall.WSAECONNABORTED,
	syscall.WSAECONNRESET,
	syscall.Errno(10055), // WSAENOBUFS
	syscall.Errno(10057), // WSAENOTCONN
	syscall.Errno(10058), // WSAESHUTDOWN
	syscall.Errno(10060), // WSAETIMEDOUT
	syscall.Errno(10061), // WSAECONNREFUSED
	syscall.Errno(10064), // WSAEHOSTDOWN
	syscall.Errno(10065), // WSAEHOSTUNREACH

	syscall.ERROR_BROKEN_PIPE,
	syscall.ERROR_NETNAME_DELETED,
	syscall.Errno(121),  // ERROR_SEM_TIMEOUT
	syscall.Errno(1225), // ERROR_CONNECTION_REFUSED
	syscall.Errno(1231), // ERROR_NETWORK_UNREACHABLE
	syscall.Errno(1232), // ERROR_HOST_UNREACHABLE
	syscall.Errno(1236), // ERROR_CONNECTION_ABORTED

	syscall.ECONNREFUSED, syscall.ECONNRESET, syscall.ECONNABORTED, syscall.EPIPE, syscall.ENOTCONN,
	syscall.ENETUNREACH, syscall.ENETDOWN, syscall.ENETRESET, syscall.EHOSTUNREACH, syscall.EHOSTDOWN,
	syscall.ETIMEDOUT, syscall.EADDRNOTAVAIL, syscall.ENOBUFS,
}

var refusedErrnos = []error{
	syscall.Errno(10061), // WSAECONNREFUSED
	syscall.Errno(1225),  // ERROR_CONNECTION_REFUSED
	syscall.ECONNREFUSED,
}
