package redis

import (
	"errors"
	"slices"
	"strconv"

	"github.com/tidwall/redcon"

	"github.com/hookproxy/hookproxy/hooks/redis/command"
	"github.com/hookproxy/hookproxy/hooks/redis/resp"
	"github.com/hookproxy/hookproxy/multiplex"
)

// state is what a client has set up, and the proxy can put on any link.
type state struct {
	account *account // nil until the client logs in or first needs the upstream
	db      int32
	resp3   bool
	label   label
	// CLIENT REPLY never reaches the server: the replies are dropped here.
	repliesOff, skipReply bool
}

// label is how a client shows in CLIENT LIST. Only a link of its own carries it.
type label struct{ name, library, version string }

// maxSetUp bounds a request that is answered locally, and so remembered.
const maxSetUp = 8 << 10

var (
	replyOK    = []byte("+OK\r\n")
	replyReset = []byte("+RESET\r\n")

	// These stand for every request of their kind: the server either allows it or does not.
	requestSetName = resp.AppendRequest(nil, "CLIENT", "SETNAME", "hookproxy")
	requestGetName = resp.AppendRequest(nil, "CLIENT", "GETNAME")
	requestReplyOn = resp.AppendRequest(nil, "CLIENT", "REPLY", "ON")

	requestHello  = resp.AppendRequest(nil, "HELLO")
	requestHellos = map[bool][]byte{false: resp.AppendRequest(nil, "HELLO", "2"), true: resp.AppendRequest(nil, "HELLO", "3")}
)

func changesState(kind command.Kind) bool {
	switch kind {
	case command.Auth, command.Hello, command.Select, command.SetName, command.GetName, command.SetInfo,
		command.Reply, command.Reset, command.Quit:
		return true
	}
	return false
}

// changeState runs a command that reads or changes the client's state: locally, if the server's answer is known and
// the client has no link of its own.
func (c *client) changeState(k *call, args [][]byte, request []byte) error {
	kind := k.cmd.Kind
	if kind == command.Quit {
		return c.quit(k)
	}
	p, pinned, err := c.settledPins()
	if err == nil && c.inCluster() {
		err = c.awaitTurn() // a redirected call must go again in the state in which it was made
	}
	if err != nil {
		return err
	}
	if !pinned {
		if reply, err := c.setUp(k, args, request); err != nil {
			return err
		} else if reply != nil {
			c.answer(k, multiplex.Local, reply)
			return nil
		}
	}
	if err := c.identify(); err != nil {
		return err
	}
	switch {
	case p.multi && kind == command.GetName && c.inCluster():
		return c.startInCluster(k, args, request)
	case p.multi && kind != command.Reset && kind != command.GetName:
		return c.passThrough(request)
	}
	return c.changeUpstream(k, args, request)
}

// changeUpstream runs the command on the client's own link, and then follows it in the client's state. Where that
// is not possible, only that link is in the client's state, and so it stays.
func (c *client) changeUpstream(k *call, args [][]byte, request []byte) error {
	l, err := c.useOwn(nil, c.layout.home())
	if err != nil {
		return err
	}
	defer c.dropOwn()
	sent := request
	if _, ok := replyMode(k.cmd, args); ok {
		sent = requestReplyOn
	}
	reply, err := c.askOwn(l.key.node, sent)
	if err != nil {
		return err
	}
	kind := k.cmd.Kind
	halfDone := kind == command.Hello && mayBeHalfDone(args, reply)
	if !reply.IsError() && kind != command.GetName || halfDone {
		local, err := c.setUp(k, args, request)
		if err != nil {
			return err
		}
		if l.label = c.label; local == nil || local.IsError() || reply.IsError() {
			c.pinForGood(pinLogin)
		}
	}
	c.answer(k, multiplex.Relayed, reply)
	return nil
}

// mayBeHalfDone reports whether a HELLO may have logged in or set a name, even if its reply is an error. Redis 7.0
// applies each option before it looks at the next.
func mayBeHalfDone(args [][]byte, reply resp.Value) bool {
	isAuth := func(arg []byte) bool { return command.Is(arg, "AUTH") }
	if len(args) < 4 {
		return false
	}
	failedAtOnce := reply.HasPrefix("-WRONGPASS") && isAuth(args[2]) && !slices.ContainsFunc(args[3:], isAuth)
	return !failedAtOnce
}

