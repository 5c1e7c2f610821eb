// Package admit runs upstream's admission plugins: namespace lifecycle, webhooks and ValidatingAdmissionPolicy.
// The plugins that fill in objects cannot be imported, so defaults.go does their work.
//
// In a real server they learn of changes through informers, up to a second late. Here a plugin is
// built again, from the stored objects, at the first write after its configuration has changed. So
// a policy acts as soon as it is stored, and a server that has none pays nothing for it.
package admit

import (
	"context"
	"errors"
	"slices"
	"sync"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/namespace/lifecycle"
	policy "k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/generic"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/mutating"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/validating"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/fieldwarden/fieldwarden/internal/server/builtin"
	"github.com/fieldwarden/fieldwarden/internal/server/crdserver"
)

// NamespaceLifecycle is the plugin that refuses a create in a namespace that is missing or being deleted.
const NamespaceLifecycle = lifecycle.PluginName

// Server is what the plugins need of the server that they run in.
type Server struct {
	Objects    *builtin.Reader
	Authorizer authorizer.UnconditionalAuthorizer
	// Config and Mapper reach the parameters of policies, which may be of any kind.
	Config *rest.Config
	Mapper meta.RESTMapper
	// Disabled names the plugins to leave out.
	Disabled []string
	// ObjectDefaults adds the plugins that fill in Pods, claims, volumes, Nodes and Ingresses.
	ObjectDefaults bool
}

// plugin is a row of plugins.
type plugin struct {
	name string
	// writes counts the changes to its configuration. Zero means that it has nothing to do.
	writes func(*builtin.Reader) int64
	// build returns a plugin for the present configuration, whose goroutines end with the context.
	build func(context.Context, Server) (admission.Interface, error)
	// objectDefault marks the plugins of [Server.ObjectDefaults].
	objectDefault bool
}

// plugins are in a real server's order.
var plugins = []plugin{
	{name: NamespaceLifecycle, writes: unchanging, build: buildLifecycle},
	defaulting("TaintNodesByCondition", on(taintNewNode)),
	defaulting("Priority", on(setPriority)),
	defaulting("DefaultTolerationSeconds", on(tolerateLostNodes)),
	defaulting("DefaultStorageClass", on(setStorageClass)),
	defaulting("StorageObjectInUseProtection", protectStorage),
	defaulting("DefaultIngressClass", on(setIngressClass)),
	{name: mutating.PluginName, writes: builtin.Writes[*admissionv1.MutatingWebhookConfiguration], build: buildMutatingWebhooks},
	{name: policy.PluginName, writes: policyWrites, build: buildPolicies},
	{name: validating.PluginName, writes: builtin.Writes[*admissionv1.ValidatingWebhookConfiguration], build: buildValidatingWebhooks},
}

func unchanging(*builtin.Reader) int64 { return 1 }

// Has reports whether there is a plugin of this name.
func Has(name string) bool {
	return slices.ContainsFunc(plugins, func(p plugin) bool { return p.name == name })
}

// New returns the chain of plugins, which works until the context ends.
func New(ctx context.Context, server Server) admission.Interface {
	var chain []admission.Interface
	for _, p := range plugins {
		if !slices.Contains(server.Disabled, p.name) && (server.ObjectDefaults || !p.objectDefault) {
			chain = append(chain, &current{plugin: p, server: server, lifetime: ctx, built: admission.NewChainHandler(), retire: func() {}})
		}
	}
	return reinvoking{admission.NewChainHandler(chain...)}
}

// reinvoking runs the mutating plugins a second time if a webhook has changed the object, as a real server does.
// Of the webhooks, only those with the reinvocationPolicy IfNeeded are called again.
type reinvoking struct{ mutatorAndValidator }

func (r reinvoking) Admit(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	if err := r.mutatorAndValidator.Admit(ctx, a, o); err != nil || !a.GetReinvocationContext().ShouldReinvoke() {
		return err
	}
	a.GetReinvocationContext().SetIsReinvoke()
	return r.mutatorAndValidator.Admit(ctx, a, o)
}

// mutatorAndValidator is a chain, which passes over the step that its plugin lacks.
type mutatorAndValidator interface {
	admission.MutationInterface
	admission.ValidationInterface
}

// current keeps one plugin up to date.
type current struct {
	plugin
	server   Server
	lifetime context.Context

	mu      sync.Mutex
	built   mutatorAndValidator
	builtAt int64
	retire  context.CancelFunc
}

func (*current) Handles(admission.Operation) bool { return true }

