#!/usr/bin/env bash
# An image layer: add torch for "cpu" or "cuda", and onnx.
set -euo pipefail
cd /opt/hapweave/build

case $1 in
    cpu)
        # PyPI's torch always brings CUDA. conda-forge's does not, and needs conda-forge's Python.
        export MAMBA_ROOT_PREFIX=/tmp/mamba
        micromamba create --quiet --yes --no-pyc --prefix /opt/torch --override-channels --channel conda-forge \
            --file torch-cpu.txt
        # Both images compute with the one NumPy.
        micromamba remove --quiet --yes --force --prefix /opt/torch numpy
        cp /usr/local/lib/python3.11/dist-packages/hapweave.pth /opt/torch/lib/python3.11/site-packages/
        /opt/torch/bin/python3 -m pip install --quiet --constraint train.txt onnx
        rm -rf /tmp/mamba /root/.cache /opt/torch/include
        # Nothing can be compiled to bytecode later, under a read-only root.
        /opt/torch/bin/python3 -m compileall -qq -j 0 -x '/tests?/' /opt/torch/lib/python3.11 || true
        ;;
    cuda)
        pip install --quiet --break-system-packages --constraint train.txt onnx torch
        ;;
    *)
        echo "TORCH must be cpu or cuda, not '$1'." >&2
        exit 2
        ;;
esac
