package integration

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jmoiron/sqlx"
	"gorm.io/gorm"

	"github.com/retrying/retrying/retry"
	"github.com/retrying/retrying/retrysql"
)

// These are the recipes of the manual for retrysql.Run.

func runPgx(ctx context.Context, pool *pgxpool.Pool, transfer func(context.Context, pgx.Tx) (int, error), opts ...retry.Option) (int, error) {
	begin := func(ctx context.Context) (pgx.Tx, error) {
		return pool.BeginTx(ctx, pgx.TxOptions{IsoLevel: pgx.Serializable})
	}
	total, err := retrysql.Run(ctx, begin, transfer, opts...)
	return total, err
}

type sqlxTx struct{ *sqlx.Tx }

func (t sqlxTx) Commit(context.Context) error   { return t.Tx.Commit() }
func (t sqlxTx) Rollback(context.Context) error { return t.Tx.Rollback() }

func beginSqlx(db *sqlx.DB) func(context.Context) (sqlxTx, error) {
	return func(ctx context.Context) (sqlxTx, error) { tx, err := db.BeginTxx(ctx, nil); return sqlxTx{tx}, err }
}

type gormTx struct{ *gorm.DB }

func (t gormTx) Commit(context.Context) error {
	return t.Statement.ConnPool.(gorm.TxCommitter).Commit()
}
func (t gormTx) Rollback(context.Context) error {
	return t.Statement.ConnPool.(gorm.TxCommitter).Rollback()
}

func beginGorm(db *gorm.DB) func(context.Context) (gormTx, error) {
	return func(ctx context.Context) (gormTx, error) {
		tx := db.WithContext(ctx).Begin()
		return gormTx{tx}, tx.Error
	}
}
