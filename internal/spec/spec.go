// Package spec is what a retry.Option writes into. Because it is internal,
// only this module can make options, and the packages that make them need not
// import retry.
package spec

// A Spec collects one list of options.
type Spec struct {
	// Layer holds the loose options of the list.
	Layer

	// Problems says what is wrong with the options, each with its remedy.
	Problems []string

	base Layer // the policies of the list, each laid over those before it
}

// Inherit lays a policy over the policies seen so far, beneath the loose options.
func (s *Spec) Inherit(l *Layer) { s.base.overlay(l) }

// Flatten returns the loose options laid over the policies. It ends the use of s.
func (s *Spec) Flatten() Layer {
	s.base.overlay(&s.Layer)
	return s.base
}

// Refuse records that an option, written as its user wrote it, is invalid.
func (s *Spec) Refuse(option, advice string) {
	s.Problems = append(s.Problems, problem(option, advice))
}

// Accept reports whether p is valid, and records its problem if not.
func (s *Spec) Accept(p *Part) bool {
	if !p.Valid() {
		s.Problems = append(s.Problems, p.problem)
	}
	return p.Valid()
}

func problem(option, advice string) string { return option + ": " + advice }
