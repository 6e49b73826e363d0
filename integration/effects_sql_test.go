//go:build unix

package integration

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/retrying/retrying/retrysql"
)

// A style is how a function treats the errors of its statements. Each is done in turn.
type style func(steps ...func() error) error

var styles = map[string]style{
	"wraps": func(steps ...func() error) error {
		for _, step := range steps {
			if err := step(); err != nil {
				return fmt.Errorf("transfer: %w", err)
			}
		}
		return nil
	},
	"joins": func(steps ...func() error) (err error) {
		for _, step := range steps {
			err = errors.Join(err, step())
		}
		return err
	},
	"swallows": func(steps ...func() error) error {
		for _, step := range steps {
			_ = step()
		}
		return nil
	},
}

// A transactor runs fn under retries, on connections through the trial's proxy.
// Fn gets the means to run a statement, and to commit.
type transactor func(tr trial, fn func(exec func(string) error, commit func() error) error) error

func (db *database) inTx(tr trial, fn func(func(string) error, func() error) error) error {
	pool := must(sql.Open(db.driver, dsn(db.driver, tr.addr())))
	defer pool.Close() //nolint:errcheck // a test
	check(pool.Ping())
	tr.begin()
	_, err := retrysql.InTx(context.Background(), pool, nil, func(ctx context.Context, tx *sql.Tx) (int, error) {
		return 0, fn(func(statement string) error { return execute(ctx, tx, statement) }, tx.Commit)
	}, tr.options()...)
	return err
}

type sqlWork struct {
	db                 *database
	transact           transactor
	style              style
	deadlocks, commits bool
}

func (w sqlWork) run(tr trial) (claim, error) {
	var rival sync.WaitGroup
	defer rival.Wait()
	runs := 0
	err := w.transact(tr, func(exec func(string) error, commit func() error) error {
		part := func(n int) func() error {
			return func() error { return exec(fmt.Sprintf("INSERT INTO parts VALUES (%d, %d)", tr.id, n)) }
		}
		steps := []func() error{part(1), part(2)}
		runs++
		if w.deadlocks && runs == 1 {
			steps = []func() error{part(1), func() error { return w.db.deadlock(exec, &rival) }, part(2)}
		}
		if err := w.style(steps...); err != nil || !w.commits {
			return err
		}
		return commit()
	})
	switch {
	case err == nil:
		return applied, nil
	case errors.Is(err, retrysql.ErrCommitUnknown):
		return unknown, err
	}
	return notApplied, err
}

// deadlock takes two locks in one order while a larger transaction takes them in the other.
func (db *database) deadlock(exec func(string) error, rival *sync.WaitGroup) error {
	const lock = "UPDATE accounts SET balance = balance + 1 WHERE id "
	other := must(db.Begin())
	_, _ = other.Exec(lock + "> 0")
	err := exec(lock + "= 0")
	rival.Go(func() {
		_, _ = other.Exec(lock + "= 0")
		_ = other.Rollback()
	})
	time.Sleep(25 * time.Millisecond) // PostgreSQL gives up the one that comes to wait last
	return cmp.Or(err, exec(lock+"= 1"))
}

func (db *database) parts(id int) []int {
	const count = "SELECT COUNT(*) FROM parts WHERE trial = %d AND part = %d"
	return []int{number(db.DB, count, id, 1), number(db.DB, count, id, 2)}
}

func searchTransactions(t *testing.T, db *database, transact transactor) {
	must(db.Exec("CREATE TABLE IF NOT EXISTS parts (trial INT, part INT)"))
	works := map[string]sqlWork{"commits by itself": {style: styles["wraps"], commits: true}}
	for name, style := range styles {
		works[name], works[name+" a deadlock"] = sqlWork{style: style}, sqlWork{style: style, deadlocks: true}
	}
	for name, w := range works {
		w.db, w.transact = db, transact
		t.Run(name, func(t *testing.T) { search(t, db.addr, w.run, db.parts) })
	}
}

func TestEffectsOfTransactions(t *testing.T) {
	for _, driver := range []string{"pgx", "postgres", "mysql"} {
		t.Run(driver, func(t *testing.T) {
			t.Parallel()
			db := startDatabase(t, driver)
			searchTransactions(t, db, db.inTx)
		})
	}
}
