package cli

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/go-ldap/ldap/v3"

	"example.com/muster/internal/client"
)

type lsCommand struct {
	client.Options `group:"Connection"`
	Service        string `arg:"" optional:"" help:"A service, such as web or hbase.alice."`
	Endpoints      bool   `env:"-" help:"List the instances' named endpoints."`
	JSON           bool   `name:"json" env:"-" help:"Print JSON."`
}

type serviceRow struct {
	Name      string `json:"name"`
	Serving   int    `json:"serving"`
	Instances int    `json:"instances"`
}

type instanceRow struct {
	Service   string            `json:"service"`
	Name      string            `json:"name"`
	Host      string            `json:"host,omitempty"`
	Addresses []string          `json:"addresses"`
	Port      int               `json:"port,omitempty"`
	Status    string            `json:"status"`
	Serving   bool              `json:"serving"`
	Reason    string            `json:"reason,omitempty"`
	Tags      []string          `json:"tags"`
	Meta      map[string]string `json:"meta"`
	// TTL is the seconds left of a lease.
	TTL int `json:"ttl,omitempty"`
}

type endpointRow struct {
	Service  string   `json:"service"`
	Instance string   `json:"instance"`
	Name     string   `json:"name"`
	URI      string   `json:"uri"`
	Options  []string `json:"options"`
	Serving  bool     `json:"serving"`
}

func (l *lsCommand) Run(c *console) error {
	conn, err := client.Connect(c.ctx, l.Options)
	if err != nil {
		return err
	}
	defer conn.Close()
	switch {
	case l.Endpoints:
		return l.listEndpoints(c, conn)
	case l.Service != "":
		return l.listInstances(c, conn)
	}
	return l.listServices(c, conn)
}

// each visits the services or instances that the filter finds, with their labels.
func (l *lsCommand) each(c *console, conn *client.Conn, filter string, attributes []string, visit func([]string, *ldap.Entry)) error {
	request := ldap.SearchRequest{BaseDN: conn.ServicesDN(), Scope: ldap.ScopeWholeSubtree, Filter: filter, Attributes: attributes}
	if l.Service != "" {
		request.BaseDN = conn.ServiceDN(l.Service)
	}
	err := conn.Each(c.ctx, request, func(entry *ldap.Entry) error {
		labels, err := conn.Labels(entry.DN)
		if len(labels) > 0 {
			visit(labels, entry)
		}
		return err
	})
	if l.Service != "" && ldap.IsErrorAnyOf(err, ldap.LDAPResultNoSuchObject, ldap.LDAPResultInvalidDNSyntax) {
		return fmt.Errorf("no service %s: %w", l.Service, err)
	}
	return err
}

func (l *lsCommand) listServices(c *console, conn *client.Conn) error {
	services := map[string]serviceRow{}
	err := l.each(c, conn, "(|(objectClass=musterService)(objectClass=musterInstance))", []string{"musterServing"},
		func(labels []string, entry *ldap.Entry) {
			serving := entry.GetAttributeValue("musterServing")
			if serving != "" {
				labels = labels[1:]
			}
			name := strings.Join(labels, ".")
			row := services[name]
			if row.Name = name; serving != "" {
				row.Instances++
			}
			if serving == "TRUE" {
				row.Serving++
			}
			services[name] = row
		})
	if err != nil {
		return err
	}
	rows := slices.SortedFunc(maps.Values(services), func(a, b serviceRow) int { return strings.Compare(a.Name, b.Name) })
	return show(c, l.JSON, "SERVICE\tSERVING\tINSTANCES", rows)
}

const instanceFilter = "(objectClass=musterInstance)"

