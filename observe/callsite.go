package observe

import (
	"reflect"
	"runtime"
	"slices"
	"strings"

	"github.com/retrying/retrying/retry"
)

// library starts the names of this library's functions.
var library = strings.TrimSuffix(reflect.TypeFor[retry.Policy]().PkgPath(), "retry")

// callSite returns the program counter of the nearest caller that is neither in
// this library nor in the clients that it plugs into, or 0.
func callSite() uintptr {
	var callers [32]uintptr
	ownFolder := ""
	for i, pc := range callers[:runtime.Callers(1, callers[:])] {
		frame, _ := runtime.CallersFrames([]uintptr{pc}).Next()
		if i == 0 {
			ownFolder = strings.TrimSuffix(frame.File, "observe/callsite.go")
		}
		// A closure that is inlined is named after its caller, so its file has to tell.
		plumbing := hasPrefix(frame.Function, library, "net/http.", "google.golang.org/grpc.") || hasPrefix(frame.File, ownFolder+"retry/")
		if !plumbing || strings.HasSuffix(frame.File, "_test.go") {
			return pc
		}
	}
	return 0
}

func hasPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(text, p) })
}
