package registry

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/muster/internal/db/tree"
	"example.com/muster/internal/model"
	"example.com/muster/result"
	"example.com/muster/schema"
)

type rules struct {
	// zone is the DNS zone, in lower case and without a final dot.
	zone string
	// zoneLength is that of the DNS zone's name in wire form.
	zoneLength int
	reverse    []netip.Prefix
	values     *parsedValues
}

// Rules returns the registry's rules, for names in the given DNS zone. The
// Catalog finds instances by those of their addresses that are in reverse.
func Rules(zone string, reverse ...netip.Prefix) tree.Rules {
	zone = strings.ToLower(strings.TrimSuffix(zone, "."))
	return rules{zone: zone, zoneLength: len(zone) + 2, reverse: reverse, values: &parsedValues{}}
}

// kind is what an entry is to the registry.
type kind int

const (
	ordinary kind = iota
	namespace
	service
	instance
	view
	document
)

var kindClasses = [...]string{
	namespace: model.ClassNamespace, service: model.ClassService, instance: model.ClassInstance,
	view: model.ClassView, document: model.ClassDocument,
}

func kindOf(t *tree.Tree, dn schema.DN, structuralClass string) kind {
	if k := slices.Index(kindClasses[:], structuralClass); k > 0 {
		return kind(k)
	}
	for _, k := range [...]kind{instance, service, namespace, view, document} {
		if t.Schema.IsA(structuralClass, kindClasses[k]) {
			return k
		}
	}
	if dn.Within(t.Services) && t.Schema.IsA(structuralClass, "organizationalUnit") {
		return namespace
	}
	return ordinary
}

func kindOfNode(t *tree.Tree, node *tree.Node) kind {
	if node.DN.Equal(t.Services) {
		return namespace
	}
	return kindOf(t, node.DN, node.Class())
}

// violation refuses a value, naming the attribute, the value and the rule.
func violation(attribute, value, rule string, args ...any) error {
	if !model.IsForOperators(attribute) {
		value = model.WithoutCredentials(attribute, value)
	}
	return result.Errorf(result.ConstraintViolation, "%s: %.100q %s", attribute, value, fmt.Sprintf(rule, args...))
}

func (r rules) Admit(t *tree.Tree, draft *schema.Draft, arriving bool) error {
	k := kindOf(t, draft.DN, draft.First("structuralObjectClass"))
	for _, part := range draft.RDN() { // whose values do not pass through Edit
		if strings.HasPrefix(part.Name, "muster") {
			return result.Errorf(result.NamingViolation, "%s is one of Muster's attributes, which cannot name an entry", part.Name)
		}
	}
	if err := checkControls(t, draft, k); err != nil {
		return err
	}
	parent, err := checkPlace(t, draft, k)
	if err != nil || parent == nil || k == document {
		return err
	}
	if err := r.checkName(t, draft, k, parent); err != nil {
		return err
	}
	if err := cmp.Or(checkNumbers(draft), checkMetaSize(draft)); err != nil {
		return err
	}
	if err := complete(draft, k); err != nil || k != instance {
		return err
	}
	return admitInstance(t, draft, parent, arriving)
}

var places = [...]struct {
	parents []kind
	rule    string
}{
	ordinary:  {nil, "is not allowed below ou=services, which holds namespaces, services, instances, views and documents"},
	namespace: {[]kind{namespace}, "belongs directly below ou=services or a namespace"},
	service:   {[]kind{namespace}, "belongs directly below ou=services or a namespace"},
	instance:  {[]kind{service}, "belongs directly below a musterService"},
	view:      {[]kind{namespace, service}, "belongs directly below ou=services, a namespace or a service"},
	document:  {[]kind{namespace, service, instance, view, document}, ""},
}

