package crdserver

import (
	"k8s.io/apiextensions-apiserver/pkg/apiserver"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/util/compatibility"
)

// NewGenericConfig returns the settings of an aggregated API server, to which
// the caller adds serving, authentication, authorization and health checks.
func NewGenericConfig() *genericapiserver.RecommendedConfig {
	config := genericapiserver.NewRecommendedConfig(apiserver.Codecs)
	config.EffectiveVersion = compatibility.DefaultBuildEffectiveVersion()
	config.EnableProfiling = false
	return config
}

// NewGeneric returns upstream's generic API server, with its filters, health
// checks, metrics and graceful shutdown, and the [Server] behind it, which has no resources yet.
func NewGeneric(
	name string, config *genericapiserver.RecommendedConfig, options Options,
) (*genericapiserver.GenericAPIServer, *Server, error) {
	config.EnableDiscovery = false
	config.SkipOpenAPIInstallation = true
	generic, err := config.Complete().New(name, genericapiserver.NewEmptyDelegate())
	if err != nil {
		return nil, nil, err
	}
	options.Authorizer = generic.Authorizer
	server := New(options)
	mux := generic.Handler.NonGoRestfulMux
	for _, root := range []string{"/apis", "/openapi/v2", "/openapi/v3"} {
		mux.Handle(root, server)
		mux.HandlePrefix(root+"/", server)
	}
	return generic, server, nil
}
