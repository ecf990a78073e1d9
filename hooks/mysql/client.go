package mysql

import (
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	proto "github.com/go-mysql-org/go-mysql/mysql"
	"go.uber.org/zap"

	"github.com/hookproxy/hookproxy/hooks/mysql/sqltext"
	"github.com/hookproxy/hookproxy/hooks/mysql/wire"
	"github.com/hookproxy/hookproxy/multiplex"
)

// packetSlack is how far past max_allowed_packet a call is still sent on, so that the server draws the exact line.
const packetSlack = 1 << 10

// errHangUp ends a client that needs no explanation.
var errHangUp = errors.New("the session is over")

// client is one client's session. Only its own goroutine touches it, and the pool while that waits.
type client struct {
	link
	hook         *hook
	co           *multiplex.Coroutine // nil for a stand-in, which makes calls for a client in the background
	control      control              // the coroutine, or what stops a stand-in
	id           uint32
	capabilities uint32
	unoffered    uint32 // the capabilities that it has beside those
	scramble     [wire.ScrambleSize]byte

	killedByClient atomic.Bool // the current call is being canceled by another client's KILL QUERY
	watch          watch

	session
	call    call
	parsed  sqltext.Statement // scratch for the text of the current call
	name    []byte            // scratch for names in it
	outcome multiplex.Outcome
}

// session is what a login begins, and COM_CHANGE_USER ends.
type session struct {
	realm  *realm
	server *server // nil until the first call upstream
	state  state
	status uint16 // as the client last saw it

	lease *lease    // held during a call, and while pinned
	up    *upstream // the lease's connection
	last  *upstream // only compared, never followed
	pins  pins
	// schemaless means that the held connection has no schema, because the client's has been dropped.
	schemaless bool
	left       leftovers

	handles    map[uint32]*handle
	lastHandle uint32
	started    map[string]*startedRead
	ahead      *remote // stops the last batch of early reads
}

// Serve runs one client.
func (h *hook) Serve(co *multiplex.Coroutine) {
	c := &client{link: link{Conn: co.Client}, hook: h, co: co, control: co}
	h.clients.add(c)
	defer h.clients.remove(c)
	defer c.endSession()

	err := c.connect()
	for err == nil {
		err = c.serveCall()
	}
	c.part(err)
	c.Rest()
}

func (c *client) connect() error {
	login, err := c.greet()
	if err != nil {
		return err
	}
	c.begin([]byte{proto.COM_CONNECT})
	if err = c.logIn(login); err != nil {
		return err
	}
	if err = c.end(); c.unoffered&proto.CLIENT_COMPRESS != 0 {
		c.Conn = speakCompressed(c.Conn)
	}
	return err
}

// serveCall reads a call and answers it. An error ends the client.
func (c *client) serveCall() error {
	c.seq = 0
	p, err := c.read(c.realm.maxPacket + packetSlack)
	switch {
	case err != nil:
		return err
	case len(p) == 0:
		p = []byte{proto.COM_SLEEP} // as the server reads it
	}
	t := now()
	if !c.wake(t) {
		return errHangUp // as the server would have by now
	}
	c.realm.account.renew(t)
	if c.server != nil && c.server.gone.Load() {
		return errServerGone
	}
	c.call = call{command: p[0], args: p[1:], began: t}
	err = c.dispatch(p)
	if refusal := refusalIn(err); refusal != nil && !errors.Is(err, errHangUp) {
		c.answerError(refusal)
	} else if err != nil {
		return err
	}
	return c.end()
}

// dispatch answers a call. If it returns a *wire.Error, that is the answer.
func (c *client) dispatch(p []byte) error {
	k := &c.call
	switch k.command {
	case proto.COM_QUIT:
		return errHangUp
	case proto.COM_STMT_EXECUTE, proto.COM_STMT_FETCH, proto.COM_STMT_RESET, proto.COM_STMT_CLOSE, proto.COM_STMT_SEND_LONG_DATA:
		return c.statementCommand()
	case proto.COM_CHANGE_USER:
		return c.changeUser()
	case proto.COM_PING:
		if c.up == nil && c.co.Leaving() {
			return errHangUp // a client that pings is ready to connect again
		}
	}
	c.begin(p)
	switch k.command {
	case proto.COM_QUERY:
		return c.query()
	case proto.COM_STMT_PREPARE:
		return c.prepare()
	}
	return c.otherCommand()
}

func (c *client) query() error {
	k := &c.call
	k.directive = sqltext.ParseDirective(k.args)
	k.args = k.directive.SQL
	k.text, k.info, k.reading = k.args, &c.parsed, c.state
	k.info.Parse(k.text, c.state.variables.dialect)
	return c.run()
}

