package dnswire

import (
	"bytes"
	"testing"

	"github.com/miekg/dns"
)

func pack(tb testing.TB, m *dns.Msg) []byte {
	tb.Helper()
	packet, err := m.Pack()
	if err != nil {
		tb.Fatal(err)
	}
	return packet
}

func question(typ Type) *dns.Msg { return new(dns.Msg).SetQuestion("Web.example.", uint16(typ)) }

// FuzzQuery holds Parse against miekg/dns. That library also looks inside
// records and forgives short packets, so a verdict is compared only where the
// two must agree.
func FuzzQuery(f *testing.F) {
	cookie := question(SRV).SetEdns0(4096, true)
	cookie.IsEdns0().Option = []dns.EDNS0{&dns.EDNS0_COOKIE{Code: dns.EDNS0COOKIE, Cookie: "0123456789abcdef"}}
	for _, m := range []*dns.Msg{question(A), cookie, new(dns.Msg).SetIxfr("example.", 7, "ns.example.", "a.example."), {}} {
		m.Compress = true
		f.Add(pack(f, m))
	}
	f.Fuzz(func(t *testing.T, packet []byte) {
		if !IsRequest(packet) {
			return
		}
		var (
			q             Query
			r             Reply
			theirs, reply dns.Msg
		)
		code := q.Parse(packet)
		r.Start(&q, false, 1232)
		out := r.Finish(code)
		if err := reply.Unpack(out); err != nil || !reply.Response || reply.Id != be.Uint16(packet) || reply.Rcode != int(code) || len(out) > len(packet) {
			t.Fatalf("the reply with code %d is %x: %v", code, out, err)
		}
		if theirs.Unpack(packet) != nil {
			return
		}
		if code == NoError {
			agree(t, &q, &theirs, &reply)
		}
		if again, err := theirs.Pack(); err == nil && bytes.Equal(again, packet) && isOrdinary(&theirs) && code != NoError {
			t.Fatalf("code %d for the valid query %v", code, &theirs)
		}
	})
}

func agree(t *testing.T, q *Query, theirs, reply *dns.Msg) {
	name, _, err := dns.UnpackDomainName(q.Name, 0)
	if err != nil || !isOrdinary(theirs) || name != theirs.Question[0].Name || uint16(q.Type) != theirs.Question[0].Qtype {
		t.Fatalf("accepted %v as %+v", theirs, q)
	}
	size, opt := 512, theirs.IsEdns0()
	if opt != nil {
		size = max(size, int(opt.UDPSize()))
	}
	if q.UDPSize != size || (opt == nil) != (reply.IsEdns0() == nil) || reply.Question[0] != theirs.Question[0] {
		t.Fatalf("%v was read as %+v and answered with %v", theirs, q, reply)
	}
}

func isOrdinary(m *dns.Msg) bool {
	options := 0
	for i, section := range [][]dns.RR{m.Extra, m.Answer, m.Ns} {
		for _, record := range section {
			if h := record.Header(); h.Rrtype == dns.TypeOPT {
				if options++; options > 1 || i > 0 || h.Name != "." || byte(h.Ttl>>16) != 0 {
					return false
				}
			}
		}
	}
	return m.Opcode == dns.OpcodeQuery && len(m.Question) == 1 &&
		(m.Question[0].Qclass == dns.ClassINET || m.Question[0].Qclass == dns.ClassANY)
}
