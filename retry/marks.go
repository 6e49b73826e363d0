package retry

import (
	"time"

	"github.com/retrying/retrying/internal/errtree"
)

// Permanent marks err as not to be retried, whatever [Later] or a predicate
// says. Permanent(nil) is nil.
//
// The mark is found through %w and errors.Join, and adds nothing to the
// message. It belongs to the nearest call, which takes it off: a function that
// returns Permanent(err) makes its call return err itself, and an enclosing
// call judges that afresh.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &permanentError{mark{err}}
}

// Abort marks err as not to be retried by any call. Unlike that of [Permanent], the
// mark stays on, so it holds for enclosing calls too. It is for work that must not
// be done twice. Abort(nil) is nil.
func Abort(err error) error {
	if err == nil {
		return nil
	}
	return &abortError{mark{err}}
}

// Progress marks err as the failure of an attempt that got further, such as a
// watch that delivered a message before it broke. That attempt counts as the
// first, as under [ResetAfter]. Breakers and throttles take it for a success, the
// retry after it costs no budget token, and those that led to it are given back.
// Progress(nil) is nil.
//
// The mark does not change whether err is retried. Like [Permanent], it belongs
// to the nearest call, which takes it off.
func Progress(err error) error {
	if err == nil {
		return nil
	}
	return &progressError{mark{err}}
}

// Later marks err as to be retried, whatever the error predicates say, after a
// wait of at least d. It never shortens the policy's wait, and stops, [MaxHint],
// [Unless], [Permanent] and [Abort] still hold. Later(nil, d) is nil.
//
// The mark adds nothing to the message. It stays on the error, so an enclosing
// call honours it too.
func Later(err error, d time.Duration) error {
	if err == nil {
		return nil
	}
	return &laterError{mark{err}, max(d, 0)}
}

// Overloaded marks err as a sign that the dependency as a whole cannot take the
// load now: the fault is not this request's. A throttle sets its pace by such
// errors. One with a method Overloaded() bool that returns true counts too, as
// does one that asks for a wait. Overloaded(nil) is nil.
//
// The mark does not change whether err is retried, and adds nothing to the
// message. It stays on the error, so an enclosing call sees it too.
func Overloaded(err error) error {
	if err == nil {
		return nil
	}
	return &overloadedError{mark{err}}
}

// A mark wraps an error and changes nothing about it.
type mark struct{ err error }

func (m *mark) Error() string { return errtree.Message(m.err) }
func (m *mark) Unwrap() error { return nilSafe(m.err) }
func (m *mark) Timeout() bool { return holdsTimeout(m.err) }
func (*mark) marked()         {}

type (
	permanentError  struct{ mark }
	abortError      struct{ mark }
	progressError   struct{ mark }
	overloadedError struct{ mark }

	// An innerCallError hides from enclosing calls the marks inside it that belong
	// to the nearest call.
	innerCallError struct{ mark }

	laterError struct {
		mark
		after time.Duration
	}
)

func (e *laterError) RetryAfter() time.Duration { return e.after }

func (*overloadedError) Overloaded() bool { return true }

func (*Error) marked() {}

type (
	// marked is any error of this package that bears on a verdict.
	marked interface {
		error
		marked()
	}

	hinter     interface{ RetryAfter() time.Duration }
	overloader interface{ Overloaded() bool }
)

// marks is what the tree of an error says about retrying it.
type marks struct {
	permanent, aborted, later, progress, overloaded bool

	invalid bool          // it matches ErrInvalidPolicy
	hint    time.Duration // the longest wait asked for
}

// read adds the marks of err. InInnerCall is true inside the error of another call.
// One walk does the work of several errors.As, and does not allocate.
func (m *marks) read(err error, inInnerCall bool) {
	switch e := err.(type) { //nolint:errorlint // this is the walk
	case *permanentError:
		m.permanent = m.permanent || !inInnerCall
	case *progressError:
		m.progress = m.progress || !inInnerCall
	case *abortError:
		m.aborted = true
	case *laterError:
		m.later = true
	case *innerCallError:
		inInnerCall = true
	case *Error:
		inInnerCall, m.overloaded = true, m.overloaded || e != nil && e.overloaded
	}
	m.invalid = m.invalid || errtree.Matches(err, ErrInvalidPolicy)
	if h, ok := err.(hinter); ok && !errtree.IsNilPointer(err) {
		m.hint = max(m.hint, h.RetryAfter())
	}
	if o, ok := err.(overloader); ok && !errtree.IsNilPointer(err) {
		m.overloaded = m.overloaded || o.Overloaded()
	}
	if finder, ok := err.(interface{ As(any) bool }); ok && !errtree.IsNilPointer(err) {
		m.ask(finder.As, inInnerCall)
	}
	errtree.Children(err, func(child error) { m.read(child, inInnerCall) })
}

// ask reads an error that shows its contents through an As method, as some
// lists of errors do.
func (m *marks) ask(as func(any) bool, inInnerCall bool) {
	var inner marked
	if as(&inner) && inner != nil {
		m.read(inner, inInnerCall)
	}
	var h hinter
	if as(&h) && h != nil {
		m.hint = max(m.hint, h.RetryAfter())
	}
	var o overloader
	if as(&o) && o != nil {
		m.overloaded = m.overloaded || o.Overloaded()
	}
}

// stripMarks returns err with its Permanent and Progress marks taken off or hidden.
func stripMarks(err error) error {
	switch outermost := err.(type) { //nolint:errorlint // only an outermost mark can be taken off
	case nil:
		return nil
	case *permanentError:
		return stripMarks(outermost.err)
	case *progressError:
		return stripMarks(outermost.err)
	}
	var m marks
	if m.read(err, false); m.permanent || m.progress {
		return &innerCallError{mark{err}}
	}
	return err
}
