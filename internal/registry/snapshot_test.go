package registry_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"example.com/muster/internal/db"
	"example.com/muster/internal/registry"
	"example.com/muster/internal/testkit"
	dt "example.com/muster/internal/testkit/dbtest"
)

func describeCatalog(catalog *registry.Catalog) string {
	var text strings.Builder
	for s := range catalog.Services() {
		fmt.Fprintln(&text, s.Name, s.TTL, s.Len(), s.Serves(), s.HasEndpoint("tcp", "e"))
		for i := range s.Instances(0) {
			fmt.Fprintln(&text, " ", i.Name, i.Host(), i.Serving, i.Tags, i.Endpoints)
		}
		for i := range s.Tagged("t", 0) {
			fmt.Fprintln(&text, "  tagged", i.Name)
		}
	}
	for view := range catalog.Views() {
		path, _ := view.Paths()
		for i := range view.Instances(0) {
			fmt.Fprintln(&text, path, i.Name, i.Service, i.Host(), i.Serving, i.Tags)
		}
	}
	return text.String() + fmt.Sprint(catalog.Counts())
}

func TestWritesLeavePublishedCatalogsAlone(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	update := func() db.Update {
		service := pick("app", "db")
		name, line := pick("a.", "b.", "c.")+service, pick("musterTag: t", "musterTag: u", "musterEndpoint: e=tcp://:1", "musterStatus: down")
		return []db.Update{
			on(pick("g", "h"), name, line), on("h", name, "musterTag: t", "musterTag: "+pick("v", "w")), dt.Modify(at(name), "replace "+line),
			dt.Delete(at(name)), dt.Modify(named(service), "replace musterDnsTtl: "+pick("1", "2")),
			dt.Modify(top(pick("cn=v", "cn=w")), "replace musterFilter: "+pick("(musterTag=t)", "(host=g)")),
		}[random.IntN(6)]
	}
	f := dt.New(t, requiring("db"), requiring("app", "db scope=host"), viewOf(top("cn=v"), "(host=h)"), viewOf(top("cn=w"), "(host=h)"))
	published, refusals := map[*registry.Catalog]string{}, 0
	for range 300 {
		catalog := registry.CatalogOf(f.Snapshot().Index())
		if published[catalog] == "" {
			published[catalog] = describeCatalog(catalog)
		}
		if f.Try(update(), update()) != nil {
			refusals++
			testkit.Equal(t, "the catalog after a refusal", describeCatalog(registry.CatalogOf(f.Snapshot().Index())), published[catalog])
		}
	}
	for catalog, want := range published {
		testkit.Equal(t, "an earlier catalog", describeCatalog(catalog), want)
	}
	want := describeCatalog(registry.CatalogOf(f.Snapshot().Index()))
	f.Restart()
	testkit.Equal(t, "the catalog after a restart", describeCatalog(registry.CatalogOf(f.Snapshot().Index())), want)
	if len(published) < 30 || refusals < 30 {
		t.Errorf("%d catalogs and %d refusals prove too little", len(published), refusals)
	}
}
