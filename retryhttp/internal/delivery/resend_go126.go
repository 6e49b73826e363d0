//go:build !go1.27

package delivery

// resendsAfterProtocolError is true where net/http sends any request again after
// RST_STREAM(PROTOCOL_ERROR), although it may have taken effect.
const resendsAfterProtocolError = true
