package auth

import (
	"cmp"
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"github.com/fieldwarden/fieldwarden/internal/server/builtin"
)

// The lifetimes of a token, in seconds.
const (
	defaultLifetime  = 60 * 60
	shortestLifetime = 10 * 60
	longestLifetime  = 1 << 32
)

// accountTokens issues and checks the tokens of service accounts.
type accountTokens struct {
	objects    *builtin.Reader
	issuer     string
	audiences  authenticator.Audiences
	signingKey func() (crypto.Signer, error)
	publicKeys []crypto.PublicKey
}

// claims are those of a real server's tokens.
type claims struct {
	jwt.RegisteredClaims
	Kubernetes struct {
		Namespace string    `json:"namespace"`
		Account   reference `json:"serviceaccount"`
		Pod       reference `json:"pod,omitzero"`
		Secret    reference `json:"secret,omitzero"`
		Node      reference `json:"node,omitzero"`
	} `json:"kubernetes.io"`
}

type reference struct {
	Name string    `json:"name"`
	UID  types.UID `json:"uid"`
}

// references returns, by kind, the claims about objects without which the token is void.
func (c *claims) references() map[string]*reference {
	k := &c.Kubernetes
	return map[string]*reference{"ServiceAccount": &k.Account, "Pod": &k.Pod, "Secret": &k.Secret, "Node": &k.Node}
}

func newAccountTokens(objects *builtin.Reader, options Options) *accountTokens {
	t := &accountTokens{
		objects: objects, issuer: cmp.Or(options.Issuer, "https://kubernetes.default.svc"),
		audiences: options.Audiences, publicKeys: options.PublicKeys,
		signingKey: sync.OnceValues(func() (crypto.Signer, error) {
			if options.SigningKey != nil {
				return options.SigningKey, nil
			}
			return ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		}),
	}
	if len(t.audiences) == 0 {
		t.audiences = []string{t.issuer}
	}
	return t
}

func (t *accountTokens) find(kind, namespace, name string) (metav1.Object, error) {
	switch kind {
	case "Pod":
		return builtin.Get[*corev1.Pod](t.objects, namespace, name)
	case "Secret":
		return builtin.Get[*corev1.Secret](t.objects, namespace, name)
	case "Node":
		return builtin.Get[*corev1.Node](t.objects, "", name)
	default:
		return builtin.Get[*corev1.ServiceAccount](t.objects, namespace, name)
	}
}

// IssueToken implements [builtin.Reviewer].
func (u *Users) IssueToken(account *corev1.ServiceAccount, request *authenticationv1.TokenRequest) error {
	t, spec := u.accounts, &request.Spec
	if len(spec.Audiences) == 0 {
		spec.Audiences = t.audiences
	}
	spec.ExpirationSeconds = cmp.Or(spec.ExpirationSeconds, new(int64(defaultLifetime)))
	if seconds := *spec.ExpirationSeconds; seconds < shortestLifetime || seconds > longestLifetime {
		limit := "less than 10 minutes"
		if seconds > longestLifetime {
			limit = "larger than 2^32 seconds"
		}
		return apierrors.NewInvalid(schema.GroupKind{Group: authenticationv1.GroupName, Kind: "TokenRequest"}, "", field.ErrorList{field.Invalid(
			field.NewPath("spec", "expirationSeconds"), seconds, "may not specify a duration "+limit)})
	}
	now := time.Now()
	expiry := now.Add(time.Duration(*spec.ExpirationSeconds) * time.Second)
	c := &claims{RegisteredClaims: jwt.RegisteredClaims{
		Issuer: t.issuer, Subject: serviceaccount.MakeUsername(account.Namespace, account.Name), Audience: spec.Audiences,
		IssuedAt: jwt.NewNumericDate(now), NotBefore: jwt.NewNumericDate(now), ExpiresAt: jwt.NewNumericDate(expiry),
		ID: string(uuid.NewUUID()),
	}}
	c.Kubernetes.Namespace, c.Kubernetes.Account = account.Namespace, reference{account.Name, account.UID}
	if err := t.bind(c, spec.BoundObjectRef); err != nil {
		return err
	}
	token, err := t.sign(c)
	request.Name, request.Namespace, request.CreationTimestamp = account.Name, account.Namespace, metav1.NewTime(now)
	request.Status = authenticationv1.TokenRequestStatus{Token: token, ExpirationTimestamp: metav1.NewTime(expiry)}
	return err
}

