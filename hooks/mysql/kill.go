package mysql

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/hookproxy/hookproxy/hooks/mysql/sqltext"
	"github.com/hookproxy/hookproxy/hooks/mysql/wire"
)

// Clients' ids lie in [firstID, 2*firstID): far above those of a server's own connections, and within a signed int.
const firstID = 1 << 30

var errKilledItself = &wire.Error{Code: proto.ER_QUERY_INTERRUPTED, State: "70100", Message: "Query execution was interrupted"}

// directory finds clients by the id that they know themselves by.
type directory struct {
	mu      sync.Mutex
	next    uint32
	entries map[uint32]entry
}

type entry struct {
	client *client
	user   string
}

func (d *directory) add(c *client) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.entries == nil {
		// From a random start, the ids of several proxies before one server hardly meet.
		d.entries, d.next = map[uint32]entry{}, rand.Uint32()
	}
	for taken := true; taken; d.next++ {
		c.id = firstID + d.next%firstID
		_, taken = d.entries[c.id]
	}
	d.entries[c.id] = entry{client: c}
}

func (d *directory) rename(c *client, user string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.entries[c.id] = entry{c, user}
}

func (d *directory) remove(c *client) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.entries, c.id)
}

func (d *directory) find(id uint64) (entry, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	e, found := d.entries[uint32(id)]
	return e, found && id < 2*firstID
}

// killStatement runs KILL.
func (c *client) killStatement() error {
	k := &c.call
	id, _ := c.valueOf(k.info.Target)
	if expression := k.plainKillTarget(); expression != "" && k.info.Target.Kind != sqltext.Integer {
		var err error
		if id, err = c.evaluate(expression); err != nil {
			return err
		}
	}
	n, err := strconv.ParseUint(id, 10, 64)
	if err != nil {
		// Only the server can work it out, and only once. CONNECTION_ID() in it stays the server's own.
		c.pins.cause = pinKill
		return c.forward()
	}
	return c.kill(n, k.info.KillsQuery)
}

// plainKillTarget returns the id of a KILL, if it is made of literals, user variables and arithmetic, which can be worked out twice.
func (k *call) plainKillTarget() string {
	var start, end int
	lexer := sqltext.NewLexer(k.text, k.dialect())
	for t := lexer.Next(); t.Kind != sqltext.None && string(t.In(k.text)) != ";"; t = lexer.Next() {
		switch {
		case end == 0 && slices.ContainsFunc(killWords, func(word string) bool { return t.Is(k.text, word) }):
		case t.IsLiteral(), t.Kind == sqltext.UserVariable, t.Kind == sqltext.Symbol && bytes.ContainsAny(t.In(k.text), "()+-*"):
			start, end = cmp.Or(start, t.Start), t.End
		default:
			return ""
		}
	}
	return string(k.text[start:end])
}

var killWords = []string{"KILL", "HARD", "SOFT", "QUERY", "CONNECTION"}

// evaluate returns the value of an expression in the client's session, or "" if the server refuses it.
func (c *client) evaluate(expression string) (value string, err error) {
	if c.up == nil {
		if err := c.borrow(); err != nil {
			return "", c.giveUp(err, true)
		}
		defer c.release()
	}
	c.disturb()
	c.up.assume(state{c.state.variables, unknownSchema, c.state.multiStatements})
	c.up.ask("SELECT CAST("+expression+" AS BINARY) LIMIT 1", answer{row: func(row [][]byte) { value = string(row[0]) }})
	if err := c.up.drain(); c.up.broken {
		return "", upstreamFailure(err)
	}
	return value, nil
}

// kill stops the call or the session of the client with the id. Any other id is the server's business.
func (c *client) kill(id uint64, queryOnly bool) error {
	target, found := c.hook.clients.find(id)
	switch {
	case !found:
		return c.forward()
	case target.client == c && queryOnly:
		return errKilledItself
	case target.client == c && c.realm.dialect.MariaDB:
		return fmt.Errorf("%w: %w", errHangUp, &wire.Error{Code: codeConnectionKilled, State: "70100", Message: "Connection was killed"})
	case target.client == c:
		return fmt.Errorf("%w: %w", errHangUp, errKilledItself)
	case target.user != c.realm.account.user && !c.realm.grants.killsAny:
		return &wire.Error{Code: proto.ER_KILL_DENIED_ERROR, State: "HY000", Message: fmt.Sprintf("You are not owner of thread %d", id)}
	case queryOnly:
		target.client.killedByClient.Store(true)
		if !target.client.co.Cancel() {
			target.client.killedByClient.Store(false)
		}
	default:
		target.client.co.Disconnect()
	}
	c.answerOK()
	return nil
}

// valueOf returns the value of a literal of the current call, or of the parameter for a placeholder.
func (c *client) valueOf(t sqltext.Token) (string, bool) {
	k := &c.call
	if t.Kind != sqltext.Placeholder {
		return string(t.AppendValue(nil, k.text, k.dialect())), t.Kind != sqltext.None
	}
	if k.handle == nil || k.handle.longData {
		return "", false
	}
	params, err := k.execute.Params(nil)
	index := sqltext.PlaceholderIndex(k.text, k.dialect(), t.Start)
	if err != nil || index >= len(params) {
		return "", false
	}
	text, ok := params[index].Text()
	return string(text), ok
}
