package fakecluster

// WithObjectDefaults adds the admission plugins that the sandbox runs in place of envtest, so that they are compared too.
func WithObjectDefaults() Option {
	return func(s *settings) { s.server.ObjectDefaults = true }
}
