module github.com/retrying/retrying

go 1.25.0

require (
	github.com/google/go-cmp v0.7.0
	golang.org/x/exp v0.0.0-20260218203240-3dfff04db8fa
	pgregory.net/rapid v1.3.0
)
