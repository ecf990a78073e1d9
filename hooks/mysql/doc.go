// Package mysql is the hook for MySQL and MariaDB.
//
// A client logs in here, and borrows an upstream connection of its own user for
// each call. The connection is first put into the client's portable state. It is
// released after the call unless something pins it.
//
// This package holds that policy. It leaves bytes to package wire, the reading
// of SQL to package sqltext, and limits and waiting to package multiplex.
package mysql
