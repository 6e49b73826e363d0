package config

import (
	"strings"
)

// maxSize bounds the text and the JSON object.
const maxSize = 4 << 10

// Parse reads settings written as key=value pairs, such as
//
//	attempts=5 base_delay=100ms max_delay=10s jitter=full
//
// The keys are those given on the fields of [Retry], and durations are those
// of time.ParseDuration. Empty text gives the zero Retry.
//
// Pairs may be separated by spaces, commas, semicolons or lines. A byte-order
// mark, # comments, spaces around = and quotes around a value are ignored. So
// is letter case, and base_delay may be written base-delay or baseDelay.
//
// Parse refuses an unknown or repeated key, a duration with no unit, a value
// of 0, anything that [Retry.Policy] would refuse, and text over 4 KiB.
func Parse(text string) (Retry, error) {
	if len(text) > maxSize {
		return Retry{}, tooLong(len(text))
	}
	pairs, err := scan(text)
	if err != nil {
		return Retry{}, err
	}
	return assemble(pairs)
}

func tooLong(size int) error {
	return refuse("the settings are %d bytes long; the limit is %d", size, maxSize)
}

// String returns the fields that are set, in the form that [Parse] reads.
func (r Retry) String() string {
	var pairs []string
	for _, k := range keys {
		if value := k.get(r); value != "" {
			pairs = append(pairs, k.name+"="+value)
		}
	}
	return strings.Join(pairs, " ")
}

// Set replaces r with what [Parse] reads from text. It makes *Retry a flag.Value.
func (r *Retry) Set(text string) error { return r.replace(Parse(text)) }

// MarshalText returns [Retry.String], or an error for settings that could not
// be read back.
func (r Retry) MarshalText() ([]byte, error) {
	if err := r.check(); err != nil {
		return nil, err
	}
	return []byte(r.String()), nil
}

// UnmarshalText is [Retry.Set].
func (r *Retry) UnmarshalText(text []byte) error {
	if len(text) > maxSize { // before it is copied
		return tooLong(len(text))
	}
	return r.Set(string(text))
}

func (r *Retry) replace(with Retry, err error) error {
	if r == nil {
		return refuse("the *config.Retry to read into is nil; pass the address of a variable")
	}
	if err == nil {
		*r = with
	}
	return err
}
