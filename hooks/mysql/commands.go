package mysql

import (
	"encoding/binary"
	"errors"
	"fmt"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/hookproxy/hookproxy/hooks/mysql/sqltext"
	"github.com/hookproxy/hookproxy/hooks/mysql/wire"
)

// What commands without SQL amount to.
var (
	initDB       = sqltext.Statement{Kind: sqltext.UseSchema}
	plainCommand = sqltext.Statement{Kind: sqltext.Empty}
)

var errMalformed = &wire.Error{Code: proto.ER_MALFORMED_PACKET, State: "HY000", Message: "Malformed communication packet."}

// otherCommand answers the commands that hold no SQL.
func (c *client) otherCommand() error {
	k := &c.call
	k.info, k.reading = &plainCommand, c.state
	switch k.command {
	case proto.COM_INIT_DB:
		k.info = &initDB
		return c.use(k.args)
	case proto.COM_PROCESS_KILL:
		if d := k.dialect(); !d.MariaDB && d.Version >= 80400 {
			break // the server no longer has it
		}
		if len(k.args) < 4 {
			return errMalformed
		}
		return c.kill(uint64(binary.LittleEndian.Uint32(k.args)), false)
	case proto.COM_PING, proto.COM_STATISTICS, proto.COM_SET_OPTION:
		k.anySchema = true
		return c.forward()
	case proto.COM_FIELD_LIST, proto.COM_PROCESS_INFO, proto.COM_DEBUG, proto.COM_REFRESH, proto.COM_SHUTDOWN, proto.COM_RESET_CONNECTION:
		return c.forward()
	case proto.COM_BINLOG_DUMP, proto.COM_BINLOG_DUMP_GTID, proto.COM_REGISTER_SLAVE:
		return &wire.Error{Code: proto.ER_NOT_SUPPORTED_YET, State: "42000", Message: "hookproxy does not carry replication; connect to the server itself"}
	}
	return &wire.Error{Code: proto.ER_UNKNOWN_COM_ERROR, State: "08S01", Message: "Unknown command"}
}

// afterCommand follows what a successful command has done to the session.
func (c *client) afterCommand() {
	k, u := &c.call, c.up
	switch k.command {
	case proto.COM_SET_OPTION:
		c.state.multiStatements = len(k.args) > 0 && k.args[0] == proto.MYSQL_OPTION_MULTI_STATEMENTS_ON
		u.state.multiStatements = c.state.multiStatements
	case proto.COM_RESET_CONNECTION:
		// The server has dropped the session, and with it the tracking. It keeps the schema and the role.
		kept := pins{lasting: c.pins.lasting & sqltext.PinRole, shown: c.pins.shown}
		if !u.realm.Load().resettable {
			kept.cause = pinReset
		}
		c.left.abandon()
		c.dropStarted()
		c.pins, c.handles = kept, nil
		u.statements, u.residue = preparedSet{}, residue{known: true, quiet: true}
		if !u.realm.Load().opaque {
			c.pins.staleVariables, c.pins.staleSchema = true, true
			u.ask(trackSession, answer{})
		}
	}
}

// changeUser ends the session, and logs in again.
func (c *client) changeUser() error {
	login, err := wire.ParseChangeUser(c.call.args, c.capabilities)
	if err != nil {
		return errors.Join(errHangUp, errMalformed)
	}
	old, oldState, oldServer := c.realm, c.state, c.server
	if login.User == old.account.user && c.co.Leaving() {
		return errHangUp // mysqli does this to reuse a persistent connection, and connects again if it fails
	}
	if login.Collation == 0 {
		login.Collation = old.account.collation
	}
	c.begin([]byte{proto.COM_CHANGE_USER})
	old.stay()
	c.endSession()
	if err = c.logIn(login); err == nil {
		old.leave()
		// The server keeps this option with the connection.
		c.state.multiStatements = oldState.multiStatements
		return nil
	}
	c.endSession()
	c.enter(old)
	if !old.dialect.MariaDB {
		return fmt.Errorf("%w: %w", errHangUp, err)
	}
	// MariaDB goes on with a new session for the old user.
	c.state.schema, c.state.multiStatements, c.server = oldState.schema, oldState.multiStatements, oldServer
	return err
}
