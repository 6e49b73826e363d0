package retrysql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// A mysqlSession keeps a transaction whole on MySQL and MariaDB. After a deadlock
// they roll back and leave the transaction, and the client goes on unaware.
//
// With autocommit off, the statements that follow form a new transaction, which
// is rolled back in turn. And if the caller's function has swallowed the error, a
// savepoint that is gone shows that before COMMIT. The zero value does nothing.
type mysqlSession struct {
	restore   bool // autocommit was on
	savepoint bool // is set
}

func (s *mysqlSession) stopAutocommit(ctx context.Context, conn *sql.Conn) error {
	if err := conn.QueryRowContext(ctx, "SELECT @@autocommit").Scan(&s.restore); err != nil || !s.restore {
		return err
	}
	_, err := conn.ExecContext(ctx, "SET autocommit=0")
	return err
}

// restoreAutocommit reports whether the connection is as it was. Switching
// autocommit on commits, so a ROLLBACK goes first, in case an earlier one failed.
func (s *mysqlSession) restoreAutocommit(ctx context.Context, conn *sql.Conn, committed bool) bool {
	if !s.restore {
		return true
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTime)
	defer cancel()
	if !committed {
		if _, err := conn.ExecContext(ctx, "ROLLBACK"); err != nil {
			return false
		}
	}
	_, err := conn.ExecContext(ctx, "SET autocommit=1")
	return err == nil
}

func (s *mysqlSession) setSavepoint(ctx context.Context, tx *sql.Tx) error {
	_, err := tx.ExecContext(ctx, "SAVEPOINT retrysql")
	s.savepoint = err == nil
	if anyReport(err, func(r report) bool { return r.hasState("42") }) { // a compatible server that has no savepoints
		return nil
	}
	return err
}

// checkSavepoint returns an error unless the transaction is the one that was begun.
func (s *mysqlSession) checkSavepoint(ctx context.Context, tx *sql.Tx, conn *sql.Conn) error {
	// A statement would break a connection that has rows open. Commit closes those.
	if !s.savepoint || (conn != nil && isBusy(conn)) {
		return nil
	}
	const noSuchSavepoint = 1305
	_, err := tx.ExecContext(ctx, "RELEASE SAVEPOINT retrysql")
	switch {
	case anyReport(err, func(r report) bool { return r.mysql == noSuchSavepoint }):
		return unknown(fmt.Errorf("the server has ended the transaction early, after an error that the function ignored or a statement that commits by itself: %w", err))
	case errors.Is(err, sql.ErrTxDone) && ctx.Err() != nil:
		return ctx.Err()
	default:
		return err
	}
}

// isBusy reports whether the driver says that conn can take no statement.
func isBusy(conn *sql.Conn) (busy bool) {
	_ = conn.Raw(func(conn any) error {
		validator, ok := conn.(driver.Validator)
		busy = ok && !validator.IsValid()
		return nil
	})
	return busy
}

// isMySQL reports whether db uses a driver for MySQL, also behind a wrapper such as one for tracing.
func isMySQL(db Beginner) (found bool) {
	const depth = 6
	switch db := db.(type) {
	case interface{ Driver() driver.Driver }:
		found = holdsMySQL(reflect.ValueOf(db.Driver()), depth)
	case *sql.Conn:
		_ = db.Raw(func(conn any) error {
			found = holdsMySQL(reflect.ValueOf(conn), depth)
			return nil
		})
	}
	return found
}

var driverTypes = []reflect.Type{reflect.TypeFor[driver.Driver](), reflect.TypeFor[driver.Connector](), reflect.TypeFor[driver.Conn]()}

// holdsMySQL follows only those fields of a wrapper that are drivers or connections themselves.
func holdsMySQL(v reflect.Value, depth int) bool {
	for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if v.Kind() != reflect.Struct || depth == 0 {
		return false
	}
	if name := strings.ToLower(v.Type().Name()); name == "mysqldriver" || name == "mysqlconn" {
		return true
	}
	for i := range v.NumField() {
		if field := v.Field(i); slices.ContainsFunc(driverTypes, field.Type().Implements) && holdsMySQL(field, depth-1) {
			return true
		}
	}
	return false
}
