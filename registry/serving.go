package registry

import (
	"strings"

	"example.com/muster/internal/tree"
	"example.com/muster/schema"
)

// deriveServing sets an instance's musterServing and musterReason.
func deriveServing(draft *schema.Draft, owner *Service) {
	var reasons []string
	if owner.disabled[nameOf(draft.DN)] {
		reasons = append(reasons, "disabled")
	}
	if status := strings.ToLower(draft.First("musterStatus")); status != "up" {
		reasons = append(reasons, "status is "+status)
	}
	if len(reasons) == 0 {
		draft.Set("musterServing", "TRUE")
		draft.Set("musterReason")
	} else {
		draft.Set("musterServing", "FALSE")
		draft.Set("musterReason", strings.Join(reasons, "; "))
	}
}

// Derive looks only at the instances whose names entered or left musterDisabled.
func (rules) Derive(t *tree.Tree, before, after *tree.Node) []*schema.Draft {
	if before == nil || sound(after) == nil || kindOfNode(t, after) != service {
		return nil
	}
	owner := catalogOf(t).serviceAt(after.DN)
	removed, added := tree.Difference(before, after)
	var drafts []*schema.Draft
	seen := map[string]bool{}
	for _, name := range append(removed.Values("musterDisabled").Slice(), added.Values("musterDisabled").Slice()...) {
		name = strings.ToLower(name)
		if found := owner.anyInstance(name); found != nil && !seen[name] {
			draft := t.Schema.Edit(t.ByID(found.id).Entry)
			deriveServing(draft, owner)
			drafts, seen[name] = append(drafts, draft), true
		}
	}
	return drafts
}
