package kinds

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	netutils "k8s.io/utils/net"
)

const (
	firstNodePort = 30000
	lastNodePort  = 32767
	// The first 86 ports are left for those who ask for one, as on a real server.
	firstFreePort, freePorts = firstNodePort + 86, lastNodePort - firstNodePort - 85
)

// Addresses gives Services cluster IPs from a range, and node ports.
// The stored Services say which are taken. Counters keep concurrent writes apart.
type Addresses struct {
	Range netip.Prefix // IPv4, of at least four addresses

	mu                    sync.Mutex
	nextAddress, nextPort int
}

// Assign gives s what it lacks: what old had, else something that no stored Service has. Old is nil for a create.
func (a *Addresses) Assign(s, old *corev1.Service, stored func() ([]corev1.Service, error)) (field.ErrorList, error) {
	if old == nil {
		old = &corev1.Service{}
	}
	if !hasClusterIP(s) {
		listClusterIP(s)
		return nil, nil
	}
	keepAssigned(s, old)
	defaultIPFamilies(s)
	errs := checkSingleStack(s)
	if len(errs) == 0 && needsAssignment(s, old) {
		all, err := stored()
		if err != nil {
			return nil, err
		}
		if errs, err = a.assign(s, old, all); err != nil {
			return nil, err
		}
	}
	listClusterIP(s)
	return errs, nil
}

// listClusterIP makes clusterIPs follow clusterIP, which is all that older clients write.
func listClusterIP(s *corev1.Service) {
	if ip := s.Spec.ClusterIP; ip != "" && (len(s.Spec.ClusterIPs) == 0 || s.Spec.ClusterIPs[0] != ip) {
		s.Spec.ClusterIPs = []string{ip}
	}
}

// checkSingleStack refuses IPv6, which this cluster lacks, to a Service that would get addresses from it.
func checkSingleStack(s *corev1.Service) field.ErrorList {
	if isHeadless(s) && len(s.Spec.Selector) == 0 {
		return nil
	}
	var r report
	if policy := *s.Spec.IPFamilyPolicy; policy == corev1.IPFamilyPolicyRequireDualStack {
		r.invalid(specPath.Child("ipFamilyPolicy"), policy, "this cluster is not configured for dual-stack services")
	}
	if i := slices.Index(s.Spec.IPFamilies, corev1.IPv6Protocol); i >= 0 {
		r.invalid(specPath.Child("ipFamilies").Index(i), corev1.IPv6Protocol, "not configured on this cluster")
	}
	return r.errs
}

func nodePorts(s *corev1.Service) sets.Set[int32] {
	ports := sets.New(s.Spec.HealthCheckNodePort)
	for _, port := range s.Spec.Ports {
		ports.Insert(port.NodePort)
	}
	return ports.Delete(0)
}

func keepAssigned(s, old *corev1.Service) {
	if len(s.Spec.ClusterIPs) > 0 {
		fill(&s.Spec.ClusterIP, s.Spec.ClusterIPs[0])
	}
	fill(&s.Spec.ClusterIP, old.Spec.ClusterIP)
	fill(&s.Spec.IPFamilyPolicy, old.Spec.IPFamilyPolicy)
	if len(s.Spec.IPFamilies) == 0 {
		s.Spec.IPFamilies = old.Spec.IPFamilies
	}
	if hasHealthCheckPort(s) {
		fill(&s.Spec.HealthCheckNodePort, old.Spec.HealthCheckNodePort)
	}
	if !hasNodePorts(s) {
		return
	}
	asked := nodePorts(s)
	for _, was := range old.Spec.Ports {
		i := slices.IndexFunc(s.Spec.Ports, func(p corev1.ServicePort) bool { return p.Name == was.Name })
		if i >= 0 && !asked.Has(was.NodePort) {
			fill(&s.Spec.Ports[i].NodePort, was.NodePort)
		}
	}
}

