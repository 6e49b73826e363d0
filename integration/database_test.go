//go:build unix

package integration

import (
	"bytes"
	"database/sql"
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"
	_ "github.com/lib/pq"
	_ "modernc.org/sqlite"
)

// A database is a running server and a driver for it.
type database struct {
	*sql.DB
	driver, addr string
	restart      func()
}

func dsn(driver, addr string) string {
	if driver == "mysql" {
		return "root@tcp(" + addr + ")/test"
	}
	return "postgres://test@" + addr + "/postgres?sslmode=disable"
}

func open(t *testing.T, driver, dsn string) *sql.DB {
	db := must(sql.Open(driver, dsn))
	db.SetMaxIdleConns(20)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func startDatabase(t *testing.T, driver string) *database {
	addr, port := freeAddr()
	var h *home
	var server []string
	signal := syscall.SIGINT // PostgreSQL's fast shutdown
	if driver == "mysql" {
		install, daemon := program(t, "mariadb-install-db", "mariadb-server"), program(t, "mariadbd", "mariadb-server")
		h, signal = newHome(t), syscall.SIGTERM
		common := []string{"--no-defaults", "--datadir=" + h.dir + "/data", "--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=2"}
		h.run(slices.Concat([]string{install}, common, []string{"--auth-root-authentication-method=normal"})...)
		server = slices.Concat([]string{daemon}, common, []string{"--bind-address=127.0.0.1", "--port=" + port, "--socket=" + h.dir + "/socket"})
	} else {
		initdb, daemon := program(t, "initdb", "postgresql"), program(t, "postgres", "postgresql")
		h = newHome(t)
		h.run(initdb, "-D", "data", "-U", "test", "-A", "trust", "--no-sync")
		server = []string{daemon, "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-F", "-c", "deadlock_timeout=20ms"}
	}

	probe := open(t, driver, dsn(driver, addr))
	probe.SetMaxIdleConns(0)
	_, quit := h.start(signal, probe.Ping, server...)
	db := &database{DB: open(t, driver, dsn(driver, addr)), driver: driver, addr: addr}
	db.restart = func() { quit(); _, quit = h.start(signal, probe.Ping, server...) }
	for _, statement := range []string{
		"CREATE TABLE accounts (id INT PRIMARY KEY, balance INT)", "CREATE TABLE transfers (id INT)", "CREATE TABLE seen (id INT PRIMARY KEY)",
		"INSERT INTO accounts VALUES (0, 1000), (1, 1000), (2, 1000), (3, 1000)",
	} {
		must(db.Exec(statement))
	}
	return db
}

func number(db *sql.DB, format string, args ...any) (n int) {
	check(db.QueryRow(fmt.Sprintf(format, args...)).Scan(&n))
	return n
}

// droppingCommits returns a pool that goes through a relay, which drops the reply
// to the first COMMIT and hangs up.
func (db *database) droppingCommits(t *testing.T) *sql.DB {
	var dropped atomic.Bool
	return open(t, db.driver, dsn(db.driver, db.relay(t, func() bool { return !dropped.Swap(true) })))
}

// relay returns the address of a relay, which asks at each COMMIT whether to drop the reply and hang up.
func (db *database) relay(t *testing.T, drop func() bool) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := net.Dial("tcp", db.addr)
			if err != nil { // it is being restarted
				client.Close()
				continue
			}
			committing := new(atomic.Bool)
			go pump(server, client, func(data []byte) bool {
				committing.Store(bytes.Contains(bytes.ToLower(data), []byte("commit")) && len(data) < 16 && drop())
				return true
			})
			go pump(client, server, func([]byte) bool { return !committing.Load() })
		}
	}()
	return listener.Addr().String()
}

func pump(to, from net.Conn, pass func([]byte) bool) {
	defer to.Close()
	defer from.Close()
	for buffer := make([]byte, 1<<16); ; {
		n, err := from.Read(buffer)
		if err != nil || !pass(buffer[:n]) {
			return
		}
		_, _ = to.Write(buffer[:n])
	}
}

func init() { check(mysql.SetLogger(new(mysql.NopLogger))) } // it logs each connection that a test breaks
