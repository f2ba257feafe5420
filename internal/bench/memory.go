package bench

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"time"
)

// memoryUnderWrites compares a server's memory after --load, and its peak under writes, with that at
// rest. Each client deletes the instance that it has registered, so the data keeps its size.
func (b *bench) memoryUnderWrites() error {
	s := b.newServer("Muster")
	defer s.stop()
	var resident [2]float64
	for i, flags := range [...][]string{{"--load", b.data.ldif}, nil} {
		s.stop()
		if err := b.startMuster(s, flags...); err != nil {
			return err
		}
		dns := querying(s, srvQueries(b.data.services))
		for _, reads := range []entrant{b.reading(s), dns, dns, dns} { // the last make no garbage, so it comes to rest
			if _, err := b.measure(reads, b.after(b.Duration)); err != nil {
				return err
			}
		}
		resident[i] = s.resident()
	}
	loaded, atRest := resident[0], resident[1]

	done, peak := b.after(time.Duration(b.Rounds)*b.Duration), 0.0
	var watching sync.WaitGroup
	watching.Go(func() {
		for ; !done(); time.Sleep(20 * time.Millisecond) {
			peak = max(peak, s.resident())
		}
	})
	writes, err := b.measure(overLDAP(s, clients, b.comeAndGo), done)
	watching.Wait()
	if err != nil {
		return err
	}
	b.print("\nresident memory, against %.0f MB at rest", atRest)
	b.print("  after --load: %.0f MB, %.2f times", loaded, loaded/atRest)
	b.print("  at the peak of %.0f writes a second: %.0f MB, %.2f times", 2*writes.rate(), peak, peak/atRest)
	return nil
}

func (b *bench) comeAndGo(conn *ldapConn) error {
	name, service := b.newcomer(), rand.IntN(b.data.services)
	if err := conn.do(registration(name, serviceDN(service), service, 0)); err != nil {
		return err
	}
	return conn.do(deleteRequest(fmt.Sprintf("cn=%s,%s", name, serviceDN(service))))
}
