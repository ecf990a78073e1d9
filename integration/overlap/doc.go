// Package overlap tests learned overlap across all three hooks, with real PHP-FPM and real servers.
package overlap
