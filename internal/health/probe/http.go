package probe

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"

	"example.com/muster/internal/model"
)

const (
	maxHeaderBytes = 64 << 10
	maxBodyBytes   = 64 << 10
)

var readers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 1024) }}

// askHTTP speaks on the connection itself, so there is no client to follow a
// redirect, use a proxy or dial again.
func askHTTP[Conn io.ReadWriteCloser](conn Conn, h *hop) error {
	check := h.check
	if h.writtenFor != h.addresses[0] {
		var text bytes.Buffer
		if err := requestOf(check, h.host()).Write(&text); err != nil {
			return err
		}
		h.request, h.writtenFor = text.Bytes(), h.addresses[0]
	}
	if _, err := conn.Write(h.request); err != nil {
		return err
	}
	limited, reader := &io.LimitedReader{R: conn, N: maxHeaderBytes}, readers.Get().(*bufio.Reader)
	reader.Reset(limited)
	defer readers.Put(reader)
	response, err := finalResponse(reader, check.Method) //nolint:bodyclose // that would drain it; the visit closes the connection
	switch {
	case err != nil && limited.N == 0:
		return cause("headers too large")
	case err != nil:
		return err
	case check.Warns(response.StatusCode):
		return errWarning
	case !check.Accepts(response.StatusCode):
		return refusal(response, check)
	case check.Expect == "":
		return nil
	}
	limited.N = 8 * maxBodyBytes // with room for the framing of small chunks
	return find([]byte(check.Expect), io.LimitReader(response.Body, maxBodyBytes))
}

func requestOf(check *model.Check, host string) *http.Request {
	uri := check.URI
	request := &http.Request{
		Method: check.Method, Host: cmp.Or(check.Header.Get("Host"), host), Close: true,
		Header: http.Header{"User-Agent": {"muster-check"}, "Accept": {"*/*"}},
		URL:    &url.URL{Path: uri.Path, RawPath: uri.RawPath, RawQuery: uri.RawQuery},
	}
	if uri.User != nil {
		password, _ := uri.User.Password()
		request.SetBasicAuth(uri.User.Username(), password)
	}
	maps.Copy(request.Header, check.Header)
	if check.Body != "" {
		request.Body, request.ContentLength = io.NopCloser(strings.NewReader(check.Body)), int64(len(check.Body))
	}
	return request
}

// refusal takes a response whose status does not pass.
func refusal(response *http.Response, check *model.Check) error {
	keepsMethod, isRedirect := redirectKeepsMethod[response.StatusCode]
	if location := response.Header.Get("Location"); isRedirect && location != "" && check.Redirects > 0 {
		return redirectError{location, keepsMethod}
	}
	return cause("status " + strconv.Itoa(response.StatusCode))
}

// finalResponse skips interim ones, such as 103 Early Hints.
func finalResponse(reader *bufio.Reader, method string) (*http.Response, error) {
	var request *http.Request // nil stands for a GET
	if method != "" {
		request = &http.Request{Method: method}
	}
	for {
		response, err := http.ReadResponse(reader, request)
		if err != nil || response.StatusCode/100 != 1 || response.StatusCode == http.StatusSwitchingProtocols {
			return response, err
		}
	}
}

// find stops at the text, so a body need not end.
func find(text []byte, body io.Reader) error {
	var seen []byte
	for chunk := make([]byte, 1024); ; {
		n, err := body.Read(chunk)
		seen = append(seen[max(0, len(seen)-len(text)):], chunk[:n]...)
		switch {
		case bytes.Contains(seen, text):
			return nil
		case errors.Is(err, io.EOF):
			return cause("the body lacks the expected text")
		case err != nil:
			return err
		}
	}
}