func (c *current) Admit(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	built, err := c.get(a)
	if err != nil {
		return err
	}
	return built.Admit(ctx, a, o)
}

func (c *current) Validate(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	built, err := c.get(a)
	if err != nil {
		return err
	}
	return built.Validate(ctx, a, o)
}

func (c *current) get(a admission.Attributes) (mutatorAndValidator, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	writes := c.writes(c.server.Objects)
	if writes == c.builtAt || isPolicy(a) {
		return c.built, nil
	}
	c.retire()
	var ctx context.Context
	ctx, c.retire = context.WithCancel(c.lifetime)
	built, err := c.build(ctx, c.server)
	if err != nil {
		return nil, err
	}
	c.built, c.builtAt = admission.NewChainHandler(built), writes
	return c.built, nil
}

// isPolicy tells a write that no plugin acts on. Installing many policies then compiles each once.
func isPolicy(a admission.Attributes) bool {
	kind := a.GetKind()
	return kind.Group == admissionv1.GroupName && (kind.Kind == "ValidatingAdmissionPolicy" || kind.Kind == "ValidatingAdmissionPolicyBinding")
}

func buildLifecycle(_ context.Context, s Server) (admission.Interface, error) {
	p, err := lifecycle.NewLifecycle(sets.New(metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic))
	if err != nil {
		return nil, err
	}
	p.SetExternalKubeInformerFactory(newInformers(s))
	p.SetExternalKubeClientSet(namespaceClient{server: s})
	return p, p.ValidateInitialization()
}

func buildMutatingWebhooks(_ context.Context, s Server) (admission.Interface, error) {
	p, err := mutating.NewMutatingWebhook(nil)
	if err != nil {
		return nil, err
	}
	return p, initializeWebhooks(p.Webhook, s)
}

func buildValidatingWebhooks(_ context.Context, s Server) (admission.Interface, error) {
	p, err := validating.NewValidatingAdmissionWebhook(nil)
	if err != nil {
		return nil, err
	}
	return p, initializeWebhooks(p.Webhook, s)
}

func initializeWebhooks(p *generic.Webhook, s Server) error {
	informers := newInformers(s)
	err := errors.Join(
		addSnapshot[*admissionv1.MutatingWebhookConfiguration](informers),
		addSnapshot[*admissionv1.ValidatingWebhookConfiguration](informers))
	p.SetExternalKubeInformerFactory(informers)
	p.SetExternalKubeClientSet(namespaceClient{server: s})
	p.SetUnconditionalAuthorizer(s.Authorizer)
	p.SetServiceResolver(crdserver.NoServices{})
	return errors.Join(err, p.ValidateInitialization())
}

func policyWrites(objects *builtin.Reader) int64 {
	return builtin.Writes[*policy.Policy](objects) + builtin.Writes[*policy.PolicyBinding](objects)
}

// reviews are exempt from policies on a real server.
var reviews = []schema.GroupResource{
	{Group: "authentication.k8s.io", Resource: "selfsubjectreviews"},
	{Group: "authentication.k8s.io", Resource: "tokenreviews"},
	{Group: "authorization.k8s.io", Resource: "localsubjectaccessreviews"},
	{Group: "authorization.k8s.io", Resource: "selfsubjectaccessreviews"},
	{Group: "authorization.k8s.io", Resource: "selfsubjectrulesreviews"},
	{Group: "authorization.k8s.io", Resource: "subjectaccessreviews"},
}

func buildPolicies(ctx context.Context, s Server) (admission.Interface, error) {
	p, pluginErr := policy.NewPlugin(nil)
	client, clientErr := dynamic.NewForConfig(s.Config)
	informers := newInformers(s)
	err := errors.Join(pluginErr, clientErr, addSnapshot[*policy.Policy](informers), addSnapshot[*policy.PolicyBinding](informers))
	if err != nil {
		return nil, err
	}
	informers.parameters = client
	p.SetExternalKubeInformerFactory(informers)
	p.SetExternalKubeClientSet(namespaceClient{server: s})
	p.SetDynamicClient(client)
	p.SetRESTMapper(s.Mapper)
	p.SetUnconditionalAuthorizer(s.Authorizer)
	p.SetExcludedAdmissionResources(reviews)
	p.SetDrainedNotification(ctx.Done())
	if err := p.ValidateInitialization(); err != nil {
		return nil, err
	}
	// It compiles in a goroutine, which the next change of a policy must not end half-way.
	select {
	case <-informers.subscribed:
		return p, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
