#!/bin/sh
# The test of the HTML report needs Chromium or Chrome. This installs it only on a
# machine that is there to be changed: as root, as in a container, or in CI. Elsewhere
# it says what is missing and lets the other tests run.
set -eu
[ -n "${CHROMIUM:-}" ] && exit
for name in chromium chromium-browser google-chrome google-chrome-stable; do
  command -v "$name" >/dev/null && exit
done

if [ "$(id -u)" = 0 ]; then
  set -- env
elif [ -n "${CI:-}" ]; then
  set -- sudo -n env
else
  set --
fi
if [ $# = 0 ] || ! command -v apt-get >/dev/null; then
  echo "The test of the HTML report needs Chromium or Chrome: put one on PATH, or name it in CHROMIUM." >&2
  exit
fi
echo "installing Chromium for the test of the HTML report" >&2
"$@" apt-get update -qq
"$@" DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium >/dev/null
