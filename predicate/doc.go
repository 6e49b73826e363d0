// Package predicate says which outcomes of an attempt are retried. Every
// predicate reads as "retry if".
//
// An [OnError] is asked when the attempt's error is non-nil; without one,
// every error is retried. An [OnResult] is asked when the error is nil;
// without one, every result is accepted. Both are a retry.Option, and neither
// affects the other: a policy with only [Nil] still retries every error. With
// several of one kind in a list of options, an outcome is retried if any
// matches.
//
// A result predicate is matched to the function's result type before the first
// attempt. One that cannot apply, such as [Nil] to an int, makes the policy
// invalid. If the result type is an interface, the predicate looks at the
// value inside, and is false for a value that it cannot apply to.
//
// A constructor given a bad argument does not panic. It returns a predicate
// that makes the policy invalid, with a message that says what to change.
package predicate
