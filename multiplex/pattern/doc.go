// Package pattern learns which calls of a page follow which, and where their
// arguments come from. It is pure bookkeeping: it knows no protocol, sends
// nothing, and leaves to multiplex whether a predicted call may go early.
//
// A [Trace] is one run of a page. A [Model] learns from finished traces, and
// predicts the next call of a running one.
package pattern
