// Package retrysql retries database transactions, and only those that are known
// not to have been committed. [InTx] is for database/sql, and [Run] for a library
// with a transaction type of its own, such as pgx.
//
// It imports no driver, and knows the errors of the widely used ones by their shapes.
package retrysql

import (
	"context"
	"database/sql"

	"github.com/retrying/retrying/internal/errtree"
	"github.com/retrying/retrying/internal/match"
	"github.com/retrying/retrying/retry"
)

// ErrCommitUnknown is matched by the error for a transaction that may or may not have
// been applied. That error is marked with [retry.Abort], so no call retries it.
var ErrCommitUnknown = errtree.Named("commit_unknown", "the outcome of COMMIT is unknown")

// A Beginner starts transactions. [*sql.DB] and [*sql.Conn] are Beginners, but
// only the first can replace a connection that is lost.
type Beginner interface {
	BeginTx(context.Context, *sql.TxOptions) (*sql.Tx, error)
}

// InTx runs fn in a transaction and commits that, retrying as a whole. Each
// attempt is a new transaction, which is rolled back on an error or a panic. Fn
// must leave Commit and Rollback to InTx, and should have no other effects.
//
// The options lie over a default that retries [Conflict] and [Unavailable] for up
// to a minute, with jittered waits that grow from 10ms to 1s. An error predicate
// adds to those errors, and [retry.Unless] takes away. An attempt that runs into
// [retry.AttemptTimeout] before its COMMIT is retried too. A result predicate
// would be asked after the COMMIT, so only a read-only transaction may have one.
//
// A conflict at COMMIT is retried. A COMMIT that may have been applied is not,
// unless the transaction is read-only: the error then matches [ErrCommitUnknown].
// So does that for a transaction which fn has ended itself.
//
// On MySQL, a deadlock ends the transaction, and statements after it would commit
// one by one. InTx prevents that if db is a *sql.DB or a *sql.Conn.
//
// An InTx inside another is a transaction of its own, on another connection. It
// stays committed if the outer one is rolled back, and runs again with it.
func InTx[T any](ctx context.Context, db Beginner, txOpts *sql.TxOptions,
	fn func(context.Context, *sql.Tx) (T, error), opts ...retry.Option,
) (T, error) {
	t := transaction[*stdTx, T]{caller: "InTx", readOnly: txOpts != nil && txOpts.ReadOnly}
	switch {
	case match.IsNil(db):
		t.problem = "the database is nil; pass a *sql.DB or a *sql.Conn"
	case fn == nil:
		t.problem = nilFunction
	}
	t.begin = func(ctx context.Context) (*stdTx, error) { return beginStd(ctx, db, txOpts) }
	t.work = func(ctx context.Context, tx *stdTx) (T, error) {
		value, err := fn(ctx, tx.tx)
		tx.note(err)
		return value, err
	}
	return t.run(ctx, opts)
}

// A Tx is a transaction of a library other than database/sql. A pgx.Tx is one.
type Tx interface {
	// Commit applies the transaction.
	Commit(context.Context) error

	// Rollback undoes it. If it has already ended, the error must match sql.ErrTxDone,
	// or read "tx is closed" as that of pgx does.
	Rollback(context.Context) error
}

// Run runs fn in a transaction from begin and commits that, retrying as a whole.
// It has the defaults and the rules of [InTx], and takes each transaction for a write.
//
//	total, err := retrysql.Run(ctx, pool.Begin, func(ctx context.Context, tx pgx.Tx) (int, error) { … })
//
// Fn should give its context to each statement. Rollback gets a context that
// outlives the attempt's, and ends after five seconds.
//
// Run cannot reach the connection. So on MySQL, fn must return at its first error.
func Run[X Tx, T any](ctx context.Context, begin func(context.Context) (X, error),
	fn func(context.Context, X) (T, error), opts ...retry.Option,
) (T, error) {
	t := transaction[*otherTx[X], T]{caller: "Run"}
	t.begin = func(ctx context.Context) (*otherTx[X], error) { return beginOther(ctx, begin) }
	t.work = func(ctx context.Context, tx *otherTx[X]) (T, error) { return fn(ctx, tx.tx) }
	switch {
	case begin == nil:
		t.problem = "the function to begin a transaction is nil; pass one, such as pool.Begin"
	case fn == nil:
		t.problem = nilFunction
	}
	return t.run(ctx, opts)
}
