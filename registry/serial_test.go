package registry_test

import (
	"testing"

	"example.com/muster/directory"
	dt "example.com/muster/internal/directorytest"
)

func TestTheSerialRisesOnlyWithAnswers(t *testing.T) {
	const reader = "musterReader: cn=admins,ou=groups," + dt.Suffix
	f := dt.Example(t)
	for _, step := range []struct {
		name   string
		update directory.Update
		rise   uint32
	}{
		{"a new instance", instance(fresh), 1},
		{"a port", dt.Modify(web1, "replace musterPort: 81"), 1},
		{"the same port", dt.Modify(web1, "replace musterPort: 81"), 0},
		{"an address", dt.Modify(web1, "add ipHostNumber: 192.0.2.99"), 1},
		{"a weight", dt.Modify(web1, "replace musterWeight: 1"), 1},
		{"a priority", dt.Modify(web1, "replace musterPriority: 1"), 1},
		{"an endpoint", dt.Modify(web1, "add musterEndpoint: ui=tcp://:1"), 1},
		{"an instance's metadata", dt.Modify(web1, "add musterMeta: a=b"), 1},
		{"a status", dt.Modify(web1, "replace musterStatus: down"), 1},
		{"another idle status", dt.Modify(web1, "replace musterStatus: starting"), 0},
		{"a metric", dt.Modify(web1, "add musterMetric: load=1"), 0},
		{"disabling", dt.Modify(web, "add musterDisabled: web-2"), 1},
		{"disabling nobody", dt.Modify(web, "add musterDisabled: web-9"), 0},
		{"a service's metadata", dt.Modify(web, "add musterMeta: a=b"), 1},
		{"a TTL", dt.Modify(web, "add musterDnsTtl: 9"), 1},
		{"a protocol", dt.Modify(web, "replace musterProtocol: udp"), 1},
		{"a description", dt.Modify(web, "replace description: x"), 0},
		{"a document", dt.Add("cn=notes,"+web, "musterConfig"), 0},
		{"an ordinary entry", dt.Unit("ou=people," + dt.Suffix), 0},
		{"a deleted instance", dt.Delete(fresh), 1},
		{"a renamed service", dt.Move(web, top("cn=shop")), 1},
		{"a deleted service", dt.Delete(batch), 1},
		{"closing", dt.Modify(analytics, "add "+reader), 1},
		{"a closed service", dt.Service("cn=secret," + analytics), 0},
		{"a closed instance", instance("cn=i,cn=secret," + analytics), 0},
		{"opening", dt.Modify(analytics, "delete "+reader), 1},
	} {
		serial := f.Snapshot().Serial()
		f.Must(step.update)
		dt.Equal(t, "the rise for "+step.name, f.Snapshot().Serial()-serial, step.rise)
	}
}

func TestTheSerialOverARestart(t *testing.T) {
	f := dt.New(t, dt.Service(web))
	f.Must(instance(web1))
	serial := f.Snapshot().Serial()
	f.Restart()
	dt.Equal(t, "serial", f.Snapshot().Serial(), serial)
	f.Startup.Zone += " with another TTL"
	f.Restart()
	f.Restart()
	dt.Equal(t, "serial after new DNS settings", f.Snapshot().Serial(), serial+1)
}
