#!/bin/sh
# Checks that an export gives the same translations under the TensorFlow of the model server, which
# trails ours. Installs that version into a temporary environment.
#
#   export/check_version.sh exports/1 sentences.txt [VERSION]
set -eu
usage="usage: check_version.sh EXPORT_VERSION_FOLDER SENTENCES [TENSORFLOW_VERSION]"
folder=${1:?$usage}
sentences=${2:?$usage}
kit=$(dirname "$0")
version=${3:-$(sed -n 's/^ARG VERSION=\([0-9]*\.[0-9]*\).*/\1/p' "$kit/Dockerfile")}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

python3 -m keras_deepnmt translate --model="$folder" --input="$sentences" --output="$work/ours"
python3 -m venv "$work/venv"
"$work/venv/bin/pip" install --quiet "tensorflow==$version.*" "tensorflow-text==$version.*"
"$work/venv/bin/python" "$kit/run_in_session.py" "$folder" <"$sentences" >"$work/theirs"
diff "$work/ours" "$work/theirs"
echo "TensorFlow $version gives the same $(wc -l <"$work/ours") translations."
