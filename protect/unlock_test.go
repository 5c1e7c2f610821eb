package protect_test

import (
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/fieldwarden/fieldwarden/internal/admission"
	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/internal/testing/protecttest"
	"github.com/fieldwarden/fieldwarden/protect"
)

var emergency = protect.UnlockOptions{For: 10 * time.Minute, Reason: "checkout is down"}

func clientset(t *testing.T, config *rest.Config) *kubernetes.Clientset {
	config = rest.CopyConfig(config)
	config.QPS = -1
	return lab.Must(kubernetes.NewForConfig(config))(t)
}

// unlockOnCall gives a user the Role, and unlocks as that user.
func unlockOnCall(l *lab.Lab, user string) (own, unlocked *rest.Config, unlock protect.Unlock) {
	grant := l.Parsef(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: $NS, namespace: kube-system},
		roleRef: {kind: Role, name: fieldwarden-unlock}, subjects: [{kind: User, name: %q}]}`, user)
	l.Apply("setup", grant)
	own = l.Config()
	own.Impersonate.UserName = user
	lab.Retry(l.TB, "the Role is in force", func() (err error) {
		unlocked, unlock, err = clientOf(l.TB, own).Unlock(l.Context(), emergency)
		return err
	})
	return own, unlocked, unlock
}

func TestUnlockNeedsItsRoleAndLeavesARecord(t *testing.T) {
	l := protected(t, deny)
	_, _, err := clientOf(t, l.Server.LimitedConfig()).Unlock(t.Context(), emergency)
	if err == nil || !strings.Contains(err.Error(), "needs the Role fieldwarden-unlock") {
		t.Fatalf("without the Role: %v", err)
	}
	l.Apply("setup", l.Parse(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: unlocked},
		roleRef: {kind: ClusterRole, name: cluster-admin},
		subjects: [{kind: ServiceAccount, namespace: kube-system, name: fieldwarden-unlocked}]}`))
	user := "https://login.test/" + strings.Repeat("é", 120)
	_, onCall, unlock := unlockOnCall(l, user)
	admin := clientOf(t, l.Config())
	administrator, _, err := admin.Unlock(t.Context(), protect.UnlockOptions{For: 24 * time.Hour, Reason: "migration"})
	l.Must(err)
	for _, config := range []*rest.Config{onCall, administrator} {
		object := l.Parse(`{apiVersion: v1, kind: Secret, metadata: {name: app, annotations: {fieldwarden.io/owner: payments}}, data: {a: Yg==}}`)
		as(l, protecttest.As(l.Config(), protecttest.BoundUser)).Apply(protecttest.BoundManager, object)
		as(l, config).Patch("kubectl-edit", object, `{data: {a: Yw==}}`)
		as(l, config).Delete(object)
	}

	var found []protect.Unlock
	for _, record := range lab.Must(admin.Status(t.Context()))(t).Unlocks {
		if record.Secret == unlock.Secret {
			found = append(found, record)
		}
	}
	if len(found) != 1 || found[0].User != user || found[0].Reason != emergency.Reason || found[0].Until.Sub(unlock.Until).Abs() > time.Minute {
		t.Errorf("the records of %+v are %+v", unlock, found)
	}
	lab.Must(admin.Off(t.Context()))(t)
	if record := l.Get(l.Parsef(`{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: kube-system}}`, unlock.Secret)); record != nil {
		t.Error("the record is left")
	}
	if _, _, err := admin.Unlock(t.Context(), emergency); err == nil || !strings.Contains(err.Error(), "protect is not on") {
		t.Errorf("after Off: %v", err)
	}
}

