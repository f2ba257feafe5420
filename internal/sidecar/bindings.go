package sidecar

import (
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
)

// maxListSize keeps a variable below the 128 KiB with which Linux starts no program.
const maxListSize = 100_000

// bindings returns the variables that tell a command where its providers are.
func (s *survey) bindings() (variables []string) {
	if s == nil { // it starts without Muster
		return nil
	}
	for _, service := range slices.Sorted(maps.Keys(s.supplies)) {
		offered := s.supplies[service]
		providers := slices.SortedFunc(slices.Values(offered.providers), func(a, b provider) int { return strings.Compare(a.name, b.name) })
		chosen := providers[max(0, slices.IndexFunc(providers, func(p provider) bool { return p.name == offered.leader }))]
		prefix := "MUSTER_" + strings.ToUpper(strings.NewReplacer(".", "_", "-", "_").Replace(service))
		variables = append(variables, prefix+"_HOST="+chosen.host(), prefix+"_PORT="+chosen.port,
			prefix+"_HOSTPORT="+chosen.hostPort(), prefix+"_HOSTPORTS="+hostPorts(providers))
	}
	return variables
}

// host prefers an address, as DNS does.
func (p provider) host() string {
	if len(p.Addresses) > 0 {
		return p.Addresses[0].String()
	}
	return p.Host
}

func (p provider) hostPort() string {
	if p.port == "" {
		return p.host()
	}
	return net.JoinHostPort(p.host(), p.port)
}

func hostPorts(providers []provider) string {
	var all []string
	for _, p := range providers {
		all = append(all, p.hostPort())
	}
	slices.Sort(all)
	list := strings.Join(all, ",")
	if len(list) > maxListSize {
		list = list[:strings.LastIndexByte(list[:maxListSize], ',')]
	}
	return list
}

// ownVariables avoids MUSTER_NAME and MUSTER_PORT, which a nested muster would take for flags.
func (i Instance) ownVariables() []string {
	variables := []string{"MUSTER_SELF_SERVICE=" + i.Service, "MUSTER_SELF_NAME=" + i.Name, "MUSTER_SELF_PORT="}
	if i.Port != 0 {
		variables[2] += strconv.Itoa(int(i.Port))
	}
	return variables
}