func (t *accountTokens) bind(c *claims, ref *authenticationv1.BoundObjectReference) error {
	if ref == nil {
		return nil
	}
	claim := c.references()[ref.Kind]
	if claim == nil || *claim != (reference{}) {
		return apierrors.NewBadRequest("cannot bind token to object of type " + ref.Kind)
	}
	obj, err := t.find(ref.Kind, c.Kubernetes.Namespace, ref.Name)
	if err != nil {
		return err
	}
	if ref.UID != "" && ref.UID != obj.GetUID() {
		return apierrors.NewConflict(schema.GroupResource{Resource: ref.Kind}, ref.Name,
			fmt.Errorf("the UID in the bound object reference (%s) does not match the UID in record", ref.UID))
	}
	*claim = reference{ref.Name, obj.GetUID()}
	return nil
}

func (t *accountTokens) sign(c *claims) (string, error) {
	key, err := t.signingKey()
	if err != nil {
		return "", err
	}
	var method jwt.SigningMethod = jwt.SigningMethodRS256
	if curved, ok := key.(*ecdsa.PrivateKey); ok {
		method = map[int]jwt.SigningMethod{
			256: jwt.SigningMethodES256, 384: jwt.SigningMethodES384, 521: jwt.SigningMethodES512,
		}[curved.Params().BitSize]
	}
	if method == nil {
		return "", errors.New("the service account signing key has a curve that tokens cannot use")
	}
	return jwt.NewWithClaims(method, c).SignedString(key)
}

func (t *accountTokens) verificationKeys(*jwt.Token) (any, error) {
	own, err := t.signingKey()
	if err != nil {
		return nil, err
	}
	set := jwt.VerificationKeySet{Keys: []jwt.VerificationKey{own.Public()}}
	for _, key := range t.publicKeys {
		set.Keys = append(set.Keys, key)
	}
	return set, nil
}

// AuthenticateToken implements [authenticator.Token].
func (t *accountTokens) AuthenticateToken(ctx context.Context, token string) (*authenticator.Response, bool, error) {
	c := &claims{}
	_, err := jwt.ParseWithClaims(token, c, t.verificationKeys,
		jwt.WithValidMethods([]string{"RS256", "ES256", "ES384", "ES512"}), jwt.WithExpirationRequired(), jwt.WithLeeway(time.Minute))
	if c.Issuer != t.issuer {
		return nil, false, nil // it is not one of ours
	}
	if err != nil {
		return nil, false, err
	}
	wanted, _ := authenticator.AudiencesFrom(ctx)
	audiences := authenticator.Audiences(c.Audience).Intersect(wanted)
	if len(audiences) == 0 {
		return nil, false, fmt.Errorf("token audiences %q is invalid for the target audiences %q", c.Audience, wanted)
	}
	k := c.Kubernetes
	for kind, claim := range c.references() {
		if claim.Name == "" && claim != &c.Kubernetes.Account {
			continue
		}
		if obj, err := t.find(kind, k.Namespace, claim.Name); err != nil || obj.GetUID() != claim.UID {
			return nil, false, fmt.Errorf("the token's %s %q has been deleted", kind, claim.Name)
		}
	}
	account := serviceaccount.ServiceAccountInfo{
		Namespace: k.Namespace, Name: k.Account.Name, UID: string(k.Account.UID), CredentialID: "JTI=" + c.ID,
		PodName: k.Pod.Name, PodUID: string(k.Pod.UID), NodeName: k.Node.Name, NodeUID: string(k.Node.UID),
	}
	return &authenticator.Response{User: account.UserInfo(), Audiences: audiences}, true, nil
}
