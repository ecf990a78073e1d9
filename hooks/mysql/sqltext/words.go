package sqltext

import "strings"

// role is what a word means to the classifier.
type role uint8

const (
	plain role = iota
	// Keywords.
	insert        // a table follows
	changing      // makes a query a write, or after FOR a locking read
	locking       // makes a read impure
	into          // a read's result goes elsewhere
	skipping      // may make FOUND_ROWS() count rows that were not sent
	niladic       // reads the clock or the session, with no parentheses
	calcFoundRows // SQL_CALC_FOUND_ROWS
	sequence      // NEXT VALUE FOR and the sequence functions
	// Functions. The plain ones depend on their arguments and the portable state alone.
	unsteady              // harmless, but not repeatable
	clockWithoutArguments // UNIX_TIMESTAMP
	effect                // must run on the client's own connection, in order
	own                   // reads a Use
	currentSchema
	getLock
	releaseLock
	releaseAllLocks
	// Other names.
	systemSchema       // its tables change with no write
	sessionTable       // shows the session that reads it
	lexerSetting       // changes the Dialect
	transactionSetting // with a bare @@, holds for the next transaction only
)

// listEdge is what a keyword does to a list of tables.
type listEdge uint8

const (
	opensList listEdge = iota + 1
	closesList
)

// family is a set of servers.
type family uint8

const (
	mysql family = 1 << iota
	mariadb
	everywhere
)

// The oldest releases that the lists of one family's functions hold for. On older ones those names may be stored
// functions, and pin.
const (
	mysqlListed   = 80400
	mariadbListed = 101100
)

// word is all that is known of a keyword or name.
type word struct {
	name string // in upper case
	kind Kind   // of the statement that it starts
	role role
	list listEdge
	// use is what the function or table of this name uses, and variable what the system variable does.
	use, variable  Use
	function       family
	reserved       bool
	tight          bool
	steadyVariable bool
}

func (w *word) builtIn(d Dialect) bool {
	if d.MariaDB {
		return w.function&everywhere != 0 || w.function&mariadb != 0 && d.Version >= mariadbListed
	}
	return w.function&everywhere != 0 || w.function&mysql != 0 && d.Version >= mysqlListed
}

// maxWord is longer than any word of the tables.
const maxWord = 40

var (
	words       = indexWords()
	unknownWord word
)

func lookup(name []byte) *word {
	if len(name) > maxWord {
		return &unknownWord
	}
	var key [maxWord]byte
	for i, c := range name {
		key[i] = upper(c)
	}
	if w := words[string(key[:len(name)])]; w != nil {
		return w
	}
	return &unknownWord
}

func (p *parser) lookup(t Token) *word { return lookup(t.bare(p.text)) }

func indexWords() map[string]*word {
	index := map[string]*word{}
	each := func(list string, set func(*word)) {
		for name := range strings.FieldsSeq(strings.ToUpper(list)) {
			if index[name] == nil {
				index[name] = &word{name: name}
			}
			set(index[name])
		}
	}
	for kind, list := range verbs {
		each(list, func(w *word) { w.kind = kind })
	}
	for role, list := range roles {
		each(list, func(w *word) { w.role = role })
	}
	for edge, list := range listEdges {
		each(list, func(w *word) { w.list = edge })
	}
	for use, list := range uses {
		each(list, func(w *word) { w.use = use })
	}
	for servers, list := range functions {
		each(list, func(w *word) { w.function |= servers })
	}
	for _, variable := range ownVariables {
		each(variable.name, func(w *word) { w.variable = variable.use })
	}
	each(reservedWords, func(w *word) { w.reserved = true })
	each(tightFunctions, func(w *word) { w.tight = true })
	each(steadyVariables, func(w *word) { w.steadyVariable = true })
	return index
}
