#!/usr/bin/env bash
# An image layer: Python and the libraries that need no torch.
set -euo pipefail
export DEBIAN_FRONTEND=noninteractive
apt=(apt-get -qq -o Acquire::Retries=3)

"${apt[@]}" update
# Nextflow measures its tasks with ps.
"${apt[@]}" install --no-install-recommends binutils ca-certificates procps python3 python3-pip >/dev/null

mkdir -p /opt/hapweave/{libraries,app}
cp /opt/hapweave/build/hapweave_cpu_level.py /opt/hapweave/libraries/
printf '%s\n' /opt/hapweave/{libraries,app} 'import hapweave_cpu_level; hapweave_cpu_level.choose()' \
    >/usr/local/lib/python3.11/dist-packages/hapweave.pth
cd /opt/hapweave/libraries
pip install --quiet --no-compile --no-deps --only-binary :all: --target . --requirement ../build/slim.txt

# Never used: tests, C sources, debugging symbols, ONNX Runtime's C library and tools, zstandard's PyPy backend.
find . -type d -name tests -prune -exec rm -r {} +
find . \( -name '*.c' -o -name '*.cpp' \) -delete
rm -rf bin share onnxruntime/{capi/libonnxruntime.so*,transformers,quantization} zstandard/_cffi*
find llvmlite zstandard fontTools kiwisolver pgenlib*.so -name '*.so' -exec strip {} +
python3 -m compileall -q -j 0 .

"${apt[@]}" purge --auto-remove binutils >/dev/null
rm -rf /var/lib/apt/lists/* /var/cache/apt/*
