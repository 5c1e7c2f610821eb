package controllers

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/fieldwarden/fieldwarden/internal/server/builtin"
)

const volumesPrefix = "/core/persistentvolumes"

// protection lets a deleted claim go when no scheduled Pod uses it, and a deleted volume when it is not bound.
type protection struct {
	*Manager
	claims, volumes client
}

func newProtection(m *Manager) *protection {
	return &protection{m, m.clientFor("pvc-protection-controller"), m.clientFor("pv-protection-controller")}
}

func (p *protection) observe(before, after *object) {
	switch {
	case after.waitsOn(builtin.VolumeProtection) && after.prefix == volumesPrefix:
		p.tasks.add("unprotect", after, always(func(ctx context.Context) error { return p.releaseVolume(ctx, after) }))
	case after.waitsOn(builtin.ClaimProtection) && after.prefix == claimsPrefix:
		p.checkClaim(after)
	case after == nil && before.prefix == podsPrefix:
		for _, claim := range p.index.tables[claimsPrefix] {
			if claim.Namespace == before.Namespace && claim.waitsOn(builtin.ClaimProtection) {
				p.checkClaim(claim)
			}
		}
	}
}

func (p *protection) checkClaim(claim *object) {
	uses := func(pod *corev1.Pod) bool {
		return pod.Namespace == claim.Namespace && pod.Spec.NodeName != "" && slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
			return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == claim.Name
		})
	}
	p.tasks.add("unprotect", claim, always(func(ctx context.Context) error {
		pods, err := builtin.List[*corev1.Pod](p.server.Objects)
		if err != nil || slices.ContainsFunc(pods, uses) {
			return err
		}
		return p.claims.removeFinalizer(ctx, p.index.latest(claim), builtin.ClaimProtection)
	}))
}

func (p *protection) releaseVolume(ctx context.Context, o *object) error {
	volume, err := builtin.Get[*corev1.PersistentVolume](p.server.Objects, "", o.Name)
	if err != nil || volume.Status.Phase == corev1.VolumeBound {
		return err
	}
	return p.volumes.removeFinalizer(ctx, p.index.latest(o), builtin.VolumeProtection)
}
