package main

import (
	"net"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd"
)

// distant returns a kubeconfig that reaches the server as if it were a round trip
// away. The delay is on the wire, so each tool keeps its TLS and its HTTP/2.
func (l *lab) distant(roundTrip time.Duration) (kubeconfig string, stop func(), err error) {
	config, err := clientcmd.LoadFromFile(l.server.Kubeconfig())
	if err != nil {
		return "", nil, err
	}
	listener, err := delayProxy(strings.TrimPrefix(l.server.URL(), "https://"), roundTrip)
	if err != nil {
		return "", nil, err
	}
	stop = func() { _ = listener.Close() }
	for _, cluster := range config.Clusters {
		cluster.Server = "https://" + listener.Addr().String()
	}
	kubeconfig = filepath.Join(l.dir, "kubeconfig-distant")
	if err := clientcmd.WriteToFile(*config, kubeconfig); err != nil {
		stop()
		return "", nil, err
	}
	return kubeconfig, stop, nil
}

func delayProxy(target string, roundTrip time.Duration) (net.Listener, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", target)
			if err != nil {
				_ = client.Close()
				continue
			}
			go relay(server, client, roundTrip/2)
			go relay(client, server, roundTrip/2)
		}
	}()
	return listener, nil
}

// relay goes on reading while it waits, so it adds delay and does not cap throughput.
func relay(to, from net.Conn, delay time.Duration) {
	type packet struct {
		data []byte
		due  time.Time
	}
	inFlight := make(chan packet, 4096)
	go func() {
		defer close(inFlight)
		for buffer := make([]byte, 64<<10); ; {
			n, err := from.Read(buffer)
			inFlight <- packet{append([]byte(nil), buffer[:n]...), time.Now().Add(delay)}
			if err != nil {
				return
			}
		}
	}()
	for p := range inFlight {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.data) // a closed peer also ends the other direction, which closes from
	}
	_ = to.Close()
}
