package sqltext

import "math/bits"

// Pin is a set of reasons to keep a connection with its client.
type Pin uint16

// The reasons to pin. Those up to PinBackupLock can be undone, and come with a Hold.
const (
	// PinTemporaryTable is CREATE TEMPORARY TABLE or SEQUENCE.
	PinTemporaryTable Pin = 1 << iota
	// PinNamedLock is GET_LOCK.
	PinNamedLock
	// PinTableLock is LOCK TABLES, and FLUSH TABLES WITH READ LOCK or FOR EXPORT.
	PinTableLock
	// PinPrepare is the PREPARE statement.
	PinPrepare
	// PinHandler is HANDLER ... OPEN.
	PinHandler
	// PinBackupLock is LOCK INSTANCE.
	PinBackupLock
	// PinUserVariable is any mention of one.
	PinUserVariable
	// PinSequence is any use of a sequence, whose last value belongs to the session.
	PinSequence
	// PinSetting is a change of settings or schema that the caller cannot follow: among several statements, or
	// by DROP DATABASE.
	PinSetting
	// PinNextTransaction is a setting for the next transaction only.
	PinNextTransaction
	// PinRole is SET ROLE, which outlives a reset of the connection.
	PinRole
	// PinXA is any XA statement.
	PinXA
	// PinProcedure is CALL and EXECUTE.
	PinProcedure
	// PinFunction is a call of a function that is not built in.
	PinFunction
	// PinUnknown is whatever is not understood.
	PinUnknown

	// PinsOpaque are the reasons that stand for code that cannot be seen, which may do all that the others do.
	PinsOpaque = PinProcedure | PinFunction | PinUnknown
)

var pinNames = [...]string{
	"temporary table", "named lock", "table lock", "sql prepare", "handler", "backup lock", "user variable",
	"sequence", "session setting", "next transaction", "role", "xa transaction", "procedure", "stored function",
	"unknown statement", "",
}

// String names the first reason of the set, for operators, and is empty for the empty set.
func (p Pin) String() string {
	return pinNames[min(bits.TrailingZeros16(uint16(p)), len(pinNames)-1)]
}

// Hold is one thing that a statement takes or releases if it succeeds.
type Hold struct {
	// Pin is the one reason that the thing pins for.
	Pin Pin
	// Release tells a release from a take. A plain DROP TABLE is listed too, as it drops a temporary table of
	// that name first. A lock function may run any number of times unless the statement is Sole.
	Release bool
	// All marks a release of every thing of its kind: UNLOCK TABLES, RELEASE_ALL_LOCKS().
	All bool
	// Schema is set for a qualified table. Name is a name or, for a lock, a String or a Placeholder. It is the zero
	// Token when the thing has no name, or one that the text does not tell; only All releases such a thing.
	Schema, Name Token
}
