package muster_test

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"

	"example.com/muster"
)

func ExampleStart() {
	ctx := context.Background()
	data, err := os.MkdirTemp("", "muster")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(data)

	server, err := muster.Start(ctx, muster.Config{
		Data: data, Load: []string{"testdata/example.ldif"},
		LDAP: "127.0.0.1:0", DNS: "127.0.0.1:0", HTTP: muster.Off,
		Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		panic(err)
	}
	defer server.Close()

	resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, server.DNSAddr())
	}}
	_, records, err := resolver.LookupSRV(ctx, "zookeeper", "tcp", server.Zone()+".")
	if err != nil {
		panic(err)
	}
	fmt.Println(records[0].Target, records[0].Port)
	// Output: zk1.example.net. 2181
}