// run answers a statement, in text or prepared.
func (c *client) run() error {
	k := &c.call
	if k.directive.Verb != sqltext.NoDirective || len(c.started) > 0 {
		if answered, err := c.explicit(); answered {
			return err
		}
	}
	switch target := k.info.Target; {
	case k.info.Kind == sqltext.UseSchema && target.Kind != sqltext.None:
		c.name = target.AppendValue(c.name[:0], k.text, k.dialect())
		return c.use(c.name)
	case k.info.Kind == sqltext.Set:
		return c.set()
	case k.info.Kind == sqltext.Kill:
		return c.killStatement()
	case c.up == nil && k.asksOwnValue() && !c.realm.opaque && c.pinReason() == "":
		return c.ownValue()
	case k.info.Repeatable && c.hook.overlap.Watches(c.co) && c.isCleanRead() && k.reach.repeatable:
		return c.overlapRead()
	}
	return c.forward()
}

// enter begins a session in the realm.
func (c *client) enter(r *realm) {
	c.session = session{realm: r, status: r.initial.status}
	c.state = state{variables: r.initial, multiStatements: c.capabilities&proto.CLIENT_MULTI_STATEMENTS != 0}
	c.hook.clients.rename(c, r.account.user)
}

// endSession gives back all that the session holds. What it has left on a connection is dropped, and its transaction rolled back.
func (c *client) endSession() {
	r := c.realm
	if r == nil {
		return
	}
	defer r.leave()
	defer func() { c.session = session{} }()
	c.left.abandon()
	c.dropStarted()
	if u := c.up; u != nil {
		defer c.release()
		c.disarm()
		u.broken = u.broken || u.awaiting
		reusable := !u.broken && !u.doomed && u.realm.Load().resettable && c.pins.lasting&outlivesReset == 0
		u.doomed = true // until the reset has returned
		u.doomed = !reusable || u.reset(false) != nil
	}
}

// begin shows a call to the operator. Its first byte is the command.
func (c *client) begin(call []byte) {
	command := call[0]
	if c.realm != nil {
		call[0] = tagged(command, c.state.variables.dialect)
	}
	c.co.Begin(call)
	call[0], c.outcome = command, multiplex.Local
}

// end sends the answer.
func (c *client) end() error {
	c.call = call{}
	err := c.Flush()
	c.co.End(c.outcome)
	if c.killedByClient.Load() {
		c.killedByClient.Store(false)
	}
	c.rest()
	return err
}

// answerOK answers a call that changed no rows, without the upstream.
func (c *client) answerOK() {
	c.status = c.state.variables.status | c.status&transactionStatus
	ok := wire.OK{Status: c.status}
	if c.repeatsWarnings() {
		ok.Warnings = c.left.announced
	}
	c.put(ok.Append(c.start()))
	c.left.afterLocal(!c.realm.dialect.MariaDB && !c.repeatsWarnings())
}

func (c *client) answerError(e *wire.Error) {
	c.put(e.Append(c.start()))
	c.left.afterLocalError(e)
}

// part tells a client why it is being closed, where the protocol has a way.
func (c *client) part(err error) {
	refusal := refusalIn(err)
	switch {
	case refusal != nil:
	case errors.Is(err, errHangUp), errors.Is(err, io.EOF), errors.Is(err, net.ErrClosed), errors.Is(err, syscall.ECONNRESET), c.Failed():
	case errors.Is(err, errUpstream):
		c.co.Log().Warn("a client was disconnected", zap.Error(err))
	case errors.Is(err, errTooLarge):
		refusal = &wire.Error{Code: proto.ER_NET_PACKET_TOO_LARGE, State: "08S01", Message: "Got a packet bigger than 'max_allowed_packet' bytes"}
	case errors.Is(err, errOutOfOrder):
		refusal = &wire.Error{Code: proto.ER_NET_PACKETS_OUT_OF_ORDER, State: "08S01", Message: "Got packets out of order"}
	case !errors.Is(err, os.ErrDeadlineExceeded):
		c.co.Log().Info("a client's connection failed", zap.Error(err))
	}
	_ = c.SetWriteDeadline(time.Now().Add(goodbyeTimeout))
	if refusal != nil {
		c.put(refusal.Append(c.start()))
	}
	_ = c.Flush()
	c.co.End(multiplex.Failed)
	c.endSession()
	if refusal != nil {
		c.Linger(goodbyeTimeout)
	}
}
