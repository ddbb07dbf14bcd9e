#!/usr/bin/env bash
# Installs the committed package outside the checkout, from a wheel and from a git URL, and runs it.
set -euo pipefail
root=$(git rev-parse --show-toplevel)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

git clone --quiet "$root" clone
python -m build --outdir dist clone >build.log 2>&1 || { cat build.log; exit 1; }
python -m venv env
for source in dist/*.whl "git+file://$root"; do
  env/bin/pip uninstall --quiet --yes localscore 2>/dev/null
  env/bin/pip install --quiet "$source"
  rm -rf out
  env/bin/localscore figures --trials 20 --out out >/dev/null
  env/bin/localscore evaluate --demo --splits 3 --report out/demo.html >/dev/null
  for file in fig{5,6,9,10}{.png,.pdf,a.csv,b.csv} demo.html; do test -s "out/$file"; done
  echo "Installed and ran from $source"
done
