package schema

// nameSet has a bit for each of some attributes' names, which many others share.
type nameSet uint64

func bitOf(name string) nameSet { return 1 << (roughHash(name) >> 58) }

// roughHash looks at the length of a name and a few of its letters, in any case. Its top bits are the best.
func roughHash(name string) uint64 {
	if name == "" {
		return 0
	}
	const lower, spread = 0x20, 0x9e3779b97f4a7c15
	n := len(name)
	return (uint64(n)<<24 | uint64(name[0]|lower)<<16 | uint64(name[n*3/4]|lower)<<8 | uint64(name[n-1]|lower)) * spread
}

// typeCache finds most attribute types by the schema's spelling, more quickly than a map.
type typeCache [1 << 11]*AttributeType

func (c *typeCache) slot(name string) **AttributeType { return &c[roughHash(name)>>53] }

// typeNamed returns the type with exactly that name or OID, or one in lower case; else nil.
func (s *Schema) typeNamed(name string) *AttributeType {
	if t := *s.cache.slot(name); t != nil && t.name == name {
		return t
	}
	return s.attributes[name]
}
