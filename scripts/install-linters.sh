#!/bin/sh
# Puts the pinned golangci-lint and actionlint in the folder $1: from conda-forge where
# micromamba is on PATH, else built from source.
set -eu
golangci=2.12.2
actionlint=1.7.12

bin=$1
mark=$bin/installed-$golangci-$actionlint
[ -f "$mark" ] && [ -x "$bin/golangci-lint" ] && [ -x "$bin/actionlint" ] && exit

echo "installing golangci-lint $golangci and actionlint $actionlint in $bin" >&2
mkdir -p "$bin"
rm -f "$bin/golangci-lint" "$bin/actionlint"
if command -v micromamba >/dev/null; then
  prefix=$(dirname "$bin")/linters
  rm -rf "$prefix"
  micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
    "golangci-lint=$golangci" "actionlint=$actionlint"
  ln -s "$prefix/bin/golangci-lint" "$prefix/bin/actionlint" "$bin"
else
  GOBIN=$bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$golangci"
  GOBIN=$bin go install "github.com/rhysd/actionlint/cmd/actionlint@v$actionlint"
fi
touch "$mark"