func TestTheUnlockRoleGivesNothingElse(t *testing.T) {
	// Its limits hold in every mode, and whichever namespaces are protected.
	l, ctx := protected(t, protect.Settings{Mode: protect.Audit, Namespaces: []string{"shop"}}), t.Context()
	own, unlocked, unlock := unlockOnCall(l, "carol")
	adminUnlocked, others, err := clientOf(t, l.Config()).Unlock(ctx, emergency)
	l.Must(err)
	refused := func(what, by string, err error) {
		t.Helper()
		if !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), by) {
			t.Errorf("%s: the answer is %v, want a refusal with %q", what, err, by)
		}
	}
	const rbac, system = " cannot ", metav1.NamespaceSystem
	rewrite := func(config *rest.Config, metadata string) error {
		_, err := clientset(t, config).CoreV1().Secrets(system).Patch(ctx, unlock.Secret, types.MergePatchType,
			[]byte(`{"metadata": `+metadata+`}`), metav1.PatchOptions{})
		return err
	}
	const otherUser = `{"annotations": {"fieldwarden.io/unlocked-by": "dave"}}`
	for name, config := range map[string]*rest.Config{"the person": own, "the credentials": unlocked} {
		client := clientset(t, config)
		_, err := client.CoreV1().Secrets(system).Get(ctx, others.Secret, metav1.GetOptions{})
		refused(name+" reading a Secret", rbac, err)
		refused(name+" changing the record", rbac, rewrite(config, otherUser))
		refused(name+" deleting the record", rbac, client.CoreV1().Secrets(system).Delete(ctx, unlock.Secret, metav1.DeleteOptions{}))
		refused(name+" deleting the unlock policy", rbac,
			client.AdmissionregistrationV1().ValidatingAdmissionPolicies().Delete(ctx, "fieldwarden-unlock", metav1.DeleteOptions{}))
	}
	for _, metadata := range []string{
		otherUser, `{"labels": null}`, `{"ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": "gone", "uid": "1"}]}`,
	} {
		refused("an administrator changing the record", "cannot be changed", rewrite(l.Config(), metadata))
	}
	refused("an administrator's credentials deleting a record", "may not delete the record",
		clientset(t, adminUnlocked).CoreV1().Secrets(system).Delete(ctx, others.Secret, metav1.DeleteOptions{}))

	person := clientset(t, own).CoreV1()
	name := func(user string, left time.Duration) string {
		return admission.RecordName(time.Now().Add(left), user, "a")
	}
	create := func(edit func(*corev1.Secret)) error {
		record := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
			Name: name("carol", time.Hour), Labels: map[string]string{admission.RecordLabel: "1"},
			Annotations: map[string]string{admission.RecordUser: "carol", admission.RecordReason: "down"},
		}}
		edit(record)
		_, err := person.Secrets(system).Create(ctx, record, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}
	l.Must(create(func(*corev1.Secret) {}))
	for what, edit := range map[string]func(*corev1.Secret){
		"any other Secret":        func(s *corev1.Secret) { s.ObjectMeta = metav1.ObjectMeta{Name: "other"} },
		"another user's name":     func(s *corev1.Secret) { s.Name = name("dave", time.Hour) },
		"another user":            func(s *corev1.Secret) { s.Annotations[admission.RecordUser] = "dave" },
		"no reason":               func(s *corev1.Secret) { s.Annotations[admission.RecordReason] = " " },
		"no label":                func(s *corev1.Secret) { s.Labels = nil },
		"two days":                func(s *corev1.Secret) { s.Name = name("carol", 48*time.Hour) },
		"another type":            func(s *corev1.Secret) { s.Type = corev1.SecretTypeBootstrapToken },
		"data":                    func(s *corev1.Secret) { s.StringData = map[string]string{"a": "b"} },
		"a mark to get it pruned": func(s *corev1.Secret) { s.Labels["kapp.k14s.io/app"] = "1" },
		"an owner that has gone": func(s *corev1.Secret) {
			s.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: "gone", UID: "1"}}
		},
	} {
		refused("a record with "+what, "must be a true record", create(edit))
	}
	lab.Must(clientset(t, l.Config()).CoreV1().Secrets(system).Create(ctx,
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{GenerateName: "other-"}}, metav1.CreateOptions{}))(t)

	token := func(account, record string, seconds int64) error {
		request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: &seconds}}
		// The server must not take its time from the request.
		request.ManagedFields = []metav1.ManagedFieldsEntry{{
			Manager: "a", Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: "authentication.k8s.io/v1", FieldsType: "FieldsV1",
			FieldsV1: metav1.NewFieldsV1(`{"f:metadata":{"f:labels":{}}}`), Time: &metav1.Time{Time: time.Now().Add(-24 * time.Hour)},
		}}
		if record != "" {
			request.Spec.BoundObjectRef = &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Secret", Name: record}
		}
		_, err := person.ServiceAccounts(system).CreateToken(ctx, account, request, metav1.CreateOptions{})
		return err
	}
	const needsRecord = "needs your own record"
	refused("a token with no record", needsRecord, token(admission.UnlockAccount, "", 600))
	refused("a token on another user's record", needsRecord, token(admission.UnlockAccount, others.Secret, 600))
	refused("a token that outlasts its record", needsRecord, token(admission.UnlockAccount, unlock.Secret, 3600))
	refused("an administrator's token", rbac, token(admission.AdminUnlockAccount, unlock.Secret, 600))
	if err := token(admission.UnlockAccount, name("carol", time.Hour), 600); !apierrors.IsNotFound(err) {
		t.Errorf("a token on a record that does not exist gives %v", err)
	}
}
