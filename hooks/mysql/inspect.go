package mysql

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/hookproxy/hookproxy/hooks/mysql/sqltext"
)

const (
	// trackSession makes the server flag every change to the session, and spares it the details.
	trackSession = "SET SESSION session_track_state_change=1"
	// defaultMaxPacket is the protocol's limit, for a server that does not tell its own.
	defaultMaxPacket = 1 << 30
)

// serverIdentity lists the global variables that together tell one server from another.
var serverIdentity = []string{"hostname", "port", "socket", "datadir", "server_id", "server_uuid", "server_uid", "version"}

// restless lists the prefixes of global variables that change though nobody has changed a setting.
var restless = []string{"gtid_", "wsrep_start_position", "wsrep_provider_options", "innodb_thread_sleep_delay", "innodb_buffer_pool_"}

// findings are what a fresh session shows of its server and account.
type findings struct {
	serverID, serverName string
	writable             bool
	fingerprint          [sha256.Size]byte // of the rights and defaults

	dialect sqltext.Dialect
	values  []string // of the portable variables
	status  uint16
	grants  grants
	role    string
	// opaque means that the server cannot track sessions, or would not say what the proxy asked. Nothing is shared.
	opaque bool
	// resettable means that logging in again restores a session. It does not run init_connect.
	resettable bool
	// bySocket means that the server let the proxy in for being its operating system user, whatever the password.
	bySocket      bool
	maxPacket     int
	maxStatements int
}

// inspect reads the findings of a session that has just logged in, in one round trip, and turns tracking on.
func (u *upstream) inspect(ctx context.Context) (*findings, error) {
	const tracking = proto.CLIENT_SESSION_TRACK | proto.CLIENT_DEPRECATE_EOF
	f := &findings{
		dialect: sqltext.NewDialect(u.greeting.Version), opaque: u.greeting.Capabilities&tracking != tracking,
		writable: true, maxPacket: defaultMaxPacket, status: u.status,
	}
	needed := func(err error) { f.opaque = f.opaque || err != nil }
	globals, digest := map[string]string{}, sha256.New()
	u.ask(trackSession, answer{done: needed})
	u.ask(readVariables(f.dialect), answer{done: needed, row: func(row [][]byte) { f.values = u.copyValues(row) }})
	u.ask("SHOW GLOBAL VARIABLES", answer{done: needed, row: func(row [][]byte) {
		name := string(row[0])
		if !slices.ContainsFunc(restless, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			globals[name] = string(row[len(row)-1])
			_, _ = fmt.Fprintf(digest, "%q", row)
		}
	}})
	u.ask("SHOW GRANTS", answer{done: needed, row: func(row [][]byte) {
		f.grants.add(row[0], f.dialect)
		_, _ = fmt.Fprintf(digest, "%q", row)
	}})
	u.askRole(&f.role)
	mayBeBySocket := u.address.IsUnix()
	if mayBeBySocket {
		u.ask("SHOW CREATE USER CURRENT_USER()", answer{done: func(error) {}, row: func(row [][]byte) {
			mayBeBySocket = bytes.Contains(row[0], []byte("_socket"))
		}})
	}
	// These statements must leave no trace: a new session has no transaction, has found no rows, and has no warnings.
	u.ask("ROLLBACK AND NO CHAIN NO RELEASE", answer{done: needed})
	u.ask(readNothing, answer{done: needed})
	if err := u.within(ctx, u.drain); err != nil {
		return nil, err
	}
	if mayBeBySocket {
		f.bySocket = u.acceptsAnyPassword(ctx)
	}
	_, _ = fmt.Fprintf(digest, "%q %v %v", f.values, f.opaque, f.bySocket)
	digest.Sum(f.fingerprint[:0])
	f.readGlobals(globals)
	return f, nil
}

// askRole queues a read of the session's active roles. A server without roles leaves role as it is.
func (u *upstream) askRole(role *string) {
	u.ask("SELECT CAST(CURRENT_ROLE() AS BINARY) LIMIT 1", answer{done: func(error) {}, row: func(row [][]byte) { *role = string(row[0]) }})
}

func (f *findings) readGlobals(globals map[string]string) {
	for _, name := range serverIdentity {
		f.serverID += strconv.Quote(globals[name])
	}
	f.serverName = globals["hostname"] + ":" + globals["port"]
	for _, name := range []string{"read_only", "innodb_read_only"} {
		f.writable = f.writable && (globals[name] == "" || globals[name] == "OFF")
	}
	if n, err := strconv.Atoi(globals["max_allowed_packet"]); err == nil {
		f.maxPacket = n
	}
	var err error
	f.maxStatements, err = strconv.Atoi(globals["max_prepared_stmt_count"])
	// A default sql_select_limit may have cut the list short.
	if err != nil || globals["version"] == "" || len(f.values) != len(portable(f.dialect)) {
		f.opaque, f.maxStatements = true, 1<<20
	}
	f.resettable = !f.opaque && globals["init_connect"] == ""
}

// acceptsAnyPassword tries the account with a wrong password. Only a clear refusal counts as no.
func (u *upstream) acceptsAnyPassword(ctx context.Context) bool {
	wrong := u.account.identity
	wrong.password = rand.Text()
	probe, err := u.hook.enter(ctx, u.address, &wrong)
	if err == nil {
		probe.quit()
	}
	return !isDenial(err)
}

// isDenial reports whether a login was refused for the account's sake, and not the server's.
func isDenial(err error) bool {
	const (
		accountLockedMySQL   = 3118
		accountLockedMariaDB = 4151
	)
	refusal := refusalIn(err)
	return refusal != nil && slices.Contains([]uint16{
		proto.ER_ACCESS_DENIED_ERROR, proto.ER_ACCESS_DENIED_NO_PASSWORD_ERROR, proto.ER_MUST_CHANGE_PASSWORD_LOGIN,
		accountLockedMySQL, accountLockedMariaDB,
	}, refusal.Code)
}
