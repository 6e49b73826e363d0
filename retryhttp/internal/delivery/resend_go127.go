//go:build go1.27

package delivery

// From Go 1.27, net/http resends an HTTP/2 request only if it was not processed.
const resendsAfterProtocolError = false
