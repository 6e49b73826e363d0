package spec

// A Handle is embedded in stop.Condition and wait.Strategy, and points to the rule inside.
// It lets package retry ask [IsPlain] without those types exporting a method for that.
type Handle[R rule] struct{ rule R }

type rule interface {
	*Stop | *Wait
	isPlain() bool
}

// HandleOf returns a handle for a rule.
func HandleOf[R rule](r R) Handle[R] { return Handle[R]{r} }

// RuleOf returns the rule of a handle, or nil for the zero handle.
func RuleOf[R rule](h Handle[R]) R { return h.rule }

func (h Handle[R]) isPlain() bool { return h.rule != nil && h.rule.isPlain() }

func (s *Stop) isPlain() bool { return s.Valid() && !s.Timed }
func (w *Wait) isPlain() bool { return w.Valid() && !w.Kind.Timed }

// IsPlain reports whether a stop.Condition or a wait.Strategy is valid and reads no clock.
// Such an option has no effect until an attempt has failed.
func IsPlain(option interface{ isPlain() bool }) bool { return option.isPlain() }
