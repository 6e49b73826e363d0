package match

import (
	"reflect"
	"strconv"
)

// A number holds any int64, uint64 or float64 exactly, as the nearest float64
// and what that leaves over.
type number struct{ nearest, rest float64 }

func numberOf(v reflect.Value) number {
	const low = 1<<12 - 1 // without these bits, an integer fits a float64
	switch {
	case v.CanInt():
		i := v.Int()
		return number{float64(i), float64(i&^low) - float64(i) + float64(i&low)}
	case v.CanUint():
		u := v.Uint()
		return number{float64(u), float64(u&^low) - float64(u) + float64(u&low)}
	}
	return number{nearest: v.Float()}
}

// atMost is false if either number is NaN.
func (a number) atMost(b number) bool {
	if a.nearest == b.nearest {
		return a.rest <= b.rest
	}
	return a.nearest < b.nearest
}

// inRange reports whether lo <= v <= hi. Beside a float32, a float64 bound is
// rounded as a constant would be.
func inRange(v, lo, hi reflect.Value) bool {
	n, from, to := numberOf(v), numberOf(lo), numberOf(hi)
	if v.Kind() == reflect.Float32 && lo.CanFloat() {
		from.nearest, to.nearest = float64(float32(from.nearest)), float64(float32(to.nearest))
	}
	return from.atMost(n) && n.atMost(to)
}

// lossless reports whether the number v survives conversion to t. A float
// survives as a float32 if it is still written with the same digits, as 0.1 is.
func lossless(v reflect.Value, t reflect.Type) bool {
	converted := v.Convert(t)
	if numberOf(converted) == numberOf(v) {
		return true
	}
	return v.CanFloat() && t.Kind() == reflect.Float32 &&
		strconv.FormatFloat(converted.Float(), 'e', -1, 32) == strconv.FormatFloat(v.Float(), 'e', -1, 64)
}
