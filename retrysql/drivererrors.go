package retrysql

import (
	"reflect"
	"strings"

	"github.com/retrying/retrying/internal/errtree"
)

// A report is an error that a database has sent. A field is zero if the database
// does not have it.
type report struct {
	state  string // SQLSTATE
	mysql  int    // the error number
	sqlite int    // the primary result code
	mssql  int    // the error number
	from   error
}

// anyReport reports whether match holds for a database's error in the tree of err.
func anyReport(err error, match func(report) bool) bool {
	return errtree.Any(err, func(err error) bool {
		r := reportOf(err)
		if r == (report{}) {
			return false
		}
		r.from = err
		return match(r)
	})
}

// reportOf knows the drivers' errors by their shapes, so as not to import them.
func reportOf(err error) report {
	switch e := err.(type) { //nolint:errorlint // errtree does the unwrapping
	case interface{ SQLState() string }: // pgx and lib/pq
		return report{state: e.SQLState()}
	case interface{ Field(byte) string }: // the drivers of bun and go-pg
		return report{state: e.Field('C')}
	case interface{ SQLErrorNumber() int32 }: // go-mssqldb
		return report{mssql: int(e.SQLErrorNumber())}
	case interface{ Code() int }: // modernc.org/sqlite, but also errors of other kinds
		if strings.Contains(reflect.TypeOf(err).String(), "sqlite") || strings.Contains(err.Error(), "SQLITE_") {
			return report{sqlite: e.Code() & 0xff}
		}
	}

	v := reflect.Indirect(reflect.ValueOf(err))
	isSQLite := strings.Contains(v.Type().String(), "sqlite")
	if isSQLite && v.CanUint() { // ncruces/go-sqlite3, where a code is an error itself
		return report{sqlite: int(v.Uint() & 0xff)}
	}
	if v.Kind() != reflect.Struct {
		return report{}
	}
	if code := ownField(v, "Code"); code.CanInt() && ownField(v, "ExtendedCode").CanInt() { // mattn/go-sqlite3
		return report{sqlite: int(code.Int() & 0xff)}
	}
	if code := ownField(v, "code"); isSQLite && (code.CanInt() || code.CanUint()) { // ncruces/go-sqlite3
		return report{sqlite: int(code.Convert(reflect.TypeFor[int]()).Int() & 0xff)}
	}

	// go-sql-driver/mysql
	number, state := ownField(v, "Number"), ownField(v, "SQLState")
	if number.Kind() != reflect.Uint16 || !state.IsValid() || state.Type() != reflect.TypeFor[[5]byte]() {
		return report{}
	}
	code := state.Interface().([5]byte)
	return report{mysql: int(number.Uint()), state: strings.TrimRight(string(code[:]), "\x00")}
}

// ownField leaves out the fields of embedded structs, which may be nil.
func ownField(v reflect.Value, name string) reflect.Value {
	if f, ok := v.Type().FieldByName(name); ok && len(f.Index) == 1 {
		return v.Field(f.Index[0])
	}
	return reflect.Value{}
}
