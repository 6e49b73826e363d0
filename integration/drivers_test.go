//go:build unix

package integration

// The tests in this file provoke errors that are particular to one driver or server.

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/ncruces/go-sqlite3/driver"
	_ "github.com/uptrace/bun/driver/pgdriver"

	"github.com/retrying/retrying/attempt"
	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/retrysql"
	"github.com/retrying/retrying/stop"
)

// sqliteDrivers are those of modernc.org/sqlite and ncruces/go-sqlite3.
var sqliteDrivers = []string{"sqlite", "sqlite3"}

func TestSQLiteThatHasLeftTheTransactionGivesAnUnknownCommit(t *testing.T) {
	for _, driver := range sqliteDrivers {
		t.Run(driver, func(t *testing.T) {
			db := open(t, driver, filepath.Join(t.TempDir(), "db"))
			must(db.Exec("CREATE TABLE seen (id INT PRIMARY KEY); INSERT INTO seen VALUES (1)"))
			_, err := transact(t.Context(), db, nil, func(ctx context.Context, tx *sql.Tx, _ int) error {
				_ = execute(ctx, tx, "INSERT OR ROLLBACK INTO seen VALUES (1)")
				return execute(ctx, tx, "INSERT INTO seen VALUES (2)")
			})
			equal(t, "rows", number(db, "SELECT COUNT(*) FROM seen"), 2)
			equal(t, fmt.Sprint("unknown: ", err), errors.Is(err, retrysql.ErrCommitUnknown), true)
		})
	}
}

func TestBusySQLiteIsAConflict(t *testing.T) {
	for _, driver := range sqliteDrivers {
		t.Run(driver, func(t *testing.T) {
			db := open(t, driver, "file:"+filepath.Join(t.TempDir(), "db")+"?_pragma=busy_timeout(0)&_txlock=deferred")
			must(db.Exec("CREATE TABLE seen (id INT PRIMARY KEY)"))
			writer := must(db.Begin())
			must(writer.Exec("INSERT INTO seen VALUES (1)"))
			check(db.Ping())

			_, err := retrysql.InTx(t.Context(), db, nil, func(ctx context.Context, tx *sql.Tx) (int, error) {
				return 0, execute(ctx, tx, "INSERT INTO seen VALUES (2)")
			}, stop.After(2))
			check(writer.Rollback())
			equal(t, fmt.Sprint("it ran out of attempts: ", err), errors.Is(err, retry.ErrExhausted), true)
			equal(t, "a conflict", retrysql.Conflict().Match(err), true)
		})
	}
}

// ncruces/go-sqlite3 gives an error of another type if SQLite has more to say than "database is locked".
func TestBusySQLiteWithAMessageIsAConflict(t *testing.T) {
	db := open(t, "sqlite3", filepath.Join(t.TempDir(), "db"))
	must(db.Exec("CREATE TABLE seen (id INT)"))
	tx := must(db.Begin())
	defer tx.Rollback() //nolint:errcheck // a test
	unfinished := must(tx.Query("INSERT INTO seen VALUES (1), (2) RETURNING id"))
	defer unfinished.Close() //nolint:errcheck // a test
	unfinished.Next()

	_, err := tx.Exec("SAVEPOINT here")
	equal(t, fmt.Sprint(err), retrysql.Conflict().Match(err), true)
	check(unfinished.Err())
}

func TestConnectTimeoutIsRetried(t *testing.T) {
	t.Parallel()
	silent := must(net.Listen("tcp", "127.0.0.1:0")) // it accepts no connection, and so never answers
	t.Cleanup(func() { silent.Close() })
	for _, driver := range []string{"pgx", "postgres"} {
		t.Run(driver, func(t *testing.T) {
			t.Parallel()
			db := open(t, driver, dsn(driver, silent.Addr().String())+"&connect_timeout=1")
			_, err := retrysql.InTx(t.Context(), db, nil, func(context.Context, *sql.Tx) (int, error) { return 0, nil }, stop.After(1))
			equal(t, fmt.Sprint("it ran out of attempts: ", err), errors.Is(err, retry.ErrExhausted), true)
		})
	}
}

func TestPostgreSQLDrivers(t *testing.T) {
	db := startDatabase(t, "pgx")

	t.Run("bun loses its connection", func(t *testing.T) {
		p := newProxy(db.addr)
		defer p.settle()
		var first error
		runs, err := transact(t.Context(), open(t, "pg", dsn("pg", p.addr())), nil, func(ctx context.Context, tx *sql.Tx, run int) error {
			if run > 1 {
				return execute(ctx, tx, "SELECT 1")
			}
			p.arm([]fault{{1, cutBefore}})
			_, first = tx.ExecContext(ctx, "SELECT 1")
			return first
		})
		equal(t, fmt.Sprint("the first error: ", first), errors.Is(first, io.EOF), true)
		equal(t, "runs, error", fmt.Sprint(runs, err), "2 <nil>")
	})

	t.Run("a transaction that sat idle for too long", func(t *testing.T) {
		runs, err := transact(t.Context(), db.DB, nil, func(ctx context.Context, tx *sql.Tx, run int) error {
			if run == 1 {
				var pid int
				check(tx.QueryRowContext(ctx, "SELECT pg_backend_pid()").Scan(&pid))
				check(execute(ctx, tx, "SET LOCAL idle_in_transaction_session_timeout = 1"))
				await(t, func() bool { return number(db.DB, "SELECT COUNT(*) FROM pg_stat_activity WHERE pid = %d", pid) == 0 })
			}
			return execute(ctx, tx, "SELECT 1")
		})
		equal(t, "runs, error", fmt.Sprint(runs, err), "2 <nil>")
	})

	t.Run("a prepared statement that a migration has made stale", func(t *testing.T) {
		pool := must(pgxpool.New(t.Context(), dsn("pgx", db.addr)+"&pool_max_conns=1"))
		defer pool.Close()
		runs := 0
		read := func(ctx context.Context, tx pgx.Tx) (int, error) {
			runs++
			rows, _ := tx.Query(ctx, "SELECT * FROM seen")
			rows.Close()
			return 0, rows.Err()
		}
		must(retrysql.Run(t.Context(), pool.Begin, read))
		must(db.Exec("ALTER TABLE seen ADD COLUMN note TEXT"))
		_, err := retrysql.Run(t.Context(), pool.Begin, read, retrysql.SQLState("0A000"), stop.After(2))
		equal(t, "runs, error", fmt.Sprint(runs, err), "3 <nil>")
	})
}

func TestAccountThatHasUsedItsConnectionsIsRetried(t *testing.T) {
	db := startDatabase(t, "mysql")
	must(db.Exec("CREATE USER limited@localhost WITH MAX_USER_CONNECTIONS 1"))
	limited := open(t, "mysql", "limited@tcp("+db.addr+")/")
	only := must(limited.Conn(t.Context()))

	overloaded := false
	_, err := retrysql.InTx(t.Context(), limited, nil, func(context.Context, *sql.Tx) (int, error) { return 0, nil },
		retry.Hooks{OnRetry: func(_ context.Context, failed attempt.Info) {
			overloaded = failed.Overloaded
			_ = only.Close()
		}})
	equal(t, "error, overloaded", fmt.Sprint(err, overloaded), "<nil> true")
}
