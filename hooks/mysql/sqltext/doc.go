// Package sqltext reads SQL text the way a MySQL or MariaDB server does, and says what a statement means
// for the connection that runs it. It knows no packets, connections or pools.
//
// A [Dialect] holds all that changes how the server splits text into tokens. [Statement.Parse] classifies the
// text of one call in a single pass. [Tables], [Literals], [AppendRedacted] and [ParseDirective] serve the
// catalog check, overlap, logs and explicit overlap, and cost nothing unless they are called.
//
// This is a lexer with a little context, not a parser. It errs one way only: it may pin a harmless statement,
// and it pins whatever it does not understand. Text that the server rejects may be classified as anything.
//
// Nothing here allocates once a Statement's slices have grown, and no result holds on to the text: tokens are
// byte offsets into it.
package sqltext
