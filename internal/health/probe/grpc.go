package probe

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// The messages of grpc.health.v1 have one field each, which is left out if it is zero.
const (
	grpcServiceField = "\x0a"
	grpcServing      = "\x08\x01"
	// grpcPrefixBytes are a flag for compression and the message's length.
	grpcPrefixBytes = 5
)

var grpcCauses = map[uint64]cause{5: "unknown gRPC service", 12: "no gRPC health service"}

// askGRPC asks about the service in the path, or without one about the whole server.
func askGRPC(conn net.Conn, h *hop) error {
	check, host := h.check, h.host()
	connected := func(context.Context, string, string) (net.Conn, error) { return conn, nil }
	transport := &http.Transport{DialContext: connected, DialTLSContext: connected, Protocols: &http.Protocols{}, MaxResponseHeaderBytes: maxHeaderBytes, DisableCompression: true}
	transport.Protocols.SetHTTP2(true)
	transport.Protocols.SetUnencryptedHTTP2(true)
	scheme := strings.Replace(check.URI.Scheme, "grpc", "http", 1)
	client, err := transport.NewClientConn(context.Background(), scheme, host) // the connection has the deadline
	if err != nil {
		return err
	}
	defer client.Close()
	response, err := client.RoundTrip(&http.Request{
		Method: http.MethodPost, URL: &url.URL{Scheme: scheme, Host: host, Path: "/grpc.health.v1.Health/Check"},
		Header: http.Header{"Content-Type": {"application/grpc"}, "Te": {"trailers"}, "User-Agent": {"muster-check"}},
		Body:   io.NopCloser(bytes.NewReader(grpcRequest(strings.TrimPrefix(check.URI.Path, "/")))),
	})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return judgeGRPC(response)
}

func grpcRequest(service string) []byte {
	var message []byte
	if service != "" {
		message = binary.AppendUvarint([]byte(grpcServiceField), uint64(len(service)))
		message = append(message, service...)
	}
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
}

func judgeGRPC(response *http.Response) error {
	if response.StatusCode != http.StatusOK {
		return cause("status " + strconv.Itoa(response.StatusCode))
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxBodyBytes))
	if err != nil {
		return err
	}
	// An answer without a message has its status among the headers.
	code, err := strconv.ParseUint(cmp.Or(response.Trailer.Get("Grpc-Status"), response.Header.Get("Grpc-Status")), 10, 8)
	switch {
	case err != nil:
		return errUnexpectedReply
	case code != 0:
		return cmp.Or(grpcCauses[code], cause("gRPC status "+strconv.FormatUint(code, 10)))
	case len(body) < grpcPrefixBytes || body[0] != 0:
		return errUnexpectedReply
	case !bytes.HasPrefix(body[grpcPrefixBytes:], []byte(grpcServing)):
		return cause("not serving")
	}
	return nil
}
