package symbolize

import (
	"context"
	"reflect"
)

// A ContextResolver is a [Resolver] whose reading and decoding can be cut short.
// A wrapper forwards it by calling [WithContext] on the resolver inside.
type ContextResolver interface {
	Resolver

	// WithContext returns a shallow copy, of the same type, that shares all
	// tables with the original. Once ctx has ended, the lookups and listings of
	// the copy that have to read or decode soon fail with its error. That spoils
	// nothing: a later lookup goes on.
	WithContext(ctx context.Context) Resolver
}

// WithContext returns r under ctx, as [ContextResolver] describes. If r is no
// such resolver, that is r itself.
func WithContext(ctx context.Context, r Resolver) Resolver {
	inner, ok := r.(ContextResolver)
	if !ok {
		return r
	}
	// A type that has the method only from a field that it embeds would be bypassed.
	if bound := inner.WithContext(ctx); reflect.TypeOf(bound) == reflect.TypeOf(r) {
		return bound
	}
	return r
}

func (c *chain) WithContext(ctx context.Context) Resolver {
	bound := &chain{ctx: ctx, links: make(links, len(c.links))}
	for i, link := range c.links {
		bound.links[i] = WithContext(ctx, link)
	}
	return bound
}

func (m *mapper) WithContext(ctx context.Context) Resolver {
	return newMapper(WithContext(ctx, m.r), m.bias, m.edit)
}

func (o *observer) WithContext(ctx context.Context) Resolver {
	return &observer{r: WithContext(ctx, o.r), see: o.see}
}
