package cli

import (
	"cmp"
	"fmt"
	"slices"

	"example.com/muster/internal/estate"
	"example.com/muster/internal/foreign"
	"example.com/muster/internal/live"
	"example.com/muster/internal/progress"
	"example.com/muster/internal/textfile"
	"example.com/muster/schema"
)

func (e *exportCommand) exportForeign(c *console, format *foreign.Format) error {
	query := live.Query[foreign.Export]{Options: live.Options{Options: e.Options}, Evaluate: func(state *estate.Estate) (foreign.Export, error) {
		instances, err := e.instances(state)
		if err != nil {
			return foreign.Export{}, err
		}
		var services []estate.Service
		for _, instance := range slices.CompactFunc(slices.Clone(instances), func(a, b estate.Instance) bool { return a.Service == b.Service }) {
			if service, _ := state.Service(instance.Service); service != nil {
				services = append(services, *service)
			}
		}
		if len(services) > 1 && e.Service == "" && !format.NamesService {
			return foreign.Export{}, fmt.Errorf("the records of %s name no service, so pick one with --service", format.Name)
		}
		return format.Export(instances, services), nil
	}}
	progress.Begin(c.ctx, "reading instances", progress.Unknown)
	export, err := query.Once(c.ctx, string(e.At))
	if err != nil {
		return err
	}
	for _, note := range export.Notes {
		c.say("%s", note)
	}
	return export.Write(textfile.EscapingWriter{Writer: c.stdout})
}

func (e *exportCommand) instances(state *estate.Estate) (instances []estate.Instance, err error) {
	if e.Service != "" {
		return instancesOf(state, e.Service)
	}
	base, err := state.DN(cmp.Or(e.Base, "ou=services"))
	if err != nil {
		return nil, fmt.Errorf("--base: %w", err)
	}
	if _, found := state.Get(base, estate.Class("top")); !found {
		return nil, fmt.Errorf("there is no entry %s", base)
	}
	for _, entry := range state.Search(base, schema.WholeSubtree, estate.Class("musterInstance")) {
		instances = append(instances, state.InstanceOf(entry))
	}
	return instances, nil
}

func instancesOf(state *estate.Estate, name string) ([]estate.Instance, error) {
	service := foreign.FindService(state, name)
	if service == nil {
		return nil, fmt.Errorf("there is no service %s, and no view of that name", name)
	}
	return state.Instances(service.Name)
}
