// Package retrysql retries database transactions, and only those that are known
// not to have been committed.
//
// It imports no driver, and knows the errors of pgx, lib/pq, go-sql-driver/mysql
// and modernc.org/sqlite.
package retrysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/retrying/retrying/internal/errtree"
	"github.com/retrying/retrying/internal/match"
	"github.com/retrying/retrying/internal/spec"
	"github.com/retrying/retrying/predicate"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/stop"
	"github.com/retrying/retrying/wait"
)

// ErrCommitUnknown is matched by the error for a COMMIT that may or may not have
// been applied. That error is marked with [retry.Abort], so no call retries it.
var ErrCommitUnknown = errors.New("the outcome of COMMIT is unknown")

// A Beginner starts transactions. [*sql.DB] and [*sql.Conn] are Beginners, but
// only the first can replace a connection that is lost.
type Beginner interface {
	BeginTx(context.Context, *sql.TxOptions) (*sql.Tx, error)
}

// The errors to retry are owned by an On, so that the caller's predicates, which
// replace None, add to them.
var (
	defaults = retry.MustNew(
		stop.Within(time.Minute),
		wait.FullJitter(wait.Exponential(10*time.Millisecond, time.Second)),
		predicate.None(), retry.On(Conflict()), retry.On(Unavailable()),
	)
	defaultsWithTimeout = retry.MustNew(defaults, retry.On(predicate.ErrorIs(context.DeadlineExceeded)))
)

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
//
// An InTx inside another is a transaction of its own, on another connection. It
// stays committed if the outer one is rolled back, and runs again with it.
func InTx[T any](ctx context.Context, db Beginner, txOpts *sql.TxOptions,
	fn func(context.Context, *sql.Tx) (T, error), opts ...retry.Option,
) (none T, _ error) {
	readOnly := txOpts != nil && txOpts.ReadOnly
	policy, err := policyOf(opts, readOnly)
	switch {
	case err != nil:
		return none, err
	case match.IsNil(db):
		return none, invalid("the database is nil; pass a *sql.DB or a *sql.Conn")
	case fn == nil:
		return none, invalid("the function to retry is nil; pass one")
	}

	return retry.Get(ctx, func(ctx context.Context) (_ T, err error) {
		defer func() { err = markFull(err) }()
		tx, err := db.BeginTx(ctx, txOpts)
		if err != nil {
			return none, &beginError{err}
		}
		defer tx.Rollback() //nolint:errcheck // it matters only after a panic

		value, err := fn(ctx, tx)
		if err == nil {
			err = ctx.Err() // from Commit, this could not be told from one that came too late
		}
		if err != nil {
			return value, rollback(tx, err)
		}
		return value, commit(ctx, tx, readOnly)
	}, policy)
}

func policyOf(opts []retry.Option, readOnly bool) (*retry.Policy, error) {
	own, err := retry.New(opts...)
	if err != nil {
		return nil, err
	}
	var s spec.Spec
	own.Apply(&s)
	switch layer := s.Flatten(); {
	case len(layer.OnResult) > 0 && !readOnly:
		return nil, invalid(fmt.Sprintf("%v would repeat a transaction that has committed; return an error from the function, or set ReadOnly", layer.OnResult[0]))
	case layer.AttemptTimeout.Value > 0:
		return retry.New(defaultsWithTimeout, own)
	}
	return retry.New(defaults, own)
}

func invalid(advice string) error {
	return fmt.Errorf("%w: retrysql.InTx: %s", retry.ErrInvalidPolicy, advice)
}

// A beginError comes from the driver, and not from the caller's function.
type beginError struct{ err error }

func (e *beginError) Error() string { return "begin: " + errtree.Message(e.err) }
func (e *beginError) Unwrap() error { return e.err }

// rollback returns cause. If the rollback fails, that is only mentioned, so that
// it cannot change how cause is judged.
func rollback(tx *sql.Tx, cause error) error {
	if err := tx.Rollback(); err != nil && !errors.Is(err, sql.ErrTxDone) {
		return fmt.Errorf("%w (and the rollback failed: %s)", cause, err.Error())
	}
	return cause
}

func commit(ctx context.Context, tx *sql.Tx, readOnly bool) error {
	switch err := tx.Commit(); {
	case err == nil:
		return nil
	case errors.Is(err, sql.ErrTxDone) && ctx.Err() != nil: // database/sql has rolled it back
		return ctx.Err()
	case errors.Is(err, sql.ErrTxDone):
		return retry.Abort(fmt.Errorf("%w; the function must leave that to retrysql.InTx", err))
	case readOnly || refusedCommit(err):
		return fmt.Errorf("commit: %w", err)
	default:
		return retry.Abort(fmt.Errorf("%w: %w", ErrCommitUnknown, err))
	}
}