// checkPlace returns the parent of an entry below ou=services; nil for another.
func checkPlace(t *tree.Tree, draft *schema.Draft, k kind) (*tree.Node, error) {
	if !draft.DN.Parent().Within(t.Services) {
		if k == ordinary || k == document || k == namespace && draft.DN.Equal(t.Services) {
			return nil, nil
		}
	} else if parent := t.Get(draft.DN.Parent()); parent.Flaw != nil && !parent.DN.Equal(t.Services) {
		return nil, result.Errorf(result.ConstraintViolation, "its parent %s is invalid", parent.DN)
	} else if slices.Contains(places[k].parents, kindOfNode(t, parent)) {
		return parent, nil
	}
	return nil, result.Errorf(result.NamingViolation, "objectClass: %q %s", draft.First("structuralObjectClass"), places[k].rule)
}

// maxMetaSize keeps an entry's TXT record within one DNS message.
const maxMetaSize = 60_000

func checkMetaSize(draft *schema.Draft) error {
	size := 0
	for _, value := range draft.Values(model.AttrMeta) {
		if size += len(value) + 1; size > maxMetaSize {
			return violation(model.AttrMeta, value, "takes the entry's metadata past %d bytes, which a TXT record cannot hold", maxMetaSize)
		}
	}
	return nil
}

func admitInstance(t *tree.Tree, draft *schema.Draft, parent *tree.Node, arriving bool) error {
	hosts := draft.Values("host")
	if len(hosts) == 0 && draft.First("ipHostNumber") == "" {
		return violation("cn", nameOf(draft.DN), "is an instance, so it needs host or ipHostNumber")
	}
	if len(hosts) > 1 {
		return violation("host", hosts[1], "is a second value, but an instance has one host")
	}
	if len(hosts) == 1 && !model.IsHostName(hosts[0]) {
		return violation("host", hosts[0], "must be a host name; an address belongs in ipHostNumber")
	}
	if limit := parent.First(model.AttrMaxInstances); arriving && limit != "" && catalogOf(t).serviceAt(parent.DN).Len() >= atoi(limit) {
		return violation(model.AttrMaxInstances, limit, "of %s is reached, so %s cannot be added", nameOf(parent.DN), nameOf(draft.DN))
	}
	return nil
}

func (rules) Replaces(existing *tree.Node, draft *schema.Draft) bool {
	before, after := existing.First(model.AttrIncarnation), draft.First(model.AttrIncarnation)
	if before == "" || after == "" || before == after || !existing.Has(model.AttrServing) {
		return false
	}
	old, current := existing.Values("ipHostNumber").Slice(), slices.Clone(draft.Values("ipHostNumber"))
	if len(old)+len(current) == 0 {
		return strings.EqualFold(existing.First("host"), draft.First("host"))
	}
	for i, address := range current {
		current[i], _ = canonicalAddress(address)
	}
	slices.Sort(old)
	slices.Sort(current)
	return slices.Equal(old, current)
}

func (rules) DefaultLease(t *tree.Tree, dn schema.DN) time.Duration {
	if parent := t.Get(dn.Parent()); parent != nil {
		return time.Duration(atoi(parent.First(model.AttrLease))) * time.Second
	}
	return 0
}

// IsTransient picks out instances: they alone have musterServing.
func (rules) IsTransient(node *tree.Node) bool { return node.Has(model.AttrServing) }

// IsExclusive picks out singletons, leaders, sessions and lock delays, whose successors wait.
func (rules) IsExclusive(t *tree.Tree, node *tree.Node) bool {
	if !node.Has(model.AttrServing) {
		return node.DN.Within(t.Consul) && !strings.HasPrefix(nameOf(node.DN), model.TimerPrefix)
	}
	parent := t.Get(node.DN.Parent())
	return parent.First(model.AttrMaxInstances) == "1" || strings.EqualFold(parent.First(model.AttrLeader), nameOf(node.DN))
}

// atoi reads a number that has been checked; an absent one is 0.
func atoi(text string) int {
	if text == "" {
		return 0
	}
	number, _ := strconv.Atoi(text)
	return number
}
