// Package redis is the hook for Redis and Valkey: a single server, a primary that Sentinel names, or a cluster.
//
// A client's goroutine reads calls and queues them on links, without waiting for replies. Each link's goroutine
// reads replies and hands them to their clients. Ordinary calls of many clients share one link. A client whose
// calls leave something behind borrows a link of its own, and is pinned to it until that is undone.
//
// The wire format is in package resp, and what is known about each command is in package command.
package redis