func (l *lsCommand) listInstances(c *console, conn *client.Conn) error {
	var rows []instanceRow
	err := l.each(c, conn, instanceFilter, []string{"*", "entryTtl"}, func(labels []string, entry *ldap.Entry) {
		row := instanceRow{
			Service: strings.Join(labels[1:], "."), Name: labels[0],
			Host: entry.GetAttributeValue("host"), Addresses: entry.GetAttributeValues("ipHostNumber"),
			Status: entry.GetAttributeValue("musterStatus"), Serving: entry.GetAttributeValue("musterServing") == "TRUE",
			Reason: entry.GetAttributeValue("musterReason"), Tags: entry.GetAttributeValues("musterTag"), Meta: map[string]string{},
		}
		row.Port, _ = strconv.Atoi(entry.GetAttributeValue("musterPort"))
		row.TTL, _ = strconv.Atoi(entry.GetAttributeValue("entryTtl"))
		for _, pair := range entry.GetAttributeValues("musterMeta") {
			key, value, _ := strings.Cut(pair, "=")
			row.Meta[key] = value
		}
		rows = append(rows, row)
	})
	if err != nil {
		return err
	}
	return show(c, l.JSON, "INSTANCE\tHOST\tADDRESSES\tPORT\tSERVING\tLEASE\tTAGS", rows)
}

func (l *lsCommand) listEndpoints(c *console, conn *client.Conn) error {
	var rows []endpointRow
	attributes := []string{"host", "ipHostNumber", "musterEndpoint", "musterServing"}
	err := l.each(c, conn, instanceFilter, attributes, func(labels []string, entry *ldap.Entry) {
		own := cmp.Or(entry.GetAttributeValue("host"), entry.GetAttributeValue("ipHostNumber"))
		for _, value := range entry.GetAttributeValues("musterEndpoint") {
			name, rest, _ := strings.Cut(value, "=")
			if words := strings.Fields(rest); len(words) > 0 {
				rows = append(rows, endpointRow{
					Service: strings.Join(labels[1:], "."), Instance: labels[0], Name: name, URI: withHost(words[0], own),
					Options: words[1:], Serving: entry.GetAttributeValue("musterServing") == "TRUE",
				})
			}
		}
	})
	if err != nil {
		return err
	}
	return show(c, l.JSON, "SERVICE\tINSTANCE\tENDPOINT\tURI\tSERVING\tOPTIONS", rows)
}

// withHost fills in a URI's empty host.
func withHost(uri, host string) string {
	parsed, err := url.Parse(uri)
	if err != nil || parsed.Hostname() != "" || parsed.Opaque != "" {
		return uri
	}
	parsed.Host = strings.TrimSuffix(net.JoinHostPort(host, parsed.Port()), ":")
	return parsed.String()
}

func (r serviceRow) cells() []string {
	return []string{r.Name, strconv.Itoa(r.Serving), strconv.Itoa(r.Instances)}
}

func (r instanceRow) cells() []string {
	port, lease, serving := "", "", yesOrNo(r.Serving)
	if r.Port != 0 {
		port = strconv.Itoa(r.Port)
	}
	if r.TTL != 0 {
		lease = strconv.Itoa(r.TTL) + "s"
	}
	if r.Reason != "" {
		serving += " (" + r.Reason + ")"
	}
	return []string{r.Name, r.Host, strings.Join(r.Addresses, ","), port, serving, lease, strings.Join(r.Tags, ",")}
}

func (r endpointRow) cells() []string {
	return []string{r.Service, r.Instance, r.Name, r.URI, yesOrNo(r.Serving), strings.Join(r.Options, " ")}
}

func yesOrNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}

// show prints rows as a table under its tab-separated header, or as a JSON array.
func show[Row interface{ cells() []string }](c *console, asJSON bool, header string, rows []Row) error {
	if asJSON {
		return c.jsonEncoder().Encode(append([]Row{}, rows...))
	}
	table := tabwriter.NewWriter(c.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, header)
	for _, row := range rows {
		cells := row.cells()
		for i, cell := range cells {
			cells[i] = cmp.Or(printable(cell), "-")
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}
