package retrygrpc

import (
	"reflect"

	"google.golang.org/protobuf/proto"
)

func isPointer(m any) bool {
	v := reflect.ValueOf(m)
	return v.Kind() == reflect.Pointer && !v.IsNil()
}

// clone returns a copy of a message. That of another codec than proto is shallow.
func clone(m any) any {
	if message, ok := m.(proto.Message); ok {
		return proto.Clone(message)
	}
	if !isPointer(m) {
		return m
	}
	copied := reflect.New(reflect.TypeOf(m).Elem()).Interface()
	assign(copied, m)
	return copied
}

// assign makes the message that to points at equal to from, which has the same type.
func assign(to, from any) {
	if message, ok := to.(proto.Message); ok {
		proto.Reset(message)
		proto.Merge(message, from.(proto.Message))
		return
	}
	reflect.ValueOf(to).Elem().Set(reflect.ValueOf(from).Elem())
}
