package retrysql_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"

	"github.com/retrying/retrying/retrysql"
)

// A printedTx stands in for a pgx.Tx.
type printedTx struct{}

func (printedTx) Commit(context.Context) error   { fmt.Println("COMMIT"); return nil }
func (printedTx) Rollback(context.Context) error { fmt.Println("ROLLBACK"); return nil }

// With pgx, begin is pool.Begin.
func ExampleRun() {
	begin := func(context.Context) (printedTx, error) { return printedTx{}, nil }
	runs := 0
	total, err := retrysql.Run(context.Background(), begin, func(context.Context, printedTx) (int, error) {
		runs++
		if runs == 1 {
			return 0, pgError("40001") // a serialization failure
		}
		return 70, nil
	})
	fmt.Println(total, err)
	// Output:
	// ROLLBACK
	// COMMIT
	// 70 <nil>
}

func ExampleInTx() {
	db := sql.OpenDB(&script{fails: map[string]error{"commit": io.ErrUnexpectedEOF}}) // which loses the reply to COMMIT
	defer db.Close()                                                                  //nolint:errcheck // an example

	_, err := retrysql.InTx(context.Background(), db, nil, func(context.Context, *sql.Tx) (int, error) { return 0, nil })
	fmt.Println(errors.Is(err, retrysql.ErrCommitUnknown), err)
	// Output: true the outcome of COMMIT is unknown: unexpected EOF
}
