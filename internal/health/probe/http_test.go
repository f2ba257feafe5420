package probe

import (
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"example.com/muster/internal/model"
)

// site redirects /STATUS?LOCATION, and else tells what it was sent.
var site = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	if status, err := strconv.Atoi(r.URL.Path[1:]); err == nil {
		w.Header().Set("Location", r.URL.RawQuery)
		w.WriteHeader(status)
		return
	}
	body, _ := io.ReadAll(r.Body)
	_, password, _ := r.BasicAuth()
	host, _, _ := strings.Cut(r.Host, ":")
	fmt.Fprint(w, strings.ReplaceAll(fmt.Sprintf("[%s,%s,%s,%s,%s]", r.Method, host, strings.Join(r.Header["X-Key"], "|"), password, body), " ", "_"))
})

func siteAt(t *testing.T, address string, handler http.Handler) *httptest.Server {
	listener, err := net.Listen("tcp", address+":0")
	if err != nil {
		t.Fatal(err)
	}
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}
	server.Start()
	t.Cleanup(server.Close)
	return server
}

func TestRequestsAndRedirects(t *testing.T) {
	const secrets = " method=PUT header=X-Key:k body=b redirects=2 expect="
	target := targetAt(siteAt(t, "127.0.0.1", site).Listener)
	port := strconv.Itoa(int(target.Port))
	for check, want := range map[string]string{
		"http:// method=POST header=x-key:a%20b+ header=X-Key:c:d body=%7B%20%25 expect=[POST,127.0.0.1,a_b+|c:d,,{_%]": "",
		"http:// header=Host:web.invalid expect=[GET,web.invalid,":                                                      "",

		"http:///429":                    "status 429",
		"http:///429 status=200-299,429": "",
		"http:/// status=204":            "status 200",

		"http:///302?/":                              "status 302",
		"http:///302?/ redirects=1":                  "",
		"http:///302?/503 redirects=1":               "status 503",
		"http:///302?/503 redirects=1 status=302":    "",
		"http:///302?/301?/ redirects=1":             "status 301",
		"http:///302?/301?/ redirects=2":             "",
		"http:///302 redirects=1":                    "status 302",
		"http:///304?/ redirects=1":                  "status 304",
		"http:///302?redis://127.0.0.1 redirects=1":  string(errBadRedirect),
		"http:///302?http://127.0.0.1:0 redirects=1": string(errBadRedirect),

		"http://u:p@/303?/" + secrets + "[GET,127.0.0.1,k,p,]":                                              "",
		"http://u:p@/307?/" + secrets + "[PUT,127.0.0.1,k,p,b]":                                             "",
		"http://u:p@web.invalid/308?//web.invalid:" + port + secrets + "[PUT,web.invalid,k,p,b]":            "",
		"http:///307?/ header=Host:web.invalid" + secrets + "[PUT,web.invalid,k,,b]":                        "",
		"http://u:p@/307?//localhost:" + port + secrets + "[PUT,localhost,,,]":                              "",
		"http://u:p@/307?//localhost:" + port + "/307?//127.0.0.1:" + port + secrets + "[PUT,127.0.0.1,,,]": "",
	} {
		wantCause(t, check, target, want)
	}
}

func TestARedirectStaysWithinTheInstancesAllowedAddresses(t *testing.T) {
	var requests atomic.Int32
	other := siteAt(t, "127.0.0.2", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		site(w, r)
	}))
	target := targetAt(siteAt(t, "127.0.0.1", site).Listener)
	check := "http://u:p@/307?" + other.URL + " redirects=1 header=X-Key:k body=b expect=[GET,127.0.0.2,,,]"
	wantCause(t, check, target, "redirected away from the instance")
	target.Addresses = append(target.Addresses, netip.MustParseAddr("127.0.0.2"))
	target.Allowed = networks("127.0.0.1/32").Allow
	wantCause(t, check, target, "redirected away from the instance")
	target.Allowed = DefaultNetworks(true).Allow
	wantCause(t, check, target, "")
	if got := requests.Load(); got != 1 {
		t.Errorf("the other address had %d requests, want that of the pass", got)
	}
}

func TestSecretsFollowARedirectIntoTLSButNotOutOfIt(t *testing.T) {
	plain, secured := siteAt(t, "127.0.0.1", site), httptest.NewTLSServer(site)
	defer secured.Close()
	const secrets = " redirects=1 header=X-Key:k body=b expect="
	wantCause(t, "http://u:p@/307?"+secured.URL+secrets+",k,p,b]", targetAt(plain.Listener), "")
	wantCause(t, "https://u:p@/307?"+plain.URL+secrets+",,,]", targetAt(secured.Listener), "")
}

func TestVerifyingACertificate(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("SSL_CERT_FILE is for Linux")
	}
	server := httptest.NewTLSServer(site) // its certificate is for example.com and loopback
	defer server.Close()
	roots := filepath.Join(t.TempDir(), "roots.pem")
	if err := os.WriteFile(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("SSL_CERT_FILE", roots)
	for check, want := range map[string]string{
		"tls:// verify=true":                              "",
		"tls://web.invalid":                               "",
		"tls://web.invalid verify=true":                   "certificate not valid",
		"https://web.invalid verify=true sni=example.com": "",
		"https:// verify=true sni=web.invalid":            "certificate not valid",
	} {
		wantCause(t, check, targetAt(server.Listener), want)
	}
}

func TestOptionsThatCannotWorkAreRefused(t *testing.T) {
	for _, check := range []string{
		"http:// header=A:b%0D%0AC:d", "http:// header=A", "http:// header=A%20B:c", "http:// body=100%", "http:// method=A/B",
		"http:// status=299-200", "http:// status=200,", "http:// redirects=21", "tcp:// method=GET", "grpc:// verify=true", "tls:// sni=a/b", "tls:// verify=1",
	} {
		if _, err := model.ParseCheck(check); err == nil {
			t.Errorf("%s is accepted", check)
		}
	}
}

func TestEachProbeStartsAfresh(t *testing.T) {
	heard := make(chan string, 2)
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host, _, _ := strings.Cut(r.Host, ":")
		heard <- host + r.URL.Path
		site(w, r)
	})
	first := siteAt(t, "127.0.0.1", handler)
	target := targetAt(first.Listener)
	second, err := net.Listen("tcp", fmt.Sprint("127.0.0.2:", target.Port))
	if err != nil {
		t.Fatal(err)
	}
	defer second.Close()
	go func() { _ = http.Serve(second, handler) }()
	target.Addresses = append(target.Addresses, netip.MustParseAddr("127.0.0.2"))
	check := parse(t, "http:///302?/moved redirects=1")
	probe := Prepare(&check, target)
	for _, host := range []string{"127.0.0.1", "127.0.0.1", "127.0.0.2"} {
		if host == "127.0.0.2" {
			first.Close()
		}
		if _, err := probe(t.Context()); err != nil {
			t.Fatal(err)
		}
		if got, want := <-heard+" "+<-heard, host+"/302 "+host+"/moved"; got != want {
			t.Errorf("heard %s, want %s", got, want)
		}
	}
}
