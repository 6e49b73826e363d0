// Package retryhttp retries HTTP requests, and only those that are safe to
// repeat.
//
// [NewClient] returns a plain *http.Client. It makes up to six attempts, with
// exponential backoff and full jitter, on the statuses 429, 500, 502, 503 and
// 504 and on network faults, and it honours Retry-After. [Transport] is the
// same as an http.RoundTripper, with more to set.
//
// A request is sent again only if its body can be replayed, and it is
// [Idempotent] or known not to have been processed. When the attempts run out on
// a status, the caller gets that last response, unread, and a nil error, as it
// would from net/http.
//
// The package logs nothing, and puts no URL, header or body in an error.
package retryhttp
