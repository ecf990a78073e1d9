package sqltext

// Statement is what the text of one call means for its connection. Parse fills it, and reuses its slices.
type Statement struct {
	// Kind is the statement's kind. For several statements in one text it has the bit of each, and Multi.
	Kind Kind
	// Pins is what the statement may leave on its connection. Two things are left to the caller: transactions,
	// which the server's status flags tell, and the Assignments of a lone SET.
	Pins Pin
	// Holds names what the statement takes and releases, for the pins that can be undone.
	Holds []Hold
	// Uses is what the statement may read of the connection's past or identity. It has every bit when the
	// statement runs code that is not in its text, such as a stored function.
	Uses Use
	// Refs locates the Uses that are expressions in the text.
	Refs []Ref
	// Assignments is the list of a lone SET.
	Assignments []Assignment
	// Target is the schema of a lone USE, or the connection id (an Integer, Placeholder or UserVariable) of a lone KILL.
	// It is the zero Token for any other form of KILL: by expression, by user or by query id.
	Target Token
	// KillsQuery tells KILL QUERY from KILL CONNECTION.
	KillsQuery bool
	// CalcFoundRows is set by SQL_CALC_FOUND_ROWS.
	CalcFoundRows bool
	// SkipsRows means that FOUND_ROWS() may afterwards differ from the rows sent: by SQL_CALC_FOUND_ROWS, an offset,
	// a set operation or INTO.
	SkipsRows bool
	// ReadsSchema is set by DATABASE() and SCHEMA(). Tables tells the names that depend on the current schema.
	ReadsSchema bool
	// SetsGlobal is set by SET GLOBAL and SET PERSIST, also among several statements.
	SetsGlobal bool
	// SetsInsertID means that the statement may change LAST_INSERT_ID() without its reply saying so: by
	// LAST_INSERT_ID(expr), or as LOAD DATA does.
	SetsInsertID bool
	// Sole means that the text is SELECT or DO of one function call or system variable, with plain
	// arguments and at most an alias. That call then runs exactly once.
	Sole bool
	// Pure means a lone SELECT that changes nothing, takes no locks and has no Uses, so that any connection in
	// the same state may run it. Views are for the caller to check, with Tables.
	Pure bool
	// Repeatable means Pure, and that the answer depends on the tables alone: no clock, chance or sleep.
	Repeatable bool
}

// Kind is the kind of a statement, as a bit.
type Kind uint32

// The kinds of statement. MariaDB's SET STATEMENT ... FOR has the kind of the statement after FOR.
const (
	// Empty has only spaces and comments.
	Empty Kind = 1 << iota
	// Select is also WITH ... SELECT, TABLE and VALUES.
	Select
	// Show is also EXPLAIN, DESCRIBE, HELP and CHECKSUM TABLE.
	Show
	// Diagnostics is SHOW WARNINGS, SHOW ERRORS, their counts, and GET DIAGNOSTICS.
	Diagnostics
	// Do is DO, SIGNAL and RESIGNAL.
	Do
	// Write is INSERT, UPDATE, DELETE, REPLACE, LOAD and SELECT INTO OUTFILE.
	Write
	// DDL is CREATE, ALTER, DROP, RENAME and TRUNCATE of anything but accounts.
	DDL
	// Account changes users, roles, passwords or grants.
	Account
	// Admin is FLUSH and table maintenance.
	Admin
	// Begin is also START TRANSACTION.
	Begin
	// End is COMMIT or ROLLBACK.
	End
	// Savepoint makes, releases or rolls back to one.
	Savepoint
	// UseSchema is USE.
	UseSchema
	// Set is SET.
	Set
	// Kill is KILL.
	Kill
	// Call is CALL and EXECUTE, which may do anything.
	Call
	// Session is LOCK, UNLOCK, HANDLER, PREPARE, DEALLOCATE and XA.
	Session
	// Unknown is not understood, and may do anything.
	Unknown
	// Multi is set beside the others when the text holds several statements.
	Multi
)

// MayWrite reports whether what others read may differ after the statement. Stored functions are told by Pins.
func (k Kind) MayWrite() bool { return k&(Write|DDL|Account|Admin|End|Call|Session|Unknown) != 0 }

// Use is a set of things that belong to a client but live on its connection.
type Use uint8

// What a statement can use.
const (
	// UsesInsertID is LAST_INSERT_ID(), @@last_insert_id and @@identity.
	UsesInsertID Use = 1 << iota
	// UsesFoundRows is FOUND_ROWS().
	UsesFoundRows
	// UsesRowCount is ROW_COUNT().
	UsesRowCount
	// UsesWarnings is SHOW WARNINGS and SHOW ERRORS, @@warning_count and @@error_count.
	UsesWarnings
	// UsesConnectionID is CONNECTION_ID() and @@pseudo_thread_id, and whatever lists connections by id.
	UsesConnectionID
	// UsesHistory is the rest of a connection's past: SHOW SESSION STATUS, profiles, @@last_gtid.
	UsesHistory

	usesAll = UsesHistory<<1 - 1
	// usesVariables is what a list of all session variables shows.
	usesVariables = UsesInsertID | UsesWarnings | UsesConnectionID
)

// Ref is the expression text[Start:End], such as "FOUND_ROWS( )" or "@@session.identity", that has one Use.
type Ref struct {
	Use        Use
	Start, End int
}

// Scope is what an assignment applies to.
type Scope uint8

// The scopes of an assignment.
const (
	// SessionScope is a system variable of this session.
	SessionScope Scope = iota
	// GlobalScope is GLOBAL, PERSIST and PERSIST_ONLY. It leaves this session as it is.
	GlobalScope
	// NextTransactionScope is SET TRANSACTION, and @@transaction_isolation and its like, with no scope named.
	NextTransactionScope
	// UserScope is a user variable.
	UserScope
)

// Assignment is one item of a SET.
type Assignment struct {
	Scope Scope
	// Name is the variable, without @@ or scope. The special forms have the word NAMES, CHARSET (for CHARACTER SET
	// the word CHARACTER) or TRANSACTION here.
	Name Token
	// Value spans the whole value. Its Kind is that of its first token.
	Value Token
	// Constant means that the value is the same whenever it is sent: a literal or a bare word such as ON. It is
	// false for DEFAULT, a placeholder and every expression.
	Constant bool
}
