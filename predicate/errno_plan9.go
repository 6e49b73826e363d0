package predicate

// Plan 9 has no error numbers.
var connectionErrors []error
