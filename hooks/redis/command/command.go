// Package command says what the proxy must know about each Redis command: whether it may run on a shared
// connection, what it leaves on its connection, and where a cluster runs it. It knows no socket or pool.
package command

import (
	"bytes"
	"strconv"
	"strings"
)

// Kind says what a command does to the connection that runs it.
type Kind uint8

// The kinds. Only a Shared command may run on a shared connection.
const (
	Unknown     Kind = iota // may leave anything behind
	Shared                  // one prompt reply, and nothing left behind
	Blocking                // may wait for another client
	Slow                    // leaves nothing behind, but acts on or reports other connections, or takes long
	Wait                    // blocks until replicas have this connection's writes
	Owning                  // names or changes the connection for good
	Opaque                  // after it, replies no longer pair with requests
	Auth                    // AUTH
	Hello                   // HELLO
	Select                  // SELECT
	SetName                 // CLIENT SETNAME
	GetName                 // CLIENT GETNAME
	SetInfo                 // CLIENT SETINFO
	Echo                    // ECHO
	Reply                   // CLIENT REPLY
	Reset                   // RESET
	Quit                    // QUIT
	Multi                   // MULTI
	Exec                    // EXEC
	Discard                 // DISCARD
	Watch                   // WATCH
	Unwatch                 // UNWATCH
	Subscribe               // the three SUBSCRIBE commands
	Unsubscribe             // the three UNSUBSCRIBE commands
	Tracking                // CLIENT TRACKING
	Monitor                 // MONITOR
)

// MayBlock reports whether a command of this kind may wait without end.
func (k Kind) MayBlock() bool { return k == Blocking || k == Wait || k == Unknown }

// Spread says how a command's parts on several cluster nodes make one reply.
type Spread uint8

// The spreads.
const (
	OneNode     Spread = iota
	SplitValues        // keys go to their slots; the values return in the keys' order
	SplitSum           // keys go to their slots; the counts are added
	AllAgree           // every primary runs it; the first error or else the first reply counts
	AllSum             // the counts are added
	AllJoin            // the lists are joined
	AllHave            // a script exists if every primary has it
	AllAny             // the first reply that is neither null nor an error counts
	AllScan            // a cursor walks the primaries in turn
)

// Where the first key is, other than at a fixed index.
const (
	afterCount1  = -1 - iota // after a count of keys in argument 1
	afterCount2              // after a count of keys in argument 2
	afterStreams             // after the word STREAMS
	migrateKey               // argument 3, or if that is empty, after the word KEYS
)

// Command is one row of the table.
type Command struct {
	Name   string // in upper case, with its subcommand
	Kind   Kind
	Spread Spread
	// Reads means that the command changes no data.
	Reads bool
	// Pure means that sending it early and dropping its reply is harmless: it reads, its cost is in proportion to
	// its reply, and its reply depends on neither chance nor the clock.
	Pure bool
	// OneKey means that it names at most one key, so a migrating slot never answers TRYAGAIN.
	OneKey bool

	key         int
	subcommands map[string]*Command
}

// MaxName is longer than any name in the table.
const MaxName = 32

var (
	unknown = &Command{Name: "(unknown)", key: 1}
	// Module families whose commands work on the key in argument 1 and keep nothing per connection.
	moduleFamily = &Command{Name: "(module)", Kind: Shared, key: 1}
	// XREAD and XREADGROUP block only when asked to.
	unblocked = map[string]*Command{
		"XREAD":      {Name: "XREAD", Kind: Shared, Reads: true, key: afterStreams},
		"XREADGROUP": {Name: "XREADGROUP", Kind: Shared, key: afterStreams},
	}
)

// Lookup returns the row for a request, which has at least one argument. It never returns nil.
func Lookup(args [][]byte) *Command {
	var buf [MaxName]byte
	name := upper(&buf, args[0])
	c := table[string(name)]
	switch {
	case c == nil:
		if dot := bytes.IndexByte(name, '.'); dot > 0 && moduleFamilies[string(name[:dot])] {
			return moduleFamily
		}
		return unknown
	case c.subcommands != nil && len(args) > 1:
		if sub := c.subcommands[string(upper(&buf, args[1]))]; sub != nil {
			return sub
		}
	case c.key == afterStreams && find(args, 1, "BLOCK") < 0:
		return unblocked[c.Name]
	}
	return c
}

// Key returns the index of the request's first key, or 0 if it has none. A cluster corrects a wrong guess with MOVED.
func (c *Command) Key(args [][]byte) int {
	at := c.key
	switch at {
	case afterCount1, afterCount2:
		count := -at
		if count >= len(args) {
			return 0
		}
		if n, _ := strconv.Atoi(string(args[count])); n <= 0 {
			return 0
		}
		at = count + 1
	case afterStreams:
		from := 1
		if c.Name == "XREADGROUP" {
			from = 4 // the group or consumer may be called "streams"
		}
		at = find(args, from, "STREAMS") + 1
	case migrateKey:
		if at = 3; len(args) > at && len(args[at]) == 0 {
			at = find(args, 6, "KEYS") + 1
		}
	}
	if at >= len(args) {
		return 0
	}
	return at
}

// Is reports whether arg is word, in any case. The word is in upper case. Servers read an option only up to a NUL.
func Is(arg []byte, word string) bool {
	var buf [MaxName]byte
	if len(arg) > len(word) && arg[len(word)] == 0 {
		arg = arg[:len(word)]
	}
	return string(upper(&buf, arg)) == word
}

func find(args [][]byte, from int, word string) int {
	for i := from; i < len(args); i++ {
		if Is(args[i], word) {
			return i
		}
	}
	return -1
}

// upper folds ASCII alone, as the server does.
func upper(buf *[MaxName]byte, name []byte) []byte {
	if len(name) > len(buf) {
		return nil
	}
	for i, c := range name {
		if 'a' <= c && c <= 'z' {
			c -= 'a' - 'A'
		}
		buf[i] = c
	}
	return buf[:len(name)]
}

var table = func() map[string]*Command {
	t := map[string]*Command{}
	for _, row := range rows {
		for name := range strings.FieldsSeq(strings.ToUpper(row.names)) {
			c := row.Command
			c.Name = strings.ReplaceAll(name, "|", " ")
			if parent, sub, ok := strings.Cut(name, "|"); ok {
				if t[parent] == nil {
					t[parent] = &Command{Name: parent}
				}
				if t[parent].subcommands == nil {
					t[parent].subcommands = map[string]*Command{}
				}
				t[parent].subcommands[sub] = &c
			} else {
				t[name] = &c
			}
		}
	}
	return t
}()
