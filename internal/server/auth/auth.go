// Package auth says who a request is from and what they may do: client certificates,
// tokens, impersonation, RBAC and the reviews that ask about them.
//
// Upstream keeps RBAC and service account tokens in k8s.io/kubernetes, which cannot be
// imported. The tests of package fakecluster compare these with a real server.
package auth

import (
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"net/http"

	"k8s.io/apiextensions-apiserver/pkg/apiserver"
	serverconfig "k8s.io/apiserver/pkg/apis/apiserver"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/group"
	"k8s.io/apiserver/pkg/authentication/request/anonymous"
	"k8s.io/apiserver/pkg/authentication/request/bearertoken"
	"k8s.io/apiserver/pkg/authentication/request/union"
	x509request "k8s.io/apiserver/pkg/authentication/request/x509"
	"k8s.io/apiserver/pkg/authentication/token/tokenfile"
	tokenunion "k8s.io/apiserver/pkg/authentication/token/union"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/filters"
	"k8s.io/apiserver/pkg/endpoints/filters/impersonation"

	"github.com/fieldwarden/fieldwarden/internal/server/builtin"
)

// Options configure [Users]. The zero value has RBAC, the admin's token and service account tokens.
type Options struct {
	// ClientCAs sign the client certificates that are accepted.
	ClientCAs *x509.CertPool
	// Tokens knows further bearer tokens.
	Tokens authenticator.Token
	// Anonymous lets a request with no credentials in, as system:anonymous.
	Anonymous bool
	// AllowAll turns RBAC off.
	AllowAll bool

	// Issuer is the "iss" of service account tokens, and Audiences are those that the server answers to.
	Issuer    string
	Audiences []string
	// SigningKey signs those tokens. If it is nil, the server makes one.
	SigningKey crypto.Signer
	// PublicKeys verify them, beside the signing key's own.
	PublicKeys []crypto.PublicKey
}

// Users authenticates and authorizes the requests to one server.
type Users struct {
	// AdminToken is the random bearer token of the user "admin", who may do anything.
	AdminToken string

	options  Options
	objects  *builtin.Reader
	accounts *accountTokens
	tokens   authenticator.Token
}

// New returns the users of a server with these objects.
func New(objects *builtin.Reader, options Options) *Users {
	u := &Users{AdminToken: rand.Text(), options: options, objects: objects, accounts: newAccountTokens(objects, options)}
	admin := &user.DefaultInfo{Name: "admin", Groups: []string{user.SystemPrivilegedGroup}}
	var static authenticator.Token = tokenfile.New(map[string]*user.DefaultInfo{u.AdminToken: admin})
	if options.Tokens != nil {
		static = tokenunion.New(static, options.Tokens)
	}
	u.tokens = tokenunion.New(authenticator.WrapAudienceAgnosticToken(u.accounts.audiences, static), u.accounts)
	return u
}

// Authenticate puts the user, or the one whom they impersonate, into the context of a request.
func (u *Users) Authenticate(next http.Handler) http.Handler {
	var requests authenticator.Request = bearertoken.New(u.tokens)
	if u.options.ClientCAs != nil {
		verify := x509request.DefaultVerifyOptions()
		verify.Roots = u.options.ClientCAs
		requests = union.New(x509request.New(verify, x509request.CommonNameUserConversion), requests)
	}
	requests = group.NewAuthenticatedGroupAdder(requests)
	if u.options.Anonymous {
		var only []serverconfig.AnonymousAuthCondition
		if u.options.AllowAll { // or else anyone on the machine could do anything
			only = []serverconfig.AnonymousAuthCondition{{Path: "/healthz"}, {Path: "/livez"}, {Path: "/readyz"}}
		}
		requests = union.NewFailOnError(requests, anonymous.NewAuthenticator(only))
	}
	next = impersonation.WithImpersonation(next, u, apiserver.Codecs)
	return filters.WithAuthentication(next, requests, filters.Unauthorized(apiserver.Codecs), u.accounts.audiences, nil)
}

// Restrict refuses the requests that their user may not make.
func (u *Users) Restrict(next http.Handler) http.Handler {
	return filters.WithAuthorization(next, u, apiserver.Codecs)
}
