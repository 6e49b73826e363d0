//go:build unix

package integration

import (
	"context"
	"database/sql"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jmoiron/sqlx"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/retrying/retrying/retrysql"
)

func TestTransfersOnPgxpoolThroughRestartsAndLostReplies(t *testing.T) {
	db := startDatabase(t, "pgx")
	var commits atomic.Int32
	pool := must(pgxpool.New(t.Context(), dsn("pgx", db.relay(t, func() bool { return commits.Add(1)%40 == 0 }))+"&pool_max_conns=20"))
	defer pool.Close()
	unknown := checkTransfers(t, db, func(from int, statements func(balance int) []string) error {
		_, err := runPgx(t.Context(), pool, func(ctx context.Context, tx pgx.Tx) (balance int, err error) {
			err = tx.QueryRow(ctx, "SELECT balance FROM accounts WHERE id = $1", from).Scan(&balance)
			for _, statement := range statements(balance) {
				if err == nil {
					_, err = tx.Exec(ctx, statement)
				}
			}
			return balance, err
		})
		return err
	})
	equal(t, "some replies were lost", unknown > 0, true)
}

func TestEffectsOfRun(t *testing.T) {
	t.Parallel()
	db, ctx := startDatabase(t, "pgx"), context.Background()
	type work = func(func(string) error, func() error) error
	onPool := func(run func(trial, *sql.DB, work) error) transactor {
		return func(tr trial, fn work) error {
			pool := must(sql.Open("pgx", dsn("pgx", tr.addr())))
			defer pool.Close() //nolint:errcheck // a test
			check(pool.Ping())
			tr.begin()
			return run(tr, pool, fn)
		}
	}
	for name, transact := range map[string]transactor{
		"pgxpool": func(tr trial, fn work) error {
			pool := must(pgxpool.New(ctx, dsn("pgx", tr.addr())))
			defer pool.Close()
			check(pool.Ping(ctx))
			tr.begin()
			_, err := retrysql.Run(ctx, pool.Begin, func(ctx context.Context, tx pgx.Tx) (int, error) {
				return 0, fn(func(s string) error { _, err := tx.Exec(ctx, s); return err }, func() error { return tx.Commit(ctx) })
			}, tr.options()...)
			return err
		},
		"sqlx": onPool(func(tr trial, pool *sql.DB, fn work) error {
			_, err := retrysql.Run(ctx, beginSqlx(sqlx.NewDb(pool, "pgx")), func(ctx context.Context, tx sqlxTx) (int, error) {
				return 0, fn(func(s string) error { _, err := tx.ExecContext(ctx, s); return err }, tx.Tx.Commit)
			}, tr.options()...)
			return err
		}),
		"GORM": onPool(func(tr trial, pool *sql.DB, fn work) error {
			orm := must(gorm.Open(postgres.New(postgres.Config{Conn: pool}), &gorm.Config{Logger: logger.Discard, DisableAutomaticPing: true}))
			_, err := retrysql.Run(ctx, beginGorm(orm), func(ctx context.Context, tx gormTx) (int, error) {
				return 0, fn(func(s string) error { return tx.WithContext(ctx).Exec(s).Error }, func() error { return tx.DB.Commit().Error })
			}, tr.options()...)
			return err
		}),
	} {
		t.Run(name, func(t *testing.T) { searchTransactions(t, db, transact) })
	}
}