// setUp changes the client's state as the server would, and returns the server's reply; or nil if that is not known.
func (c *client) setUp(k *call, args [][]byte, request []byte) (resp.Value, error) {
	switch kind := k.cmd.Kind; {
	case len(request) > maxSetUp:
		return nil, nil
	case kind == command.Reset && len(args) == 1:
		k.muted = k.muted && !c.repliesOff
		c.state, c.tx = state{label: label{library: c.label.library, version: c.label.version}}, transaction{}
		return replyReset, nil
	case kind == command.Auth && (len(args) == 2 || len(args) == 3):
		return c.auth(request, replyOK)
	case kind == command.Hello:
		return c.hello(args)
	case kind == command.Select && len(args) == 2:
		reply, err := c.known(request)
		if reply.HasPrefix("+OK") {
			db, _ := strconv.ParseInt(string(args[1]), 10, 32)
			c.db = int32(db)
		}
		return reply, err
	case kind == command.SetName && len(args) == 3 && validName(args[2]):
		reply, err := c.known(requestSetName)
		if reply.HasPrefix("+OK") {
			c.label.name = string(args[2])
		}
		return reply, err
	case kind == command.GetName && len(args) == 2:
		return c.getName()
	case kind == command.SetInfo && len(args) == 4:
		return c.setInfo(args, request)
	}
	mode, ok := replyMode(k.cmd, args)
	if !ok {
		return nil, nil
	}
	reply, err := c.known(requestReplyOn)
	if reply.HasPrefix("+OK") {
		c.repliesOff = mode == "OFF" || mode == "SKIP" && c.repliesOff
		c.skipReply, k.muted = mode == "SKIP", mode != "ON"
	}
	return reply, err
}

func replyMode(cmd *command.Command, args [][]byte) (string, bool) {
	for _, mode := range []string{"ON", "OFF", "SKIP"} {
		if cmd.Kind == command.Reply && len(args) == 3 && command.Is(args[2], mode) {
			return mode, true
		}
	}
	return "", false
}

// auth logs the client in with an AUTH request, and returns success if that worked.
func (c *client) auth(request []byte, success resp.Value) (resp.Value, error) {
	account, err := c.login(request)
	if err != nil {
		var wrong wrongLogin
		if errors.As(err, &wrong) {
			return resp.Value(wrong), nil
		}
		return nil, err
	}
	// A login keeps the database, even for a user who could not select it.
	if c.db != 0 {
		reply, err := c.fact(account, resp.AppendRequest(nil, "SELECT", strconv.Itoa(int(c.db))))
		if !reply.HasPrefix("+OK") {
			return nil, err
		}
	}
	c.account = account
	return success, nil
}

// hello runs HELLO [2|3 [AUTH user password] [SETNAME name]].
func (c *client) hello(args [][]byte) (resp.Value, error) {
	resp3, name, options := c.resp3, c.label.name, args[min(2, len(args)):]
	if len(args) > 1 {
		if resp3 = string(args[1]) == "3"; !resp3 && string(args[1]) != "2" {
			return nil, nil
		}
	}
	var login []byte
	for len(options) > 0 {
		switch {
		case len(options) >= 3 && command.Is(options[0], "AUTH") && login == nil:
			login, options = resp.AppendRequest(nil, []byte("AUTH"), options[1], options[2]), options[3:]
		case len(options) >= 2 && command.Is(options[0], "SETNAME") && validName(options[1]):
			name, options = string(options[1]), options[2:]
		default:
			return nil, nil
		}
	}
	if login != nil {
		if reply, err := c.auth(login, replyOK); !reply.HasPrefix("+OK") {
			return nil, err // how much of it takes effect differs between servers
		}
	}
	reply, err := c.known(requestHellos[resp3])
	if reply != nil && !reply.IsError() {
		c.resp3, c.label.name = resp3, name
	} else if name != c.label.name {
		return nil, err
	}
	return reply, err
}

func (c *client) getName() (resp.Value, error) {
	reply, err := c.known(requestGetName)
	switch {
	case reply == nil || reply.IsError():
		return reply, err
	case c.label.name != "":
		return redcon.AppendBulkString(nil, c.label.name), nil
	}
	return c.null('$'), nil
}

// null returns the null that stands for a missing string or array.
func (c *client) null(kind byte) resp.Value {
	if c.resp3 {
		return resp.Value("_\r\n")
	}
	return append(resp.Value{kind}, "-1\r\n"...)
}

func (c *client) setInfo(args [][]byte, request []byte) (resp.Value, error) {
	reply, err := c.known(request)
	switch {
	case !reply.HasPrefix("+OK"):
	case command.Is(args[2], "LIB-NAME"):
		c.label.library = string(args[3])
	case command.Is(args[2], "LIB-VER"):
		c.label.version = string(args[3])
	default:
		return nil, nil
	}
	return reply, err
}

func validName(name []byte) bool {
	return !slices.ContainsFunc(name, func(c byte) bool { return c < '!' || c > '~' })
}

// relabel returns the requests that give an exclusive link the label, to be sent before k.
func (l *link) relabel(k *call, want label) (requests []byte) {
	add := func(args ...string) {
		requests = resp.AppendRequest(requests, args...)
		k.skip++
	}
	if want.name != l.label.name {
		// Unlike CLIENT SETNAME, HELLO needs no permission.
		add("HELLO", map[bool]string{false: "2", true: "3"}[l.key.resp3], "SETNAME", want.name)
	}
	if want.library != l.label.library {
		add("CLIENT", "SETINFO", "LIB-NAME", want.library)
	}
	if want.version != l.label.version {
		add("CLIENT", "SETINFO", "LIB-VER", want.version)
	}
	l.label = want
	return requests
}
