package netfault

// Plan 9 has no error numbers.
var transientErrnos, refusedErrnos []error
