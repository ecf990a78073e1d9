package admin

import (
	"context"
	"net/http"

	"github.com/hookproxy/hookproxy/multiplex/pattern"
)

// Patterns asks what overlap has learned.
func (c *Client) Patterns(ctx context.Context) ([]pattern.Pattern, error) {
	return ask[[]pattern.Pattern](ctx, c, http.MethodGet, "/patterns")
}
