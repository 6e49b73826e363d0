// Package errtree searches the tree of errors that an error wraps.
package errtree

// Any reports whether match holds for err or for any error inside it. Unlike
// errors.As, it does not stop at the first error of a given type.
func Any(err error, match func(error) bool) bool {
	if err == nil {
		return false
	}
	if match(err) {
		return true
	}
	found := false
	Children(err, func(child error) { found = found || Any(child, match) })
	return found
}

// Children calls visit for each error that err wraps directly.
func Children(err error, visit func(error)) {
	switch wrapper := err.(type) { //nolint:errorlint // this is the unwrapping
	case interface{ Unwrap() error }:
		if child := wrapper.Unwrap(); child != nil {
			visit(child)
		}
	case interface{ Unwrap() []error }:
		for _, child := range wrapper.Unwrap() {
			if child != nil {
				visit(child)
			}
		}
	}
}
