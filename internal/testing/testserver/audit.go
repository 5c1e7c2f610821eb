package testserver

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
)

const (
	auditPolicyFile = "audit.yaml"
	auditLogFile    = "audit.log"

	// A request is logged when it arrives, so the log is complete by the time that
	// its client has the answer.
	auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [ResponseStarted, ResponseComplete, Panic]
rules:
- {level: Metadata, users: [` + AdminUser + `, ` + LimitedUser + `]}
- {level: None}
`
)

// Request is one request that the API server received.
type Request struct {
	// Verb is Kubernetes' verb, such as get, list or patch.
	Verb      string `json:"verb"`
	URI       string `json:"requestURI"`
	UserAgent string `json:"userAgent"`
}

// Requests starts to record, on a server with [Options.Audit]. The function that it
// returns lists the requests of both users that have arrived since.
func (s *Server) Requests() func() ([]Request, error) {
	start, statErr := os.Stat(s.path(auditLogFile))
	return func() ([]Request, error) {
		if statErr != nil {
			return nil, fmt.Errorf("recording requests needs Options.Audit: %w", statErr)
		}
		log, err := os.Open(s.path(auditLogFile))
		if err != nil {
			return nil, err
		}
		defer func() { _ = log.Close() }()
		if _, err := log.Seek(start.Size(), io.SeekStart); err != nil {
			return nil, err
		}
		var requests []Request
		for decoder := json.NewDecoder(bufio.NewReader(log)); ; {
			var request Request
			if err := decoder.Decode(&request); errors.Is(err, io.EOF) {
				return requests, nil
			} else if err != nil {
				return nil, fmt.Errorf("read the audit log: %w", err)
			}
			requests = append(requests, request)
		}
	}
}
