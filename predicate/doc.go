// Package predicate says which outcomes of an attempt are retried. Read every predicate
// as "retry if":
//
//	retry.Get(ctx, findUser, policy, predicate.ErrorIs(errBusy), predicate.Nil())
//
// An [OnError] is asked when the attempt returns an error. If a policy has no OnError,
// it retries every error. An [OnResult] is asked when the error is nil. If a policy has
// no OnResult, it accepts every result.
//
// Both kinds are a retry.Option, and neither affects the other. So a policy with only
// [Nil] still retries every error. If one list of options has several predicates of a
// kind, an outcome is retried if any of them matches.
//
// A result predicate is checked against the function's result type before the first
// attempt. A predicate that cannot apply, such as Nil for an int, makes the policy
// invalid. If the result type is an interface, the predicate looks at the value inside.
// It does not match a value that it cannot apply to.
//
// A constructor does not panic on a bad argument. It returns a predicate that makes the
// policy invalid, with a message that says what to change.
package predicate
