// Package retry decorates a function so that it is tried again when it fails.
//
//	findUser := retry.Wrap(lookup, // func() (*User, error) in, the same type out
//		stop.After(5),
//		wait.FullJitter(wait.Exponential(100*time.Millisecond, 5*time.Second)),
//		predicate.Nil(), // retry while the result is nil, too
//	)
//
// [Wrap], [WrapContext], [WrapArg] and [WrapAction] return a decorated
// function. [Get], [Do] and [Poll] make one call on the spot, and [Begin] lets
// you hold the loop. [New] checks a list of options once and bundles it as a
// [Policy].
//
// # Defaults
//
// With no options, a call retries every error, at once, for ever, and accepts
// every result. There is no hidden limit. Give a stop and a wait, or
// [Standard].
//
// # What a call returns
//
// A call returns the value of its last attempt, however it ends. The error is
// nil if that attempt succeeded, the attempt's own error if that is not
// retryable, and an [*Error] if the call gave up; [ErrorForm] changes the last
// two. If the options are invalid, the function is not called and the error
// matches [ErrInvalidPolicy].
//
// A panic in the function, a hook or any other callback passes through
// untouched, and leaves no timer, lock, gate or breaker probe held.
//
// # Concurrency
//
// Options, policies and decorated functions keep no state between calls and
// are safe for concurrent use. A call runs on its caller's goroutine.
package retry
