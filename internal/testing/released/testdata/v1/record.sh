#!/usr/bin/env bash
# Wrote the folder "stored". See README.md. It needs a release's programs, kubectl and jq on PATH.
#   record.sh KUBECONFIG TOKEN PORT
# KUBECONFIG names a new, empty cluster, TOKEN is its admin's, and PORT is a free one for the projector.
set -euo pipefail
export KUBECONFIG=$1
token=$2 port=$3
cd "$(dirname "$0")"
mkdir stored
work=$(mktemp -d)

dump() { kubectl get "$@" -o json --show-managed-fields; }
for namespace in applied set set-other backup recreate policy projection; do kubectl create namespace $namespace; done
apply() { fieldwarden apply --field-manager platform "$@"; }

apply -n applied -f input/applied.yaml
dump -n applied deployments,secrets,serviceaccounts >stored/applied.json

kubectl config view --raw >"$work/kubeconfig"
kubectl --kubeconfig "$work/kubeconfig" config set-context --current --namespace set
apply --kubeconfig "$work/kubeconfig" --set shop -f input/set-kept.yaml -f input/set-dropped.yaml
{ dump -n set secrets,configmaps; dump -n set-other serviceaccounts; dump clusterroles --field-selector metadata.name=dropped; } |
  jq -s '{apiVersion: "v1", kind: "List", items: map(.items[])}' >stored/set.json

apply -n backup --set configmap/shop -f input/backup-before.yaml
kubectl -n backup patch configmap reverted -p '{"data": {"timeout": "30s", "retries": "3"}}'
dump -n backup configmaps,secrets >stored/backup-before.json
apply -n backup --set configmap/shop -f input/backup-after.yaml --prune --revert --recreate --recreate-dir "$work" \
  --backup stored/run.backup
dump -n backup configmaps,secrets >stored/backup-after.json

apply -n recreate -f input/recreate-before.yaml
kubectl -n recreate label configmap frozen team=a
dump -n recreate configmaps >stored/recreate-before.json
apply -n recreate -f input/recreate-after.yaml --recreate --recreate-dir "$work/recreate"
cp "$work"/recreate/* stored/recreate.saved
dump -n recreate configmaps >stored/recreate-after.json

apply -n policy -f input/policy-objects.yaml --policy input/policy.yaml
kubectl -n policy patch configmap web-settings -p '{"data": {"workers": "8"}}'
kubectl -n policy patch configmap web -p '{"data": {"workers": "8", "color": "red"}}'
kubectl -n policy patch configmap web --field-manager debugger -p '{"data": {"debug": "on"}}'
kubectl -n policy label configmap web team=a
dump -n policy configmaps >stored/policy.json

fieldwarden-projector --projection input/projection.yaml --kubeconfig "$KUBECONFIG" --authentication-skip-lookup \
  --bind-address 127.0.0.1 --secure-port "$port" 2>"$work/projector.log" &
trap 'kill $!; rm -r "$work"' EXIT
view() { kubectl --server "https://127.0.0.1:$port" --insecure-skip-tls-verify --token "$token" -n projection "$@"; }
for _ in $(seq 60); do view get --raw /readyz >/dev/null 2>&1 && break || sleep 0.5; done
view apply --server-side --field-manager alice -f input/views.yaml
view patch banner welcome --type merge --field-manager bob -p '{"spec": {"lines": {"third": "welcome"}}}'
view patch banner welcome --type merge --field-manager operator --subresource status -p '{"status": {"phase": "Shown"}}'
view patch worker mail --type merge --field-manager operator --subresource status -p '{"status": {"replicas": 1}}'
kubectl -n projection patch configmap banner-welcome -p '{"data": {"second": "edited behind the view"}}'
# This one has so many fields that its owners are stored with gzip.
jq -n '{apiVersion: "example.com/v1", kind: "Banner", metadata: {generateName: "long-"},
  spec: {lines: [range(70) | {key: "a-line-whose-name-is-long-enough-to-fill-the-record-\(.)", value: "x"}] | from_entries}}' |
  view create --field-manager carol -f -
dump -n projection configmaps,deployments >stored/backing.json
view get banners,workers -o json --show-managed-fields >stored/views.json