func defaultIPFamilies(s *corev1.Service) {
	families := []corev1.IPFamily{corev1.IPv4Protocol}
	if isHeadless(s) && len(s.Spec.Selector) == 0 {
		fill(&s.Spec.IPFamilyPolicy, new(corev1.IPFamilyPolicyRequireDualStack))
		if *s.Spec.IPFamilyPolicy != corev1.IPFamilyPolicySingleStack {
			families = append(families, corev1.IPv6Protocol)
		}
	}
	fill(&s.Spec.IPFamilyPolicy, new(corev1.IPFamilyPolicySingleStack))
	if len(s.Spec.IPFamilies) == 0 {
		s.Spec.IPFamilies = families
	}
}

// portsToAssign returns the node ports that s should have, whether it has them or not.
func portsToAssign(s *corev1.Service) map[*int32]*field.Path {
	ports := map[*int32]*field.Path{}
	automatic := !isLoadBalancer(s) || *s.Spec.AllocateLoadBalancerNodePorts
	for i := range s.Spec.Ports {
		if port := &s.Spec.Ports[i].NodePort; hasNodePorts(s) && (automatic || *port != 0) {
			ports[port] = specPath.Child("ports").Index(i).Child("nodePort")
		}
	}
	if hasHealthCheckPort(s) {
		ports[&s.Spec.HealthCheckNodePort] = specPath.Child("healthCheckNodePort")
	}
	return ports
}

func needsAssignment(s, old *corev1.Service) bool {
	had := nodePorts(old)
	for port := range portsToAssign(s) {
		if !had.Has(*port) {
			return true
		}
	}
	return old.Spec.ClusterIP == ""
}

func (a *Addresses) assign(s, old *corev1.Service, all []corev1.Service) (field.ErrorList, error) {
	addresses, ports := sets.New[string](), sets.New[int32]()
	for i := range all {
		if other := &all[i]; other.Namespace != s.Namespace || other.Name != s.Name {
			addresses.Insert(other.Spec.ClusterIP)
			ports.Insert(nodePorts(other).UnsortedList()...)
		}
	}
	var r report
	if ip := s.Spec.ClusterIP; ip != "" && !isHeadless(s) && old.Spec.ClusterIP == "" && addresses.Has(ip) {
		r.invalid(specPath.Child("clusterIPs"), []string{ip}, fmt.Sprintf("failed to allocate IP %s: provided IP is already allocated", ip))
	}
	wanted := portsToAssign(s)
	for port, path := range wanted {
		if ports.Has(*port) {
			r.invalid(path, *port, "provided port is already allocated")
		} else if *port != 0 && (*port < firstNodePort || *port > lastNodePort) {
			r.invalid(path, *port, "provided port is not in the valid range. The range of valid ports is 30000-32767")
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	ok := a.pickAddress(&s.Spec.ClusterIP, addresses)
	ports = ports.Union(nodePorts(s))
	for port := range wanted {
		ok = ok && pick(port, ports, &a.nextPort, freePorts, func(n int) int32 { return int32(firstFreePort + n) })
	}
	if !ok {
		return nil, errors.New("failed to allocate a cluster IP or a node port: range is full")
	}
	return r.errs, nil
}

// pickAddress leaves the start of the range for those who ask for an address, as a real server does.
func (a *Addresses) pickAddress(target *string, taken sets.Set[string]) bool {
	size := 1 << (32 - a.Range.Bits())
	reserved := min(max(size/16, 16), 256, size/2)
	return pick(target, taken, &a.nextAddress, size-reserved-1, func(n int) string {
		return netutils.AddIPOffset(netutils.BigForIP(a.Range.Addr().AsSlice()), reserved+n).String()
	})
}

// pick fills an empty target with the next of size values that is not taken.
func pick[T comparable](target *T, taken sets.Set[T], next *int, size int, value func(int) T) bool {
	var empty T
	for tries := 0; *target == empty && tries < size; tries++ {
		if candidate := value(*next); !taken.Has(candidate) {
			*target = candidate
		}
		*next = (*next + 1) % size
	}
	return *target != empty
}
