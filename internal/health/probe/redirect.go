package probe

import (
	"cmp"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"example.com/muster/internal/model"
)

const errBadRedirect = cause("redirected to no HTTP address")

// redirectKeepsMethod has the statuses that are followed.
var redirectKeepsMethod = map[int]bool{
	http.StatusMovedPermanently: false, http.StatusFound: false, http.StatusSeeOther: false,
	http.StatusTemporaryRedirect: true, http.StatusPermanentRedirect: true,
}

// redirectError is an answer that the check is to follow.
type redirectError struct {
	location    string
	keepsMethod bool
}

func (redirectError) Error() string { return "redirected" }

// follow returns the hop after a visited one.
func (h *hop) follow(within limit, target Target, moved redirectError) (*hop, error) {
	location, err := url.Parse(moved.location)
	if err != nil {
		return nil, errBadRedirect
	}
	from := *h.check.URI
	from.Host = h.host()
	to := from.ResolveReference(location)
	if to.Scheme != "http" && to.Scheme != "https" || to.Hostname() == "" {
		return nil, errBadRedirect
	}
	check := *h.check
	check.URI, check.Header = to, http.Header{}
	check.Redirects--
	next, err := newHop(&check, Target{Place: target.Place})
	if err != nil {
		return nil, errBadRedirect
	}
	next.addresses = h.addresses
	isSameHost := h.isCalled(to.Hostname())
	if !isSameHost {
		check.ServerName = ""
		if next.addresses, err = target.candidatesAt(within, to.Hostname()); err != nil {
			return nil, err
		}
	}
	if isDowngrade := from.Scheme == "https" && to.Scheme == "http"; isSameHost && !isDowngrade {
		to.User = cmp.Or(to.User, from.User)
		maps.Copy(check.Header, h.check.Header)
	} else {
		check.Body = ""
	}
	if location.Host != "" {
		check.Header.Set("Host", location.Host)
	}
	if !moved.keepsMethod && h.check.Method != http.MethodHead {
		check.Method, check.Body = http.MethodGet, ""
	}
	return &next, nil
}

// isCalled reports whether a visited hop, or the instance's entry, has this name for the host.
func (h *hop) isCalled(name string) bool {
	header := url.URL{Host: h.check.Header.Get("Host")}
	names := []string{h.check.URI.Hostname(), header.Hostname(), h.ownHost, h.addresses[0].String()}
	return slices.ContainsFunc(names, func(known string) bool { return strings.EqualFold(known, name) })
}

// candidatesAt returns those that a host name or an address leads to: at least one.
func (t Target) candidatesAt(within limit, host string) ([]netip.Addr, error) {
	allowed, err := t.candidates(within, "")
	if err != nil {
		return nil, err
	}
	named, err := Target{Place: model.Place{Host: host}}.ownAddresses(within)
	if err != nil {
		return nil, err
	}
	allowed = slices.DeleteFunc(allowed, func(address netip.Addr) bool { return !slices.Contains(named, address) })
	if len(allowed) == 0 {
		return nil, cause("redirected away from the instance")
	}
	return allowed, nil
}
