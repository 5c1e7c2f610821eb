package cluster

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/fieldwarden/fieldwarden/plan"
)

const (
	pageSize = 500
	// listRestarts bounds how often a list whose continue token has expired is
	// begun again.
	listRestarts = 3
)

// A Key names one object.
type Key struct {
	Resource  Resource
	Namespace string
	Name      string
}

// Ref returns the name of the object for plans and messages.
func (k Key) Ref() plan.Ref {
	return plan.Ref{APIVersion: k.Resource.GroupVersion().String(), Kind: k.Resource.Kind, Namespace: k.Namespace, Name: k.Name}
}

// Get reads one object. It returns nil for one that does not exist.
func (c *Cluster) Get(ctx context.Context, key Key) (Raw, error) {
	if c.getByList {
		return c.listOne(ctx, key)
	}
	reply, err := c.do(ctx, request{method: http.MethodGet, path: key.Resource.path(key.Namespace, key.Name)})
	if apierrors.IsNotFound(err) {
		c.forgetIfRemoved(key.Resource, err)
		return nil, nil
	}
	return reply.Body, err
}

func (c *Cluster) listOne(ctx context.Context, key Key) (found Raw, err error) {
	options := ListOptions{Namespace: key.Namespace, FieldSelector: fields.OneTermEqualSelector("metadata.name", key.Name).String()}
	err = c.List(ctx, key.Resource, options, func(page Page) bool {
		for _, item := range page.Items {
			if _, name := item.Name(); name == key.Name { // An aggregated API may ignore the selector.
				found = item
			}
		}
		return found == nil
	})
	if apierrors.IsNotFound(err) {
		c.forgetIfRemoved(key.Resource, err)
		return nil, nil
	}
	return found, err
}

// ListOptions narrow a list.
type ListOptions struct {
	// Namespace is empty for all of them.
	Namespace     string
	LabelSelector string
	FieldSelector string
	// MetadataOnly asks for only each object's metadata, with managedFields.
	MetadataOnly bool
	// FirstPage is the size of the first page, if it should be smaller.
	FirstPage int
}

// A Page is one part of a list.
type Page struct {
	Items []Raw
	metav1.ListMeta
	// Restarted says that the list has begun again, because the server no
	// longer had its state: what earlier pages held is void.
	Restarted bool
}

// List calls visit with each page, until it returns false.
func (c *Cluster) List(ctx context.Context, resource Resource, options ListOptions, visit func(Page) bool) error {
	r := request{method: http.MethodGet, path: resource.path(options.Namespace, ""), query: url.Values{}}
	r.query.Set("limit", strconv.Itoa(min(cmp.Or(options.FirstPage, pageSize), pageSize)))
	if options.LabelSelector != "" {
		r.query.Set("labelSelector", options.LabelSelector)
	}
	if options.FieldSelector != "" {
		r.query.Set("fieldSelector", options.FieldSelector)
	}
	if options.MetadataOnly {
		r.accept = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
	}
	for restarts := 0; ; {
		reply, err := c.do(ctx, r)
		if (apierrors.IsResourceExpired(err) || apierrors.IsGone(err)) && restarts < listRestarts {
			r.query.Del("continue")
			// A list that outlasts its token each time can only be had in one piece.
			if restarts++; restarts == listRestarts {
				r.query.Del("limit")
			}
			continue
		}
		if err != nil {
			return err
		}
		page, err := splitList(reply.Body)
		if err != nil {
			return fmt.Errorf("the server's answer is not a list of %s: %w", resource.Plural, err)
		}
		page.Restarted = restarts > 0 && !r.query.Has("continue")
		if !visit(page) || page.Continue == "" {
			return nil
		}
		r.query.Set("continue", page.Continue)
		r.query.Set("limit", strconv.Itoa(pageSize))
	}
}

// splitList cuts a list into its items, which share its memory.
func splitList(body []byte) (page Page, err error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(body), lenient)
	_, err = decoder.ReadToken()
	for err == nil && decoder.PeekKind() != '}' {
		var token jsontext.Token
		if token, err = decoder.ReadToken(); err != nil {
			break
		}
		switch name := token.String(); {
		case name == "metadata":
			err = jsonv2.UnmarshalDecode(decoder, &page.ListMeta)
		case name == "items" && decoder.PeekKind() == '[':
			page.Items, err = splitItems(decoder, body)
		default:
			err = decoder.SkipValue()
		}
	}
	return page, err
}

func splitItems(decoder *jsontext.Decoder, body []byte) (items []Raw, err error) {
	if _, err := decoder.ReadToken(); err != nil {
		return nil, err
	}
	for decoder.PeekKind() != ']' {
		item, err := decoder.ReadValue()
		if err != nil {
			return nil, err
		}
		end := int(decoder.InputOffset())
		items = append(items, body[end-len(item):end:end])
	}
	_, err = decoder.ReadToken()
	return items, err
}
