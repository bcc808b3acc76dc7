# The images' local names. Source this from the repository's root.
# shellcheck shell=bash disable=SC2034
version=$(sed -n 's/^__version__ = "\(.*\)"/\1/p' tools/hapweave/__init__.py)
slim_image=hapweave:$version
train_image=$slim_image-train
cuda_image=$slim_image-cuda
