// Package multiplex runs clients as coroutines on shared upstream connections.
// It holds what every hook needs: coroutines and their limits, scripts,
// connection pools, counters, and the rules of overlap. It knows no protocol.
//
// A [Protocol] names a kind of config [Table]. A [Runtime] opens each table as
// a [Service], which runs the table's [Hook] once for each client, in a
// [Coroutine]. A hook borrows upstream connections from a [Pool].
package multiplex
