package guarded

import (
	"net/http"
	"net/url"
	"strconv"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/metrics"
)

// withMetrics returns a config whose requests show in the rest_client_* metrics. client-go
// counts requests above the transport, in a layer that our own requests do not pass.
func withMetrics(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return measured{next} })
	return config
}

type measured struct{ next http.RoundTripper }

func (m measured) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, method, host, began := request.Context(), request.Method, request.URL.Host, time.Now()
	response, err := m.next.RoundTrip(request)
	code := "<error>"
	if err == nil {
		code = strconv.Itoa(response.StatusCode)
		if response.ContentLength >= 0 {
			metrics.ResponseSize.Observe(ctx, method, host, float64(response.ContentLength))
		}
	}
	metrics.RequestResult.Increment(ctx, code, method, host)
	metrics.RequestSize.Observe(ctx, method, host, float64(request.ContentLength))
	// The path is left out, because a label for each object's name would have no bound.
	metrics.RequestLatency.Observe(ctx, method, url.URL{Scheme: request.URL.Scheme, Host: host}, time.Since(began))
	return response, err
}
