// Package socket moves bytes: addresses, listening, dialing, TLS, and a
// buffered connection that holds memory only while bytes move. It knows no
// protocol, pool or coroutine.
package socket
